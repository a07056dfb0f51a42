"""The `min_units` rule: no statistics of a small group leave, nor any that would give one away by subtraction."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import date
from functools import reduce

from ab_assets.boundary.parcel import Cells, Omission, Parcel, Segment, Tally, add_arms
from ab_assets.metrics.experiment import Experiment
from ab_assets.metrics.summary import Summary, Totals, add_totals
from ab_assets.stats.chi_square import sample_ratio_holds

OTHER = "(other)"


def release(experiment: Experiment, region: str, day: date, tally: Tally) -> Parcel:
    least = experiment.config.min_units
    parcel = Parcel(region, experiment.name, day, experiment.fingerprint, None)
    if _any_small(tally.units, least):
        holds = sample_ratio_holds(tally.units, experiment.weights, tests=len(experiment.regions))
        return replace(parcel, sample_ratio_holds=holds)
    omitted: dict[str, Omission] = {
        key: "withheld" for key, metric in tally.metrics.items() if _any_small(_sizes(metric.cells[None]), least)
    }
    metrics = {
        key: replace(metric, cells=_released_cells(metric.cells, experiment.segments, least))
        for key, metric in tally.metrics.items()
        if key not in omitted
    }
    return replace(parcel, tally=replace(tally, metrics=metrics), omitted=omitted)


def _sizes(arms: list[Summary]) -> list[int]:
    return [arm.moments.count for arm in arms]


def _any_small(sizes: Iterable[int], least: int) -> bool:
    return any(0 < size < least for size in sizes)


def _released_cells(cells: Cells, columns: list[str], least: int) -> Cells:
    released: Cells = {
        None: [
            replace(arm, named_batches=_joined_batches(arm.named_batches, least)) if arm.named_batches else arm
            for arm in cells[None]
        ]
    }
    for column in columns:
        segments = {segment: arms for segment, arms in cells.items() if segment and segment[0] == column}
        released.update(_pooled_segments(column, segments, least).items())
    return released


def _pooled_segments(column: str, cells: dict[Segment, list[Summary]], least: int) -> dict[Segment, list[Summary]]:
    small = [segment for segment, arms in cells.items() if _any_small(_sizes(arms), least) or segment[1] == OTHER]
    if not small:
        return cells
    other = reduce(add_arms, [cells.pop(segment) for segment in small])
    # While the pool is itself small, the whole less the listed segments would show it. So it takes in the next.
    for segment in sorted(cells, key=lambda segment: (sum(_sizes(cells[segment])), segment[1] or "")):
        if not _any_small(_sizes(other), least):
            break
        other = add_arms(other, cells.pop(segment))
    return cells | {(column, OTHER): other}


def _joined_batches(batches: Totals[str], least: int) -> Totals[str]:
    """A small batch joins the large one before it, or else the first, and its own name stays behind."""
    large = sorted(name for name, (units, *_) in batches.items() if units >= least)
    host = large[0] if large else OTHER
    joined: Totals[str] = {}
    for name, totals in sorted(batches.items()):
        host = name if totals[0] >= least else host
        joined |= add_totals({host: joined[host]} if host in joined else {}, {host: totals})
    return joined
