"""A table's rows as they are counted, found by experiment and day."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from itertools import accumulate

from ab_assets.config.values import fold
from ab_assets.regional.reader.plan import TablePlan
from ab_assets.regional.store.catalog import Block, Catalog, Chunk, Part, TableRecord, days_text
from ab_assets.regional.store.expiry import is_read
from ab_assets.regional.store.facts import BlockPlace, Facts

_MOST_EXPLAINED = 3


@dataclass
class DayBlocks:
    """The rows of one day that pass the table's `where`."""

    version: int = 0
    blocks: list[tuple[Chunk, Block]] = field(default_factory=list)

    @property
    def rows(self) -> int:
        return sum(block.rows for _, block in self.blocks)

    @property
    def keys(self) -> int:
        return sum(block.stop_key - block.first_key for _, block in self.blocks)

    @property
    def missing_ids(self) -> int:
        return sum(block.missing_ids for _, block in self.blocks)


class Timeline:
    """Rows by day. Undated rows stand under None, and are part of every span."""

    def __init__(self) -> None:
        self.by_day: dict[date | None, DayBlocks] = {}

    @cached_property
    def days(self) -> list[date]:
        return sorted(day for day in self.by_day if day)

    def _edges(self, first: date, last: date) -> tuple[int, int]:
        start = bisect_left(self.days, first)
        return start, max(bisect_right(self.days, last), start)

    def between(self, first: date, last: date) -> Iterator[tuple[date | None, DayBlocks]]:
        days = [None, *self.days[slice(*self._edges(first, last))]]
        return ((day, self.by_day[day]) for day in days if day in self.by_day)

    @cached_property
    def _running(self) -> dict[str, list[int]]:
        undated = self.by_day.get(None, DayBlocks())
        return {
            name: [0, *accumulate(getattr(self.by_day[day], name) for day in self.days), getattr(undated, name)]
            for name in ("rows", "missing_ids", "version")
        }

    def total(self, name: str, first: date, last: date) -> int:
        """Adds up one field of `DayBlocks` over some days. The total of versions changes with any of their rows."""
        start, stop = self._edges(first, last)
        running = self._running[name]
        return running[stop] - running[start] + running[-1]


class Table:
    def __init__(self, plan: TablePlan, catalog: Catalog, facts: Facts) -> None:
        self.plan, self.catalog, self.facts = plan, catalog, facts
        self.record = catalog.tables.get(plan.name) or TableRecord()
        self.days = {date.fromisoformat(key): day for key, day in self.record.days.items() if key}
        self.failures = list(dict.fromkeys(file.failure for file in self.record.files.values() if file.failure))
        self.whole = Timeline()
        self._by_experiment: dict[str | None, Timeline] = {}
        for key, day in self.record.days.items():
            when, version = date.fromisoformat(key) if key else None, int(day.version, 16)
            for chunk in catalog.chunks_of(day):
                for block in chunk.blocks if chunk.passes else ():
                    for timeline in (self.whole, self._by_experiment.setdefault(block.experiment, Timeline())):
                        timeline.by_day.setdefault(when, DayBlocks(version)).blocks.append((chunk, block))

    def of(self, experiment: str) -> Timeline:
        return self._by_experiment.get(fold(experiment), Timeline()) if self.plan.experiment else self.whole

    def place(self, chunk: Chunk, block: Block) -> BlockPlace:
        dates_only = chunk.at_midnight and self.dates_only
        return BlockPlace(self.facts.path(chunk), block.first_key, block.stop_key, block.missing_ids, dates_only)

    @cached_property
    def places(self) -> dict[date | None, list[BlockPlace]]:
        """Where all its rows lie, whatever their experiment."""
        return {day: [self.place(*pair) for pair in rows.blocks] for day, rows in self.whole.by_day.items()}

    @property
    def has_arrived(self) -> bool:
        """Whether it has or had any file."""
        return bool(self.record.files or self.record.days)

    @property
    def is_empty(self) -> bool:
        """Whether it has files that were read whole, and they hold no row."""
        files = self.record.files.values()
        return bool(files) and not self.record.days and all(file.part and not file.failure for file in files)

    @property
    def has_stored_days(self) -> bool:
        """Whether some of its rows count that its files may lack."""
        return any(day.kept for day in self.record.days.values())

    @cached_property
    def parts(self) -> dict[str, Part]:
        """The readings of its files, and of those whose rows are archived."""
        counted = (chunk.part for day in self.record.days.values() for chunk in self.catalog.chunks_of(day))
        names = [*filter(None, (file.part for file in self.record.files.values())), *counted]
        return {name: self.catalog.parts[name] for name in names}

    @cached_property
    def dates_only(self) -> bool:
        """Whether its times are dates. A stray time of day does not change that."""
        blocks = [pair for day in self.whole.by_day.values() for pair in day.blocks]
        return sum(block.rows if chunk.at_midnight else -block.rows for chunk, block in blocks) > 0

    def rows_by_day(self, now: int) -> dict[date, int]:
        """Counted before `where`. Rows dated in the future say nothing of what has arrived."""
        return {
            when: day.rows
            for when, day in self.days.items()
            if day.rows and min((chunk.earliest for chunk in self.catalog.chunks_of(day)), default=0) <= now
        }

    def is_accepted_thin(self, day: date) -> bool:
        return day in self.days and self.days[day].accepted_thin

    def held_days(self, spans: Sequence[tuple[date, date]]) -> list[str]:
        return sorted(key for key in self._held if is_read(key, spans))

    @cached_property
    def _held(self) -> list[str]:
        return [key for key, day in self.record.days.items() if day.hold]

    def hold_message(self, region: str, spans: Sequence[tuple[date, date]]) -> str | None:
        """What is held among those days, why, and the mends."""
        holds = {key: hold for key in self.held_days(spans) if (hold := self.record.days[key].hold)}
        if not holds:
            return None
        causes = [f"{f'On {key} it' if key else 'It'} {hold.cause}." for key, hold in holds.items()][:_MOST_EXPLAINED]
        mends = dict.fromkeys(f"{hold.mend}." for hold in holds.values())
        return (
            f"{region}: `{self.plan.name}` is held on {days_text(holds)}. {' '.join([*causes, *mends])} "
            f"Or take the files as they are: `ab-assets accept --region {region} --table {self.plan.name}`; "
            "with `--keep`, the stored rows stay as well. The scorecards are kept."
        )
