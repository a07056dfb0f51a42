"""Days in the workspace's time zone. An instant is microseconds since 1970 UTC."""

import time
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from functools import cache
from importlib.resources import files
from zoneinfo import ZoneInfo

from ab_assets.errors import InputError

ONE_DAY = timedelta(days=1)
_MICROSECOND = timedelta(microseconds=1)
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


@cache
def zone_info(name: str) -> ZoneInfo:
    """The zone from the tzdata package, which agrees with DuckDB where the system's files may be older."""
    with files("tzdata.zoneinfo").joinpath(name).open("rb") as file:
        return ZoneInfo.from_file(file, name)


def now() -> int:
    return time.time_ns() // 1000


def microseconds(span: timedelta) -> int:
    return span // _MICROSECOND


def moment_of(instant: int) -> datetime:
    return _EPOCH + instant * _MICROSECOND


def timestamp(instant: int) -> str:
    return moment_of(instant).isoformat(timespec="seconds")


def parse_day(day: date | str) -> date:
    try:
        return date.fromisoformat(str(day)[:10] if isinstance(day, date) else day)
    except ValueError:
        raise InputError(f"`{day}` is not a day. Write it as year-month-day, such as 2026-03-14.") from None


def days_from(first: date, last: date) -> list[date]:
    """Both ends included."""
    return [first + offset * ONE_DAY for offset in range((last - first).days + 1)]


def unbroken_runs(days: Iterable[date]) -> list[tuple[date, date]]:
    runs: list[tuple[date, date]] = []
    for day in sorted(days):
        runs.append((runs.pop()[0] if runs and runs[-1][1] + ONE_DAY == day else day, day))
    return runs


@dataclass(frozen=True)
class Calendar:
    zone: str

    def start_of(self, day: date) -> int:
        return microseconds(datetime(day.year, day.month, day.day, tzinfo=zone_info(self.zone)) - _EPOCH)

    def end_of(self, day: date) -> int:
        """The first instant that is no longer in the day."""
        return self.start_of(day + ONE_DAY)

    def day_of(self, instant: int) -> date:
        return (_EPOCH + instant * _MICROSECOND).astimezone(zone_info(self.zone)).date()

    def last_due(self, due: timedelta, instant: int) -> date:
        """The latest day whose data should have arrived by then."""
        return self.day_of(instant - microseconds(due)) - ONE_DAY
