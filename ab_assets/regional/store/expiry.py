"""Rows outlive their files only while an experiment covers their day, and a month more in case of a slip."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import date, timedelta

from ab_assets.config.calendar import microseconds
from ab_assets.regional.store.catalog import UNDATED, Catalog, Day, TableRecord

_GRACE = microseconds(timedelta(days=30))
Spans = Mapping[str, Sequence[tuple[date, date]]]  # for each table in use, the days that each experiment reads


def is_read(day: str, spans: Sequence[tuple[date, date]]) -> bool:
    return any(day == UNDATED or first <= date.fromisoformat(day) <= last for first, last in spans)


def _due(catalog: Catalog, spans: Spans, now: int) -> Iterator[tuple[TableRecord, Day, bool]]:
    """The days whose month begins, is called off or is over, each with whether it is needed."""
    for name, table in catalog.tables.items():
        for key, day in table.days.items():
            is_needed = not day.chunks or (name in spans and (not day.kept or is_read(key, spans[name])))
            if is_needed != (day.unneeded_since is None) or now - (day.unneeded_since or now) > _GRACE:
                yield table, day, is_needed


def has_expiries(catalog: Catalog, spans: Spans, now: int) -> bool:
    return any(True for _ in _due(catalog, spans, now))


def expire(catalog: Catalog, spans: Spans, now: int) -> None:
    for table, day, is_needed in _due(catalog, spans, now):
        if is_needed or day.unneeded_since is None:
            day.unneeded_since = None if is_needed else now
            continue
        # Its count stays, so that an experiment that covers it later is stopped, and not short of rows.
        day.chunks, day.incomplete, day.unneeded_since, day.judged, table.judged = [], True, None, "", ""
    for name, table in catalog.tables.items():
        if name not in spans:
            table.unused_since, table.judged = table.unused_since or now, ""
            table.files = table.files if any(day.chunks for day in table.days.values()) else {}
