"""The shard job: one experiment, one range of unit keys, a tally for each day asked for."""

from dataclasses import dataclass, field
from datetime import date
from functools import reduce
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ab_assets.boundary.parcel import Tally
from ab_assets.config.calendar import ONE_DAY, days_from
from ab_assets.config.models import ASSIGNMENTS
from ab_assets.documents import DamagedError, Document
from ab_assets.metrics.experiment import Experiment
from ab_assets.metrics.measures import AT_ASSIGNMENT, Measure, Span
from ab_assets.metrics.summary import add_counts
from ab_assets.regional.store import arrays
from ab_assets.regional.store.facts import BlockPlace
from ab_assets.regional.tally.accumulators import accumulators_for
from ab_assets.regional.tally.cells import Summariser
from ab_assets.regional.tally.enrolment import Assigned, first_assignments
from ab_assets.regional.tally.matched_rows import Instants, MatchedRows, Onsets
from ab_assets.regional.tally.shard_rows import ShardRows
from ab_assets.regional.tally.table_counts import TableCounts
from ab_assets.regional.tally.triggers import Entries
from ab_assets.regional.tally.units import Headcount, number_units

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
    other_assignments: Blocks = field(default_factory=dict)  # of all experiments and days


def tally_shard(job: ShardJob) -> dict[date, Tally]:
    return _Shard(job).tallies()


def measures_of(experiment: Experiment, wanted: dict[date, list[str]]) -> list[Measure]:
    """All that a job keeps from day to day, and so can save."""
    trigger = [experiment.trigger] if experiment.trigger else []
    return [*_of_metrics(experiment, wanted), *_of_tables(experiment), *trigger]


def _of_metrics(experiment: Experiment, wanted: dict[date, list[str]]) -> list[Measure]:
    keys = dict.fromkeys(key for keys in wanted.values() for key in keys)
    return list(dict.fromkeys(measure for key in keys for measure in experiment.summarised[key].measures))


def _of_tables(experiment: Experiment) -> list[Measure]:
    counted = (measure for measure in experiment.measures if measure.aggregate == "matches")
    of_assignments = experiment.own_unit(ASSIGNMENTS) or experiment.config.tables[ASSIGNMENTS].lookups
    return [measure for measure in counted if measure.table != ASSIGNMENTS or of_assignments]


class _Saved(NamedTuple):
    day: date  # the last that it holds
    state: arrays.Arrays
    notes: Document


class _Shard:
    def __init__(self, job: ShardJob) -> None:
        self.job, self.experiment, self.calendar = job, job.experiment, job.experiment.calendar
        experiment = job.experiment
        self.days = days_from(experiment.spec.start, max(job.wanted))
        self.rows = ShardRows(experiment, job.blocks, job.shard, job.shards)
        blocks = [block for day in (None, *self.days) for block in self.rows.of(ASSIGNMENTS, day)]
        assigned = first_assignments(experiment, blocks)
        self.units, self.strays = number_units(experiment, assigned, self._entries(assigned)), assigned.strays
        self.headcount = Headcount(experiment, assigned, self.units, self.days[-1])
        self.entries_by_key = self.units.entries.instants[self.units.numbers]
        keys_by_number = np.empty_like(self.units.keys)
        keys_by_number[self.units.numbers] = self.units.keys
        self.accumulators = accumulators_for(_of_metrics(experiment, job.wanted), keys_by_number)
        others = ShardRows(experiment, {ASSIGNMENTS: job.other_assignments}, job.shard, job.shards)
        self.counts = {own: TableCounts(own.table, self.days, self.rows, others) for own in _of_tables(experiment)}

    def tallies(self) -> dict[date, Tally]:
        done = {measure: self._resume(measure) for measure in (*self.accumulators, *self.counts)}
        self._add_covariates({measure: day for measure, day in done.items() if measure.is_covariate})
        summariser, tallies = Summariser(self.experiment, self.units, self.accumulators, self.days), {}
        for day in self.days:
            self._add_day(day, [measure for measure in done if done[measure] < day and not measure.is_covariate])
            if day in self.job.wanted:
                tallies[day] = self._tally(day, summariser)
        for measure, accumulator in self.accumulators.items():
            if path := self.job.save.get(measure):
                arrays.save(path, accumulator.state(), {"rows": accumulator.rows, "nulls": accumulator.nulls})
        for measure, counts in self.counts.items():
            if path := self.job.save.get(measure):
                arrays.save(path, counts.state(), {})
        return tallies

    def _entries(self, assigned: Assigned) -> Instants:
        trigger = self.experiment.trigger
        if not trigger:
            return assigned.times
        entries = Entries(assigned)
        if saved := self._saved(trigger):
            entries.restore(saved.state)
        entries.add_days(self.rows, trigger, (day for day in self.days if not saved or day > saved.day))
        if path := self.job.save.get(trigger):
            arrays.save(path, entries.state(), {})
        return entries.times

    def _saved(self, measure: Measure) -> _Saved | None:
        if measure not in self.job.resume:
            return None
        day, path = self.job.resume[measure]
        try:
            return _Saved(day, *arrays.load(path))
        except DamagedError:  # it only saves time
            return None

    def _resume(self, measure: Measure) -> date:
        """Restores what was saved of a measure, and returns the last day that it now holds."""
        saved = self._saved(measure)
        if not saved:
            return self.days[0] - ONE_DAY
        if measure in self.counts:
            self.counts[measure].restore(saved.state)
        else:
            accumulator, entries = self.accumulators[measure], self.units.entries.instants
            accumulator.restore(saved.state, np.flatnonzero(entries < self.calendar.end_of(saved.day)))
            accumulator.rows, accumulator.nulls = saved.notes["rows"], saved.notes["nulls"]
        return saved.day

    def _add_covariates(self, done: dict[Measure, date]) -> None:
        """A unit's covariates are whole once it has entered, so one pass serves the new units of all days."""

        def turn(measure: Measure) -> tuple[int, date]:
            return len(measure.chain), done[measure]

        assigned_at = self.units.assignments.instants[self.units.numbers]
        for (_, last), group in groupby(sorted(done, key=turn), turn):
            new = self.entries_by_key >= self.calendar.end_of(last)
            if not new.any():
                continue
            earliest = self.calendar.day_of(int(assigned_at[new].min()))
            firsts = {measure: self.experiment.first_day_read(measure, earliest) for measure in group}
            self._add(None, self.days[-1], list(firsts), new, self.units.assignments)
            for day in sorted({day for measure in firsts for day in self.job.blocks[measure.table] if day}):
                measures = [measure for measure, first in firsts.items() if first <= day]
                self._add(
                    day, day, measures, new & (assigned_at >= self.calendar.start_of(day)), self.units.assignments
                )

    def _add_day(self, day: date, measures: list[Measure]) -> None:
        """Adds the day's rows of all who have entered, and the undated rows of those who entered that day."""
        if not measures:
            return
        for measure in self.counts.keys() & measures:
            self.counts[measure].add_lookups(day)
        entered = self.entries_by_key < self.calendar.end_of(day)
        if self.experiment.trigger and self.experiment.trigger.table != ASSIGNMENTS:
            self._add_first_assignments(day, measures)
        self._add(day, day, measures, entered, self.units.entries)
        if undated := [measure for measure in measures if None in self.job.blocks[measure.table]]:
            new = entered & (self.entries_by_key >= self.calendar.start_of(day))
            self._add(None, day, undated, new, self.units.entries)

    def _add_first_assignments(self, today: date, measures: list[Measure]) -> None:
        """A first assignment's row may hold the unit's outcomes, so it counts as of the entry that it precedes."""
        measures = [
            own for own in measures if own in self.accumulators and own.table == ASSIGNMENTS and own.span[0] == 0
        ]
        if not measures:
            return
        entries, assignments, numbers = self.units.entries, self.units.assignments, self.units.numbers
        new = (entries.days == today.toordinal()) & (assignments.instants < entries.instants)
        for ordinal in np.unique(assignments.days[new]).tolist():
            day = date.fromordinal(ordinal)
            if day < today or not any(place.dates_only for place in self.job.blocks[ASSIGNMENTS].get(day, ())):
                self._add(
                    day, today, measures, (new & (assignments.days == ordinal))[numbers], assignments, AT_ASSIGNMENT
                )

    def _add(
        self,
        dated: date | None,
        today: date,
        measures: list[Measure],
        chosen: NDArray[np.bool_],
        onsets: Onsets,
        span: Span | None = None,
    ) -> None:
        """Adds the chosen units' rows that bear one date, or none. `span` takes the place of the measures' own."""
        tables = dict.fromkeys(measure.table for measure in measures if dated in self.job.blocks[measure.table])
        if not tables:
            return
        places = np.flatnonzero(chosen)
        keys, numbers = self.units.keys[places], self.units.numbers[places]
        for table in tables:
            for block in self.rows.of(table, dated):
                rows = MatchedRows(block, dated, keys, numbers, onsets)
                for measure in (measure for measure in measures if measure.table == table):
                    if measure in self.counts:
                        self.counts[measure].add(rows, today)
                    else:
                        self.accumulators[measure].add(rows, measure.over(span) if span else measure)
        for accumulator in self.accumulators.values():
            accumulator.end_day()

    def _tally(self, day: date, summariser: Summariser) -> Tally:
        end, strata, strays = self.calendar.end_of(day), self.headcount.strata(day), self.strays
        counts = {measure.table: own for measure, own in self.counts.items()}
        return Tally(
            units=reduce(add_counts, (stratum.entered for stratum in strata.values())),
            strata=strata,
            mixed_units=int(strays.mixed.searchsorted(end)),
            left_out=int(strays.left_out.searchsorted(end)),
            unknown_variants=int(strays.undeclared.searchsorted(end)),
            homeless=int(strays.homeless.searchsorted(end)),
            tables={table: own.ids(day) for table, own in counts.items() if self.experiment.own_unit(table)},
            matches={table: own.matches(day) for table, own in counts.items() if table != ASSIGNMENTS},
            lookups={name: totals for own in counts.values() for name, totals in own.lookups(day).items()},
            metrics={
                key: summariser.tally(self.experiment.summarised[key], strata, end) for key in self.job.wanted[day]
            },
        )
