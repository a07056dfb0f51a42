"""A table's blocks, found by experiment and day."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from itertools import accumulate

from ab_assets.config.values import fold
from ab_assets.regional.reader.plan import TablePlan
from ab_assets.regional.store.catalog import Catalog, Entry
from ab_assets.regional.store.facts import Block


@dataclass
class DayRows:
    blocks: list[tuple[str, Entry, Block]] = field(default_factory=list)  # with the file's name and entry

    @property
    def rows(self) -> int:
        return sum(block.rows for _, _, block in self.blocks)

    @property
    def keys(self) -> int:
        return sum(block.stop_key - block.first_key for _, _, block in self.blocks)

    @property
    def missing_ids(self) -> int:
        return sum(block.missing_ids for _, _, block in self.blocks)

    @property
    def version(self) -> int:
        return sum({int(entry.version, 16) for _, entry, _ in self.blocks})


class Timeline:
    """Rows by day. Undated rows stand under None, and are part of every span."""

    def __init__(self) -> None:
        self.by_day: dict[date | None, DayRows] = {}

    @cached_property
    def days(self) -> list[date]:
        return sorted(day for day in self.by_day if day)

    def _edges(self, first: date, last: date) -> tuple[int, int]:
        start = bisect_left(self.days, first)
        return start, max(bisect_right(self.days, last), start)

    def between(self, first: date, last: date) -> Iterator[tuple[date | None, DayRows]]:
        days = [None, *self.days[slice(*self._edges(first, last))]]
        return ((day, self.by_day[day]) for day in days if day in self.by_day)

    @cached_property
    def _running(self) -> dict[str, list[int]]:
        undated = self.by_day.get(None, DayRows())
        return {
            name: [0, *accumulate(getattr(self.by_day[day], name) for day in self.days), getattr(undated, name)]
            for name in ("rows", "missing_ids", "version")
        }

    def total(self, name: str, first: date, last: date) -> int:
        """Of one of the properties of `DayRows`. The total of versions changes with any file of those days."""
        start, stop = self._edges(first, last)
        running = self._running[name]
        return running[stop] - running[start] + running[-1]


class Table:
    def __init__(self, plan: TablePlan, catalog: Catalog) -> None:
        self.plan = plan
        self.entries = dict(sorted(catalog.entries.get(plan.name, {}).items()))
        self.failures = [failure.message for failure in catalog.failures.get(plan.name, {}).values()]
        self.whole = Timeline()
        self._by_experiment: dict[str | None, Timeline] = {}
        for name, entry in self.entries.items():
            for block in entry.contents.blocks:
                day = date.fromisoformat(block.day) if block.day else None
                for timeline in (self.whole, self._by_experiment.setdefault(block.experiment, Timeline())):
                    timeline.by_day.setdefault(day, DayRows()).blocks.append((name, entry, block))

    def of(self, experiment: str) -> Timeline:
        return self._by_experiment.get(fold(experiment), Timeline()) if self.plan.experiment else self.whole

    def last_day(self, now: int) -> date | None:
        """Rows dated in the future say nothing of what has arrived."""
        for day in reversed(self.whole.days):
            if any(block.earliest <= now for _, _, block in self.whole.by_day[day].blocks):
                return day
        return None
