"""What may leave a region: no statistics of a small group, nor any that would give one away by subtraction."""

from collections.abc import Collection
from dataclasses import replace
from datetime import date

from ab_assets.boundary.groups import Label, any_small, pooled_segments, with_pooled_batches, with_pooled_dummies
from ab_assets.boundary.parcel import Cells, MetricTally, Omission, Parcel, Stratum, Tally
from ab_assets.boundary.policy import Floors
from ab_assets.boundary.split_checks import split_holds
from ab_assets.boundary.tails import with_safe_distributions
from ab_assets.errors import InputError
from ab_assets.metrics.experiment import Experiment
from ab_assets.metrics.metric import Metric
from ab_assets.metrics.summary import Summary, Totals, add_counts
from ab_assets.stats.rank_runs import units_with_rows


def release(experiment: Experiment, region: str, day: date, tally: Tally, floors: Floors | None = None) -> Parcel:
    """The part of a region's tally that may leave it, by default under the floors of `ab.yaml` alone.

    Raises `InputError` for a column that would single units out.
    """
    floors = floors or Floors.of(experiment.config)
    least = floors.min_units
    small = {key: own for key, own in tally.strata.items() if any_small((*own.entered, *own.all_assigned), least)}
    strata = {key: _with_joined_days(own, least) for key, own in tally.strata.items() if key not in small}
    holds = split_holds(experiment, small, tests=len(experiment.regions))
    parcel = Parcel(region, experiment.name, day, experiment.fingerprint, None, holds)
    if small and not any(any(own.all_assigned) for own in strata.values()):
        return parcel
    try:
        metrics = {
            key: _released_metric(own, experiment.summarised[key], experiment.segments, small, floors)
            for key, own in tally.metrics.items()
        }
    except InputError as error:
        raise InputError(f"experiments.{experiment.name}: in `{region}`, {error}") from None
    omitted: dict[str, Omission] = {key: "withheld" for key, metric in metrics.items() if not metric}
    units = tuple(total - sum(own.entered[arm] for own in small.values()) for arm, total in enumerate(tally.units))
    released = replace(tally, units=units, strata=strata, metrics={key: own for key, own in metrics.items() if own})
    return replace(parcel, tally=released, omitted=omitted, kept_back=tuple(small))


def _with_joined_days(stratum: Stratum, least: int) -> Stratum:
    """A day on which the stratum was too small joins the next. So the counts tell no more than earlier parcels did."""
    joined: Totals[str] = {}
    waiting = total = (0,) * len(stratum.entered)
    for day, counts in sorted(stratum.assigned.items()):
        waiting, total = add_counts(waiting, counts), add_counts(total, counts)
        if not any_small(total, least):
            joined[day], waiting = waiting, (0,) * len(counts)
    return replace(stratum, assigned=joined)


def _released_metric(
    own: MetricTally, metric: Metric, segments: list[str], kept_back: Collection[int], floors: Floors
) -> MetricTally | None:
    """None where too few units have finished its window, or have a value, in every stratum."""
    whole = {key: arms for key, arms in own.whole.items() if key not in kept_back}
    leaving = [key for key, arms in whole.items() if not _too_few(arms, floors)]
    partial = len(leaving) < len(whole)
    if not leaving or (partial and not any(arm.moments.count for key in leaving for arm in whole[key])):
        return None
    strata = {key: _released_cells(own.strata[key], metric, segments, floors) for key in leaving}
    return with_safe_distributions(replace(own, strata=strata, partial=partial), floors.min_value_units)


def _too_few(arms: list[Summary], floors: Floors) -> bool:
    with_rows = [units_with_rows(arm.distribution) for arm in arms if arm.distribution]
    return any_small((arm.moments.count for arm in arms), floors.min_units) or any_small(
        with_rows, floors.min_value_units
    )


def _released_cells(cells: Cells, metric: Metric, segments: list[str], floors: Floors) -> Cells:
    released: Cells = {None: with_pooled_batches(with_pooled_dummies(cells[None], floors), metric.batch_column, floors)}
    for column in segments:
        released |= pooled_segments(cells, column, floors)
    return released


def labels_in(parcel: Parcel, experiment: Experiment) -> dict[str, list[Label]]:
    """All the text from rows that a parcel holds: for each column, the values that it names."""
    found: set[tuple[str, Label]] = set()
    for key, own in parcel.tally.metrics.items() if parcel.tally else ():
        metric = experiment.summarised[key]
        for cells in own.strata.values():
            found.update(filter(None, cells))
            for arm in cells[None]:
                found.update(
                    (column, label or None) for column, label in arm.dummies if column in metric.covariate_columns
                )
                if metric.batch_column:
                    found.update((metric.batch_column, label or None) for label in arm.named_batches or ())
    labels: dict[str, list[Label]] = {}
    for column, label in sorted(found, key=lambda pair: (pair[0], pair[1] or "")):
        labels.setdefault(column, []).append(label)
    return labels
