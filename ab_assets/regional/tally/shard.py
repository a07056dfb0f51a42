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
from ab_assets.metrics.experiment import Experiment
from ab_assets.metrics.measures import Measure
from ab_assets.metrics.metric import BY_DAY, Labels, Metric
from ab_assets.regional.key_arrays import Places
from ab_assets.regional.store import arrays
from ab_assets.regional.store.facts import BlockPlace, Slice
from ab_assets.regional.tally.accumulators import Accumulator, Group, accumulator_for
from ab_assets.regional.tally.enrolment import enrol
from ab_assets.regional.tally.matched_rows import MatchedRows

Blocks = dict[date | None, list[BlockPlace]]  # by day


@dataclass(frozen=True)
class ShardJob:
    experiment: Experiment
    blocks: dict[str, Blocks]  # by table
    wanted: dict[date, list[str]]  # the fingerprints of the metrics to summarise on each day
    shard: int
    shards: int
    resume: dict[Measure, tuple[date, Path]] = field(default_factory=dict)
    save: dict[Measure, Path] = field(default_factory=dict)
    other_assignments: Blocks = field(default_factory=dict)  # of other experiments, and from before the start


def tally_shard(job: ShardJob) -> dict[date, Tally] | str:
    """An error comes back as its message, so that it stops one experiment alone."""
    try:
        return _Shard(job).tallies()
    except InputError as error:
        return str(error)


def measures_of(experiment: Experiment, wanted: dict[date, list[str]]) -> list[Measure]:
    keys = dict.fromkeys(key for keys in wanted.values() for key in keys)
    return list(dict.fromkeys(measure for key in keys for measure in experiment.summarised[key].measures))


class _Shard:
    def __init__(self, job: ShardJob) -> None:
        self.job, self.experiment, self.calendar = job, job.experiment, job.experiment.calendar
        self.days = days_from(job.experiment.spec.start, max(job.wanted))
        self.units = enrol(job.experiment, list(self._slices(ASSIGNMENTS, [None, *self.days])))
        keys_by_number = np.empty_like(self.units.keys)
        keys_by_number[self.units.numbers] = self.units.keys
        self.accumulators = {r: accumulator_for(r, keys_by_number) for r in measures_of(job.experiment, job.wanted)}
        self.entries_by_key = self.units.entries[self.units.numbers]

    def tallies(self) -> dict[date, Tally]:
        done = {measure: self._resume(measure, accumulator) for measure, accumulator in self.accumulators.items()}
        tallies = {}
        for day in self.days:
            self._add_day(day, [measure for measure in self.accumulators if done[measure] < day])
            if day in self.job.wanted:
                tallies[day] = self._tally(day)
        for measure, path in self.job.save.items():
            accumulator = self.accumulators[measure]
            arrays.save(path, accumulator.state(), {"rows": accumulator.rows, "nulls": accumulator.nulls})
        return tallies

    def _slices(self, table: str, days: list[date | None]) -> Iterator[Slice]:
        blocks = self.job.blocks[table]
        return (Slice(place, self.job.shard, self.job.shards) for day in days for place in blocks.get(day, ()))

    def _resume(self, measure: Measure, accumulator: Accumulator) -> date:
        """The last day that the accumulator holds."""
        if measure in self.job.resume:
            day, path = self.job.resume[measure]
            try:
                state, counts = arrays.load(path)
            except DamagedError:  # it only saves time
                return self.days[0] - ONE_DAY
            accumulator.restore(state, np.flatnonzero(self.units.entries < self.calendar.end_of(day)))
            accumulator.rows, accumulator.nulls = counts["rows"], counts["nulls"]
            return day
        return self.days[0] - ONE_DAY

    def _add_day(self, day: date, measures: list[Measure]) -> None:
        """The day's rows of all who have entered, and the earlier or undated rows of those who entered that day."""
        if not measures:
            return
        first = self.calendar.start_of(day)
        entered = self.entries_by_key < self.calendar.end_of(day)
        for table in dict.fromkeys(measure.table for measure in measures):
            of_table = [measure for measure in measures if measure.table == table]
            self._add(self._slices(table, [day]), entered, of_table)
            if None in self.job.blocks[table]:
                self._add(self._slices(table, [None]), entered & (self.entries_by_key >= first), of_table)
            elif before := [measure for measure in of_table if measure.before_entry]:
                since = min(self.experiment.first_day_read(measure, day) for measure in before)
                earlier: list[date | None] = [past for past in self.job.blocks[table] if past and since <= past < day]
                self._add(self._slices(table, earlier), entered & (self.entries_by_key >= first), before)

    def _add(self, slices: Iterator[Slice], chosen: np.ndarray, measures: list[Measure]) -> None:
        places = np.flatnonzero(chosen)
        if len(places) == 0:
            return
        keys, numbers = self.units.keys[places], self.units.numbers[places]
        for block in slices:
            rows = MatchedRows(block, keys, numbers, self.units.entries)
            for measure in measures:
                self.accumulators[measure].add(*rows.of(measure))

    def _tally(self, day: date) -> Tally:
        end = self.calendar.end_of(day)
        return Tally(
            tuple(arm.stop - arm.start for arm in self.units.entered(end)),
            int(self.units.mixed_at.searchsorted(end)),
            int(self.units.undeclared_at.searchsorted(end)),
            metrics={key: self._metric_tally(self.experiment.summarised[key], end) for key in self.job.wanted[day]},
        )

    def _metric_tally(self, metric: Metric, end: int) -> MetricTally:
        accumulators = [self.accumulators[measure] for measure in metric.measures]
        arms = self.units.entered(end - metric.closes_after + 1 if metric.closes_after else end)
        batches = self._entry_days if metric.batch == BY_DAY else self.units.labels.get(metric.batch_column or "")

        def per_unit(group: Group) -> list[object]:
            return [accumulator.select(group) for accumulator in accumulators]

        cells: Cells = {
            None: [
                metric.summarise(per_unit(arm), batches and Labels(batches.places[arm], batches.texts)) for arm in arms
            ]
        }
        for segment, members in self._segments.items():
            groups = [units[: units.searchsorted(arm.stop)] for units, arm in zip(members, arms, strict=True)]
            if any(map(len, groups)):
                cells[segment] = [metric.unbatched.summarise(per_unit(group), None) for group in groups]
        outcomes = {measure.fingerprint: self.accumulators[measure] for measure in metric.outcomes()}
        return MetricTally(cells, {key: (outcome.rows, outcome.nulls) for key, outcome in outcomes.items()})

    @cached_property
    def _entry_days(self) -> Labels:
        ends = np.array([self.calendar.end_of(day) for day in self.days])
        return Labels(ends.searchsorted(self.units.entries, side="right"), [str(day) for day in self.days])

    @cached_property
    def _segments(self) -> dict[Segment, list[Places]]:
        """The units of each segment in each arm, in the order of entry."""
        segments = {}
        for column in self.experiment.segments:
            labels = self.units.labels[fold(column)]
            order = np.argsort(labels.places, kind="stable")
            edges = np.cumsum(np.bincount(labels.places, minlength=len(labels.texts)))
            for text, units in zip(labels.texts, np.split(order, edges)[:-1], strict=True):
                segments[column, text] = np.split(units, units.searchsorted(self.units.arm_edges[1:-1]))
        return segments
