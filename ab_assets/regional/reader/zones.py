"""The SQL that places a local time in the workspace's zone. It gives the same instant in any session."""

from datetime import datetime
from functools import cache

from ab_assets.config.calendar import zone_info
from ab_assets.regional.reader.sql import literal

_YEARS = range(2015, 2038)


def from_local(timestamp: str, zone: str) -> str:
    """The instant, in microseconds, of a timestamp that has no offset."""
    # Applying a zone is slow, and UTC's changes nothing.
    return f"epoch_us({timestamp if zone == 'UTC' else f'timezone({literal(zone)}, {timestamp})'})"


@cache
def abbreviations(zone: str) -> dict[str, str]:
    """The zone's own abbreviations, with UTC and GMT, each with its offset such as +0100."""
    times = [datetime(year, month, 15, tzinfo=zone_info(zone)) for year in _YEARS for month in (1, 7)]
    pairs = {(f"{time:%Z}", f"{time:%z}") for time in times} | {("UTC", "+0000"), ("GMT", "+0000")}
    names = [name for name, _ in pairs]
    return {name: offset for name, offset in sorted(pairs) if name.isalpha() and names.count(name) == 1}


def with_offsets(text: str, zone: str) -> str:
    """The text with offsets in place of those abbreviations. DuckDB itself would take BST for Bangladesh's."""
    for name, offset in abbreviations(zone).items():
        text = rf"regexp_replace({text}, '(?i)(^|[^a-z]){name}( |$)', '\1{offset}\2')"
    return text
