"""The `min_units` rule: no statistics of a small group leave, nor any that would give one away by subtraction."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import date
from functools import reduce

from ab_assets.boundary.parcel import Cells, MetricTally, Omission, Parcel, Segment, Stratum, Tally, add_arms
from ab_assets.boundary.split_checks import split_holds
from ab_assets.metrics.experiment import Experiment
from ab_assets.metrics.summary import Dummy, Summary, Totals, add_counts, add_totals, dummies_of
from ab_assets.stats.sample_ratio import Counts

OTHER = "(other)"


def release(experiment: Experiment, region: str, day: date, tally: Tally) -> Parcel:
    """The part of a region's tally that may leave it."""
    least = experiment.config.min_units
    small = {key: own for key, own in tally.strata.items() if _any_small((*own.entered, *own.all_assigned), least)}
    strata = {key: _with_joined_days(own, least) for key, own in tally.strata.items() if key not in small}
    holds = split_holds(experiment, small, tests=len(experiment.regions))
    parcel = Parcel(region, experiment.name, day, experiment.fingerprint, None, holds)
    if small and not any(any(own.all_assigned) for own in strata.values()):
        return parcel
    metrics = {key: _released_metric(metric, small, experiment) for key, metric in tally.metrics.items()}
    omitted: dict[str, Omission] = {key: "withheld" for key, metric in metrics.items() if not metric}
    units = tuple(total - sum(own.entered[arm] for own in small.values()) for arm, total in enumerate(tally.units))
    released = replace(tally, units=units, strata=strata, metrics={key: own for key, own in metrics.items() if own})
    return replace(parcel, tally=released, omitted=omitted, kept_back=tuple(small))


def _sizes(arms: list[Summary]) -> Counts:
    return tuple(arm.moments.count for arm in arms)


def _any_small(sizes: Iterable[int], least: int) -> bool:
    return any(0 < size < least for size in sizes)


def _with_joined_days(stratum: Stratum, least: int) -> Stratum:
    """A day on which the stratum was too small joins the next. So the counts tell no more than earlier parcels did."""
    joined: Totals[str] = {}
    waiting = total = (0,) * len(stratum.entered)
    for day, counts in sorted(stratum.assigned.items()):
        waiting, total = add_counts(waiting, counts), add_counts(total, counts)
        if not _any_small(total, least):
            joined[day], waiting = waiting, (0,) * len(counts)
    return replace(stratum, assigned=joined)


def _released_metric(metric: MetricTally, kept_back: Iterable[int], experiment: Experiment) -> MetricTally | None:
    """None where too few units have finished its window, in every stratum."""
    least = experiment.config.min_units
    sizes = {key: _sizes(arms) for key, arms in metric.whole.items() if key not in kept_back}
    leaving = [key for key, own in sizes.items() if not _any_small(own, least)]
    partial = len(leaving) < len(sizes)
    if not leaving or (partial and not any(any(sizes[key]) for key in leaving)):
        return None
    strata = {key: _released_cells(metric.strata[key], experiment.segments, least) for key in leaving}
    return replace(metric, strata=strata, partial=partial)


def _released_cells(cells: Cells, columns: list[str], least: int) -> Cells:
    released: Cells = {
        None: [
            replace(arm, named_batches=_joined_batches(arm.named_batches, least)) if arm.named_batches else arm
            for arm in _with_pooled_dummies(cells[None], least)
        ]
    }
    for column in columns:
        segments = {segment: arms for segment, arms in cells.items() if segment and segment[0] == column}
        if pooled := _to_pool({segment: _sizes(arms) for segment, arms in segments.items()}, least):
            other = reduce(add_arms, [segments.pop(segment) for segment in pooled])
            segments[column, OTHER] = other
        released.update(segments.items())
    return released


def _with_pooled_dummies(arms: list[Summary], least: int) -> list[Summary]:
    """A dummy's co-moments give the outcome of its units, so dummies are pooled as segments are."""
    dummies, units = dummies_of(arms), [arm.dummy_units for arm in arms]
    renamed: dict[Dummy, Dummy] = {}
    for column in {column for column, _ in dummies}:
        sizes: dict[Segment, Counts] = {
            dummy: tuple(own.get(dummy, 0) for own in units) for dummy in dummies if dummy[0] == column
        }
        renamed |= {(column, value or ""): (column, OTHER) for _, value in _to_pool(sizes, least)}
    return [arm.with_dummies(sorted({renamed.get(own, own) for own in arm.dummies}), renamed) for arm in arms]


def _to_pool(sizes: Mapping[Segment, Counts], least: int) -> list[Segment]:
    """The values of one column that go under `(other)`."""
    pooled = [segment for segment, arms in sizes.items() if _any_small(arms, least) or segment[1] == OTHER]
    if not pooled:
        return []
    pool = reduce(add_counts, (sizes[segment] for segment in pooled))
    # While the pool is itself small, the whole less the listed segments would show it. So it takes in the next.
    for segment in sorted(sizes.keys() - pooled, key=lambda segment: (sum(sizes[segment]), segment[1] or "")):
        if not _any_small(pool, least):
            break
        pool = add_counts(pool, sizes[segment])
        pooled.append(segment)
    return pooled


def _joined_batches(batches: Totals[str], least: int) -> Totals[str]:
    """A small batch joins the large one before it, or else the first, and its own name stays behind."""
    large = sorted(name for name, (units, *_) in batches.items() if units >= least)
    host = large[0] if large else OTHER
    joined: Totals[str] = {}
    for name, totals in sorted(batches.items()):
        host = name if totals[0] >= least else host
        joined |= add_totals({host: joined[host]} if host in joined else {}, {host: totals})
    return joined
