"""The SQL that turns dates written as text into instants. A date that reads two ways is refused, never guessed."""

import re
from datetime import datetime

from ab_assets.regional.reader.connection import Connection
from ab_assets.regional.reader.faults import FileError
from ab_assets.regional.reader.open_files import OpenFile
from ab_assets.regional.reader.sql import literals
from ab_assets.regional.reader.zones import from_local, with_offsets

_DATES = [
    *("%m/%d/%Y", "%d/%m/%Y", "%m-%d-%Y", "%d-%m-%Y", "%d.%m.%Y", "%m/%d/%y", "%d/%m/%y", "%y/%m/%d", "%d.%m.%y"),
    *("%d-%b-%Y", "%d-%b-%y", "%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y", "%b %d %Y", "%Y.%m.%d", "%Y%m%d"),
]
_CLOCKS = [" %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p"]
_ENDINGS = ["", *_CLOCKS, ", %H:%M:%S", ", %I:%M:%S %p", "T%H%M%S"]
_DAY, _CLOCK = r"\d{4}[-/]\d\d?[-/]\d\d?", r"[ T]\d\d?:\d\d(:\d\d(\.\d+)?)?"
_ZONE_NAME = r"[A-Za-z]+/[A-Za-z]"  # such as Europe/Berlin, which means one thing
_ZONE_AT_THE_END = r"(?<=[\dMm]) ([-+]\d\d:?\d\d|(?![AaPp][Mm]$)[A-Za-z]{2,5})$"


class AmbiguousDatesError(FileError):
    def __init__(self, file: OpenFile, column: str, formats: list[str]) -> None:
        choices = " or ".join(f'`time_format: "{spelling}"`' for spelling in formats)
        cause = f"{file.path}: the dates in column `{column}` read in more than one way"
        super().__init__(cause, "Write them as 2026-03-14", f"set {choices} on the table")
        self.formats = formats


def year_first(text: str, zone: str) -> str:
    """Reads ISO 8601 and its near kin. Casts are quick but too lenient, so each gets only what it reads rightly."""
    local = from_local(f"try_cast({text} as timestamp)", zone)
    offset = rf"(Z|[-+]\d\d(:?\d\d)?| UTC| (UTC|GMT)[-+][\d:]+| {_ZONE_NAME}\S+)"
    dashed = rf"regexp_replace({text}, '^(\d{{4}})[-/](\d+)[-/](\d+)[ T]', '\1-\2-\3 ')"
    return (
        f"case when regexp_full_match({text}, '{_DAY}({_CLOCK})?') then {local} "
        f"when regexp_full_match({text}, '{_DAY}{_CLOCK}{offset}') then epoch_us(try_cast({text} as timestamptz)) "
        f"when regexp_matches({text}, '^{_DAY}') then {_with_any_zone(dashed, '%Y-%m-%d', _CLOCKS, zone)} end"
    )


def formatted(text: str, spelling: str, zone: str) -> str:
    """Reads a `time_format`. ISO text is clear in any case, as when only some files need the format."""
    parsed = _parsed(text, [spelling], zone)
    if "%Z" in spelling:
        by_offset = _parsed(with_offsets(text, zone), [spelling.replace("%Z", "%z")], zone)
        parsed = f"case when regexp_matches({text}, '{_ZONE_NAME}') then {parsed} else {by_offset} end"
    # %Y would take 20 for the year 20.
    return f"coalesce(case when {parsed} > -3e15 then {parsed} end, {year_first(text, zone)})"


def fitting_spellings(example: str) -> dict[str, str]:
    """Each format that reads this value, with its part for the day."""
    local = re.sub(_ZONE_AT_THE_END, "", example) if ":" in example else example
    zone = "" if local == example else " %Z"
    return {day + end + zone: day for day in _DATES for end in _ENDINGS if _fits(local, day + end)}


def spelled(connection: Connection, file: OpenFile, column: str, text: str, zone: str) -> str | None:
    """Of the spellings that fit the column's first value, the one that fits most of the others."""
    fitting = fitting_spellings(file.first_value(connection, text) or "")
    readings = {full: _with_any_zone(text, day, _ENDINGS, zone) for full, day in fitting.items()}
    if len(readings) < 2:
        return next(iter(readings.values()), None)
    outcomes = {
        full: connection.sql(f"select count({sql}), sum(hash({text}, {sql})) from {file.rows}").fetchall()[0]
        for full, sql in readings.items()
    }
    most = max(count for count, _ in outcomes.values())
    best = [full for full, (count, _) in outcomes.items() if count == most]
    if len({outcomes[full] for full in best}) > 1:
        raise AmbiguousDatesError(file, column, best)
    return readings[best[0]]


def ends_in_abbreviation(text: str) -> bool:
    return ":" in text and bool(re.search(_ZONE_AT_THE_END, text)) and text[-1].isalpha()


def _with_any_zone(text: str, day: str, endings: list[str], zone: str) -> str:
    # In one list, the offsets of some formats would make UTC of the others.
    zoned = _parsed(with_offsets(text, zone), [f"{day}{clock} %z" for clock in _CLOCKS], zone)
    return f"coalesce({_parsed(text, [day + ending for ending in endings], zone)}, {zoned})"


def _parsed(text: str, formats: list[str], zone: str) -> str:
    parsed = f"try_strptime({text}, {literals(formats)})"
    return f"epoch_us({parsed})" if "%z" in formats[0].lower() else from_local(f"{parsed}::timestamp", zone)


def _fits(text: str, spelling: str) -> bool:
    try:
        datetime.strptime(text, spelling)
    except ValueError:
        return False
    return True
