"""The shard job: one experiment, one range of unit keys, a tally for each day asked for."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from pathlib import Path

import numpy as np

from ab_assets.boundary.parcel import Cells, MetricTally, Segment, Tally
from ab_assets.config.calendar import ONE_DAY, days_from
from ab_assets.config.models import ASSIGNMENTS
from ab_assets.config.values import fold
from ab_assets.documents import DamagedError
from ab_assets.errors import InputError
from ab_assets.metrics.metric import BY_DAY, Labels, Metric
from ab_assets.metrics.readings import Reading
from ab_assets.metrics.study import Study
from ab_assets.regional.sorting import Places
from ab_assets.regional.store import arrays
from ab_assets.regional.store.facts import BlockPlace, Slice
from ab_assets.regional.tallying.accumulators import Accumulator, Group, accumulator_for
from ab_assets.regional.tallying.enrolment import enrol
from ab_assets.regional.tallying.matching import MatchedRows

Blocks = dict[date | None, list[BlockPlace]]  # by day


@dataclass(frozen=True)
class ShardJob:
    study: Study
    blocks: dict[str, Blocks]  # by table
    wanted: dict[date, list[str]]  # the fingerprints of the metrics to summarise on each day
    shard: int
    shards: int
    resume: dict[Reading, tuple[date, Path]] = field(default_factory=dict)
    save: dict[Reading, Path] = field(default_factory=dict)


def tally_shard(job: ShardJob) -> dict[date, Tally] | str:
    """An error comes back as its message, so that it stops one experiment alone."""
    try:
        return _Shard(job).tallies()
    except InputError as error:
        return str(error)


def readings_of(study: Study, wanted: dict[date, list[str]]) -> list[Reading]:
    keys = dict.fromkeys(key for keys in wanted.values() for key in keys)
    return list(dict.fromkeys(reading for key in keys for reading in study.summarised[key].readings))


class _Shard:
    def __init__(self, job: ShardJob) -> None:
        self.job, self.study, self.calendar = job, job.study, job.study.calendar
        self.days = days_from(job.study.spec.start, max(job.wanted))
        self.units = enrol(job.study, list(self._slices(ASSIGNMENTS, [None, *self.days])))
        keys_by_number = np.empty_like(self.units.keys)
        keys_by_number[self.units.numbers] = self.units.keys
        self.accumulators = {r: accumulator_for(r, keys_by_number) for r in readings_of(job.study, job.wanted)}
        self.entries_by_key = self.units.entries[self.units.numbers]

    def tallies(self) -> dict[date, Tally]:
        done = {reading: self._resume(reading, accumulator) for reading, accumulator in self.accumulators.items()}
        tallies = {}
        for day in self.days:
            self._add_day(day, [reading for reading in self.accumulators if done[reading] < day])
            if day in self.job.wanted:
                tallies[day] = self._tally(day)
        for reading, path in self.job.save.items():
            accumulator = self.accumulators[reading]
            arrays.save(path, accumulator.state(), {"rows": accumulator.rows, "nulls": accumulator.nulls})
        return tallies

    def _slices(self, table: str, days: list[date | None]) -> Iterator[Slice]:
        blocks = self.job.blocks[table]
        return (Slice(place, self.job.shard, self.job.shards) for day in days for place in blocks.get(day, ()))

    def _resume(self, reading: Reading, accumulator: Accumulator) -> date:
        """The last day that the accumulator holds."""
        if reading in self.job.resume:
            day, path = self.job.resume[reading]
            try:
                state, counts = arrays.load(path)
            except DamagedError:  # it only saves time
                return self.days[0] - ONE_DAY
            accumulator.restore(state, np.flatnonzero(self.units.entries < self.calendar.end_of(day)))
            accumulator.rows, accumulator.nulls = counts["rows"], counts["nulls"]
            return day
        return self.days[0] - ONE_DAY

    def _add_day(self, day: date, readings: list[Reading]) -> None:
        """The day's rows of all who have entered, and the earlier or undated rows of those who entered that day."""
        if not readings:
            return
        first = self.calendar.start_of(day)
        entered = self.entries_by_key < self.calendar.end_of(day)
        for table in dict.fromkeys(reading.table for reading in readings):
            of_table = [reading for reading in readings if reading.table == table]
            self._add(self._slices(table, [day]), entered, of_table)
            if None in self.job.blocks[table]:
                self._add(self._slices(table, [None]), entered & (self.entries_by_key >= first), of_table)
            elif before := [reading for reading in of_table if reading.before_entry]:
                since = min(self.study.first_day_read(reading, day) for reading in before)
                earlier: list[date | None] = [past for past in self.job.blocks[table] if past and since <= past < day]
                self._add(self._slices(table, earlier), entered & (self.entries_by_key >= first), before)

    def _add(self, slices: Iterator[Slice], chosen: np.ndarray, readings: list[Reading]) -> None:
        places = np.flatnonzero(chosen)
        if len(places) == 0:
            return
        keys, numbers = self.units.keys[places], self.units.numbers[places]
        for block in slices:
            rows = MatchedRows(block, keys, numbers, self.units.entries)
            for reading in readings:
                self.accumulators[reading].add(*rows.of(reading))

    def _tally(self, day: date) -> Tally:
        end = self.calendar.end_of(day)
        return Tally(
            tuple(arm.stop - arm.start for arm in self.units.entered(end)),
            int(self.units.mixed_at.searchsorted(end)),
            int(self.units.undeclared_at.searchsorted(end)),
            metrics={key: self._metric_tally(self.study.summarised[key], end) for key in self.job.wanted[day]},
        )

    def _metric_tally(self, metric: Metric, end: int) -> MetricTally:
        accumulators = [self.accumulators[reading] for reading in metric.readings]
        arms = self.units.entered(end - metric.closes_after + 1 if metric.closes_after else end)
        batches = self._entry_days if metric.batch == BY_DAY else self.units.labels.get(metric.batch_column or "")

        def measures(group: Group) -> list[object]:
            return [accumulator.select(group) for accumulator in accumulators]

        cells: Cells = {
            None: [
                metric.summarise(measures(arm), batches and Labels(batches.places[arm], batches.texts)) for arm in arms
            ]
        }
        for segment, members in self._segments.items():
            groups = [units[: units.searchsorted(arm.stop)] for units, arm in zip(members, arms, strict=True)]
            if any(map(len, groups)):
                cells[segment] = [metric.unbatched.summarise(measures(group), None) for group in groups]
        outcomes = {reading.fingerprint: self.accumulators[reading] for reading in metric.outcomes()}
        return MetricTally(cells, {key: (outcome.rows, outcome.nulls) for key, outcome in outcomes.items()})

    @cached_property
    def _entry_days(self) -> Labels:
        ends = np.array([self.calendar.end_of(day) for day in self.days])
        return Labels(ends.searchsorted(self.units.entries, side="right"), [str(day) for day in self.days])

    @cached_property
    def _segments(self) -> dict[Segment, list[Places]]:
        """The units of each segment in each arm, in the order of entry."""
        segments = {}
        for column in self.study.segments:
            labels = self.units.labels[fold(column)]
            order = np.argsort(labels.places, kind="stable")
            edges = np.cumsum(np.bincount(labels.places, minlength=len(labels.texts)))
            for text, units in zip(labels.texts, np.split(order, edges)[:-1], strict=True):
                segments[column, text] = np.split(units, units.searchsorted(self.units.arm_edges[1:-1]))
        return segments
