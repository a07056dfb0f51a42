"""Cutting an experiment's days into shard jobs, and joining what they return."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date
from itertools import islice
from typing import NamedTuple

from ab_assets.boundary.parcel import Tally
from ab_assets.config import limits
from ab_assets.config.models import ASSIGNMENTS
from ab_assets.errors import InputError
from ab_assets.progress import track
from ab_assets.regional.engines import Engine
from ab_assets.regional.inputs import Inputs
from ab_assets.regional.tally.checkpoints import Checkpoints
from ab_assets.regional.tally.labels import refuse_many_labels
from ab_assets.regional.tally.shard import ShardJob, measures_of, tally_shard

# Peak bytes in a shard job, rounded up from measurements.
_PER_ASSIGNMENT, _PER_UNIT_AND_MEASURE, _PER_KEPT_ROW, _PER_ROW_OF_A_DAY = 130, 8, 32, 64
_BYTES_AT_BEST_SPEED = 150 * 10**6  # larger shards fall out of the processor's cache
_PER_SUMMARY = 2000
_MOST_DAYS_AT_ONCE = 32  # bounds what a kill can undo


class Outcome(NamedTuple):
    """The tallies that a job or request gave, or its error. Errors are values here, since they cross processes."""

    tallies: dict[date, Tally]
    error: InputError | None = None

    def result(self) -> dict[date, Tally]:
        if self.error:
            raise self.error
        return self.tallies


@dataclass(frozen=True)
class TallyRequest:
    """Some days of one experiment to tally."""

    inputs: Inputs
    wanted: dict[date, list[str]]
    shards: int
    checkpoints: Checkpoints | None = None

    def jobs(self) -> list[ShardJob]:
        experiment, last = self.inputs.experiment, max(self.wanted)
        whole = ShardJob(experiment, self.inputs.blocks(last), self.wanted, 0, self.shards)
        whole = replace(whole, other_assignments=self.inputs.tables[ASSIGNMENTS].places)
        jobs = [replace(whole, shard=shard) for shard in range(self.shards)]
        if self.checkpoints is None:
            return jobs
        path, measures = self.checkpoints.path, measures_of(experiment, self.wanted)
        resume = self.checkpoints.latest(self.shards, before=min(self.wanted))
        saved = measures if last != experiment.last_day else []
        return [
            replace(
                job,
                resume={measure: (day, path(measure, day, job.shard, job.shards)) for measure, day in resume.items()},
                save={measure: path(measure, last, job.shard, job.shards) for measure in saved},
            )
            for job in jobs
        ]


def shards_for(inputs: Inputs, last: date, workers: int, before: int = 0) -> int:
    """`before` is the number that the checkpoints have. Another would mean starting over, so only memory changes it."""
    config = inputs.experiment.config
    if config.shards != "auto":
        return config.shards
    fewest = fewest_shards(inputs, last, workers)
    if before >= fewest:
        return before
    wished = max(fewest, _bytes_needed(inputs, last, likely=True) / _BYTES_AT_BEST_SPEED)
    return min(1 << math.ceil(math.log2(wished)), limits.SHARDS)


def fewest_shards(inputs: Inputs, last: date, workers: int) -> int:
    """Half of `memory` is left for the interpreter, Dagster, the sampler and the tallies."""
    return max(math.ceil(_bytes_needed(inputs, last) * workers / (inputs.experiment.config.memory / 2)), 1)


def _bytes_needed(inputs: Inputs, last: date, *, likely: bool = False) -> float:
    """At most, if every row belongs to the experiment. `likely` allows for one that has only some of the units."""
    measures, assignments = inputs.experiment.measures, inputs.timelines[ASSIGNMENTS].total("rows", date.min, last)
    size = float(assignments * (_PER_ASSIGNMENT + _PER_UNIT_AND_MEASURE * inputs.experiment.numbers_per_unit))
    for table, timeline in inputs.timelines.items():
        days = [rows for _, rows in timeline.between(inputs.first_days[table], last)]
        keepers = sum(measure.table == table and measure.aggregate in ("each", "distinct") for measure in measures)
        rows = [day.rows for day in days]
        share = min(assignments / max([1, *(day.keys for day in days)]), 1) if likely else 1
        size += share * (keepers * sum(rows) * _PER_KEPT_ROW + max(rows, default=0) * _PER_ROW_OF_A_DAY)
    return size


def days_at_once(inputs: Inputs) -> int:
    """How many days' tallies fit in their share of `memory`. Each segment has a summary for each arm and metric."""
    experiment = inputs.experiment
    chunks = {chunk.name: chunk for day in inputs.timelines[ASSIGNMENTS].by_day.values() for chunk, _ in day.blocks}
    segments = min(sum(chunk.labels for chunk in chunks.values()), limits.LABELS * len(experiment.segments))
    size = (1 + segments) * len(experiment.variants) * len(experiment.summarised) * _PER_SUMMARY
    return min(max(experiment.config.memory // (8 * size), 1), _MOST_DAYS_AT_ONCE)


def carry_out(requests: Sequence[TallyRequest], engine: Engine, title: str) -> Iterator[Outcome]:
    """The outcome of each request. One that fails stops no other."""
    jobs = [job for request in requests for job in request.jobs()]
    results = track(engine.map(_attempt, jobs), len(jobs), title)
    for request in requests:
        yield _joined(request, islice(results, request.shards))
    next(results, None)  # lets the engine and the progress bar finish


def _attempt(job: ShardJob) -> Outcome:
    try:
        return Outcome(tally_shard(job))
    except InputError as error:
        return Outcome({}, error)


def _joined(request: TallyRequest, shards: Iterator[Outcome]) -> Outcome:
    experiment = request.inputs.experiment
    none = (0,) * len(experiment.variants)
    tallies = {day: Tally(none, tables=request.inputs.row_counts(day)) for day in request.wanted}
    error = None
    for shard in shards:
        error = error or shard.error
        for day, tally in shard.tallies.items():
            tallies[day] += tally
    try:
        refuse_many_labels(experiment, tallies[max(tallies)])
    except InputError as too_many:
        error = error or too_many
    return Outcome({}, error) if error else Outcome(tallies)
