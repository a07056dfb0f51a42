"""The SQL that turns a time column into instants. A date that reads two ways is refused, never guessed."""

import re
from datetime import datetime

from ab_assets.config.values import fold
from ab_assets.errors import InputError
from ab_assets.regional.reading.connection import Connection
from ab_assets.regional.reading.formats import ROW, OpenFile
from ab_assets.regional.reading.sql import identifier, literals
from ab_assets.regional.reading.typing import as_text

_EPOCHS = {"epoch_s": 10**6, "epoch_ms": 10**3, "epoch_us": 1}
_DATES = [
    *("%m/%d/%Y", "%d/%m/%Y", "%m-%d-%Y", "%d-%m-%Y", "%d.%m.%Y", "%m/%d/%y", "%d/%m/%y", "%y/%m/%d", "%d.%m.%y"),
    *("%d-%b-%Y", "%d-%b-%y", "%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y", "%b %d %Y", "%Y.%m.%d", "%Y%m%d"),
]
_CLOCKS = ["", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p", ", %H:%M:%S", "T%H%M%S"]


def instant_sql(connection: Connection, file: OpenFile, timezone: str) -> str:
    """NULL for a row whose time cannot be read."""
    name = fold(file.table.time or "")
    column, type_name, given = identifier(name), file.types[name], file.table.time_format
    if type_name.startswith(("TIMESTAMP", "DATE")):
        # Applying a zone is slow, and UTC's changes nothing.
        plain = timezone == "UTC" and "ZONE" not in type_name
        return f"epoch_us({column}::{'timestamp' if plain else 'timestamptz'})"
    text = column if file.is_text else as_text(column, type_name)
    if given in _EPOCHS:
        return f"try_cast(try_cast({text} as decimal(28, 6)) * {_EPOCHS[given]} as bigint)"
    # Alone, the cast would take 07/03/20 for the year 7.
    iso = f"case when ({text})[5] in ('-', '/') then epoch_us(try_cast({text} as timestamptz)) end"
    if given:
        parsed = _parsed(text, [given])
        # %Y would take 20 for the year 20. ISO text is clear in any case, as when only some files need the format.
        return f"coalesce(case when {parsed} > -3e15 then {parsed} end, {iso})"
    first = connection.sql(f"select {text}, {ROW} from {file.rows} where {text} is not null limit 1").fetchall()
    if not first or re.match(r"\d{4}[-/]", first[0][0]):
        return iso
    return _spelled(connection, file, text, *first[0])


def _parsed(text: str, formats: list[str]) -> str:
    return f"epoch_us(try_strptime({text}, {literals(formats)})::timestamptz)"


def _spelled(connection: Connection, file: OpenFile, text: str, first: str, row: int) -> str:
    """Of the spellings that fit the first value, the one that fits most of the column."""
    fitting = {day + clock: day for day in _DATES for clock in _CLOCKS if _fits(first, day + clock)}
    if not fitting:
        raise InputError(
            f"{file.place(row)}: column `{file.table.time}` is not a time in a known spelling. "
            'Set `time_format` on the table, such as "%d/%m/%Y %H:%M", epoch_s or epoch_ms.'
        )
    readings = {full: _parsed(text, [full, *(day + clock for clock in _CLOCKS)]) for full, day in fitting.items()}
    outcomes = {
        full: connection.sql(f"select count({sql}), sum(hash({text}, {sql})) from {file.rows}").fetchall()[0]
        for full, sql in readings.items()
    }
    most = max(count for count, _ in outcomes.values())
    best = [full for full, (count, _) in outcomes.items() if count == most]
    if len({outcomes[full] for full in best}) > 1:
        choices = " or ".join(f'`time_format: "{full}"`' for full in best)
        raise InputError(
            f"{file.path}: the dates in column `{file.table.time}` read in more than one way. "
            f"Set {choices} on the table."
        )
    return readings[best[0]]


def _fits(text: str, spelling: str) -> bool:
    try:
        datetime.strptime(text, spelling)
    except ValueError:
        return False
    return True
