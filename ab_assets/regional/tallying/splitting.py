"""Cutting an experiment's days into shard jobs, and joining what they return."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date
from itertools import islice

from ab_assets.boundary.parcel import Tally
from ab_assets.config import limits
from ab_assets.config.models import ASSIGNMENTS
from ab_assets.errors import InputError
from ab_assets.progress import track
from ab_assets.regional.engines import Engine
from ab_assets.regional.inputs import Inputs
from ab_assets.regional.tallying.checkpoints import Checkpoints
from ab_assets.regional.tallying.enrolment import refuse_many_labels
from ab_assets.regional.tallying.shard import ShardJob, readings_of, tally_shard

# Peak bytes in a shard job, rounded up from measurements.
_PER_ASSIGNMENT, _PER_UNIT_AND_READING, _PER_KEPT_ROW, _PER_ROW_OF_A_DAY = 130, 8, 32, 64
_BYTES_AT_BEST_SPEED = 150 * 10**6  # larger shards fall out of the processor's cache


@dataclass(frozen=True)
class Order:
    """Some days of one experiment to tally."""

    inputs: Inputs
    wanted: dict[date, list[str]]
    shards: int
    checkpoints: Checkpoints | None = None

    def jobs(self) -> list[ShardJob]:
        study, last = self.inputs.study, max(self.wanted)
        whole = ShardJob(study, self.inputs.blocks(last), self.wanted, 0, self.shards)
        jobs = [replace(whole, shard=shard) for shard in range(self.shards)]
        if self.checkpoints is None:
            return jobs
        path, readings = self.checkpoints.path, readings_of(study, self.wanted)
        resume = self.checkpoints.latest(self.shards, before=min(self.wanted))
        saved = readings if last != study.last_day else []
        return [
            replace(
                job,
                resume={reading: (day, path(reading, day, job.shard, job.shards)) for reading, day in resume.items()},
                save={reading: path(reading, last, job.shard, job.shards) for reading in saved},
            )
            for job in jobs
        ]


def shards_for(inputs: Inputs, last: date, workers: int, before: int = 0) -> int:
    """`before` is the number that the checkpoints have. Another would mean starting over, so only memory changes it."""
    config = inputs.study.config
    if config.shards != "auto":
        return config.shards
    fewest = fewest_shards(inputs, last, workers)
    if before >= fewest:
        return before
    wished = max(fewest, _bytes_needed(inputs, last, likely=True) / _BYTES_AT_BEST_SPEED)
    return min(1 << math.ceil(math.log2(wished)), limits.SHARDS)


def fewest_shards(inputs: Inputs, last: date, workers: int) -> int:
    """Half of `memory` is left for the interpreter, Dagster, the sampler and the tallies."""
    return max(math.ceil(_bytes_needed(inputs, last) * workers / (inputs.study.config.memory / 2)), 1)


def _bytes_needed(inputs: Inputs, last: date, *, likely: bool = False) -> float:
    """At most, if every row belongs to the experiment. `likely` allows for one that has only some of the units."""
    readings, assignments = inputs.study.readings, inputs.timelines[ASSIGNMENTS].total("rows", date.min, last)
    size = float(assignments * (_PER_ASSIGNMENT + _PER_UNIT_AND_READING * len(readings)))
    for table, timeline in inputs.timelines.items():
        days = [rows for _, rows in timeline.between(inputs.first_days[table], last)]
        keepers = sum(reading.table == table and reading.aggregate in ("each", "distinct") for reading in readings)
        rows = [day.rows for day in days]
        share = min(assignments / max([1, *(day.keys for day in days)]), 1) if likely else 1
        size += share * (keepers * sum(rows) * _PER_KEPT_ROW + max(rows, default=0) * _PER_ROW_OF_A_DAY)
    return size


def carry_out(orders: Sequence[Order], engine: Engine, title: str) -> Iterator[dict[date, Tally] | str]:
    """For each order, its tallies or the message of its error."""
    jobs = [job for order in orders for job in order.jobs()]
    results = track(engine.map(tally_shard, jobs), len(jobs), title)
    for order in orders:
        yield _joined(order, islice(results, order.shards))
    next(results, None)  # lets the engine and the progress bar finish


def _joined(order: Order, shards: Iterator[dict[date, Tally] | str]) -> dict[date, Tally] | str:
    study = order.inputs.study
    none = (0,) * len(study.variants)
    tallies = {day: Tally(none, tables=order.inputs.row_counts(day)) for day in order.wanted}
    errors = []
    for shard in shards:
        if isinstance(shard, str):
            errors.append(shard)
        else:
            tallies = {day: tally + shard[day] for day, tally in tallies.items()}
    try:
        for metric in tallies[max(tallies)].metrics.values():
            for column in study.segments:
                refuse_many_labels(
                    sum(bool(cell) and cell[0] == column for cell in metric.cells if cell), study, column
                )
    except InputError as error:
        errors.append(str(error))
    return errors[0] if errors else tallies
