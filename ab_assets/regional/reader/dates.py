"""The SQL that turns dates written as text into instants. A date that reads two ways is refused, never guessed."""

from datetime import datetime

from ab_assets.errors import InputError
from ab_assets.regional.reader.connection import Connection
from ab_assets.regional.reader.formats import OpenFile
from ab_assets.regional.reader.sql import literals

_DATES = [
    *("%m/%d/%Y", "%d/%m/%Y", "%m-%d-%Y", "%d-%m-%Y", "%d.%m.%Y", "%m/%d/%y", "%d/%m/%y", "%y/%m/%d", "%d.%m.%y"),
    *("%d-%b-%Y", "%d-%b-%y", "%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y", "%b %d %Y", "%Y.%m.%d", "%Y%m%d"),
]
_CLOCKS = ["", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p", ", %H:%M:%S", "T%H%M%S"]
_BEYOND_THE_CAST = [f"%Y-%m-%d {clock}" for clock in ("%H:%M:%S %z", "%H:%M:%S.%f %z", "%I:%M %p", "%I:%M:%S %p")]


class AmbiguousDatesError(InputError):
    def __init__(self, file: OpenFile, column: str, formats: list[str]) -> None:
        choices = " or ".join(f'`time_format: "{spelling}"`' for spelling in formats)
        super().__init__(
            f"{file.path}: the dates in column `{column}` read in more than one way. Set {choices} on the table."
        )
        self.formats = formats


def year_first(text: str) -> str:
    # Alone, the cast would take 07/03/20 for the year 7.
    cast = f"epoch_us(try_cast({text} as timestamptz))"
    return f"case when ({text})[5] in ('-', '/') then coalesce({cast}, {_parsed(text, _BEYOND_THE_CAST)}) end"


def formatted(text: str, spelling: str) -> str:
    """ISO text is clear in any case, as when only some files need the format."""
    parsed = _parsed(text, [spelling])
    # %Y would take 20 for the year 20.
    return f"coalesce(case when {parsed} > -3e15 then {parsed} end, {year_first(text)})"


def fitting_spellings(example: str) -> dict[str, str]:
    """Each format that reads this value, with its part for the day."""
    return {day + clock: day for day in _DATES for clock in _CLOCKS if _fits(example, day + clock)}


def spelled(connection: Connection, file: OpenFile, column: str, text: str, example: str) -> str | None:
    """Of the spellings that fit the example, the one that fits most of the column."""
    readings = {
        full: _parsed(text, [full, *(day + clock for clock in _CLOCKS)])
        for full, day in fitting_spellings(example).items()
    }
    if not readings:
        return None
    outcomes = {
        full: connection.sql(f"select count({sql}), sum(hash({text}, {sql})) from {file.rows}").fetchall()[0]
        for full, sql in readings.items()
    }
    most = max(count for count, _ in outcomes.values())
    best = [full for full, (count, _) in outcomes.items() if count == most]
    if len({outcomes[full] for full in best}) > 1:
        raise AmbiguousDatesError(file, column, best)
    return readings[best[0]]


def _parsed(text: str, formats: list[str]) -> str:
    zoned = any("%z" in spelling.lower() for spelling in formats)
    if zoned and len(formats) > 1:  # in one list, the offsets of some formats would make UTC of the others
        return f"coalesce({', '.join(_parsed(text, [spelling]) for spelling in formats)})"
    return f"epoch_us(try_strptime({text}, {literals(formats)})::timestamptz)"


def _fits(text: str, spelling: str) -> bool:
    try:
        datetime.strptime(text, spelling)
    except ValueError:
        return False
    return True
