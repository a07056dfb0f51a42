"""The days of a drafted experiment, in UTC."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, timedelta

from ab_assets.config.calendar import ONE_DAY, Calendar, days_from, now, timestamp
from ab_assets.config.tables import TableConfig
from ab_assets.onboarding.census import DAY, Group
from ab_assets.onboarding.draft_tables import DraftTable
from ab_assets.regional.arrival import is_thin

_UTC = Calendar("UTC")
_OVER_AFTER = timedelta(days=7)


@dataclass(frozen=True)
class Days:
    start: date
    last: date | None = None  # that every source has; None where no row has a time
    enrol_until: date | None = None  # where the days after it would wait for assignments that never come
    is_uneven: bool = False  # some earlier day has so few assignments that it would wait too

    @property
    def is_over(self) -> bool:
        return self.last is not None and self.last + _OVER_AFTER < _UTC.day_of(now())


def days_of(arms: list[Group], assignments: DraftTable, sources: Iterable[DraftTable]) -> Days:
    entries = sorted(_rows_by_day(arms))
    events = [days for source in sources if (days := sorted(_rows_by_day(source.count.groups)))]
    if not entries and not events:
        return Days(_UTC.day_of(now()) - ONE_DAY)
    start = entries[0] if entries else min(days[0] for days in events)
    last = max(start, *entries[-1:], min((days[-1] for days in events), default=start))
    if not entries or TableConfig.model_validate({"files": assignments.keys.get("files", "*")}).is_one_file:
        return Days(start, last)
    rows = _rows_by_day(assignments.count.groups)
    thin = [day for day in days_from(start, last) if is_thin(rows, day)]
    has_stopped = any(day > entries[-1] for day in thin)
    # Where `where` picks the assignments out of a log, the log's other rows show that a day has arrived.
    if "where" in assignments.keys:
        return Days(start, last)
    return Days(start, last, entries[-1] if has_stopped else None, any(day <= entries[-1] for day in thin))


def moment(instant: int | None) -> str:
    """As `phases` takes it: a day, with the time unless that is midnight."""
    return timestamp(instant or 0)[:16].replace("T", " ").removesuffix(" 00:00")


def _rows_by_day(groups: Iterable[Group]) -> dict[date, int]:
    """Times before 1971 or in the future are placeholders."""
    rows: Counter[int] = sum((group.days for group in groups), Counter())
    return {_UTC.day_of(day * DAY): count for day, count in rows.items() if 365 <= day <= now() // DAY}
