"""From generated measures to a scorecard's results, by the path that a region's units take."""

from collections.abc import Callable, Sequence
from datetime import date
from functools import reduce
from operator import add

import numpy as np
from numpy.random import Generator

from ab_assets.boundary.parcel import Cells, MetricTally, Parcel, Stratum, Tally
from ab_assets.boundary.policy import Floors
from ab_assets.boundary.release import release
from ab_assets.config.models import Config
from ab_assets.documents import Document
from ab_assets.metrics.covariates import Covariates, Traits
from ab_assets.metrics.experiment import Experiment, build_experiments
from ab_assets.metrics.metric import Labels, Metric
from ab_assets.metrics.summary import Summary
from ab_assets.stats.buckets import to_buckets
from ab_assets.stats.moments import Floats
from ab_assets.stats.ranks import UnitRows
from benchmarks.calibration.populations import Measures

Population = Callable[[Generator, int, float], Measures]

REGION_SHARES = {"eu": 0.5, "us": 0.3, "jp": 0.2}
FLOORS_AT_1 = Floors(1, 1, 1, guarded=True)
_PLATFORMS = ["android", "ios", "web"]
START, END = date(2026, 3, 1), date(2026, 3, 14)


def experiment_of(metrics: dict[str, Document], /, **experiment: object) -> Experiment:
    config = {
        "unit": "user",
        "regions": {name: {"data": name} for name in REGION_SHARES},
        "assignments": {"files": "assignments", "variant": "variant", "time": "at"},
        "sources": {"events": {"files": "events", "time": "at"}},
        "metrics": {name: {"source": "events", **spec} for name, spec in metrics.items()},
        "experiments": {"trial": {"start": str(START), "end": str(END), "variants": {"a": 1, "b": 1}, **experiment}},
    }
    return build_experiments(Config.model_validate(config))["trial"]


def summarise(metric: Metric, measures: Measures) -> Summary:
    """With `covariates`, the measures are followed by each unit's day of assignment and its platform's number."""
    if metric.spec.covariates:
        *own, days, platforms = measures
        outcomes, traits = len(metric.outcomes()), Traits(days, {"platform": Labels(platforms, _PLATFORMS)})
        return Covariates(metric, own[outcomes:], traits).summarise(metric, own[:outcomes], None, slice(0, len(days)))
    return metric.summarise([_rows(measure) if measure.ndim == 2 else measure for measure in measures], None)


def _rows(padded: Floats) -> UnitRows:
    ascending = np.sort(padded, axis=1)
    present = np.isfinite(ascending)
    return UnitRows(present.sum(axis=1), to_buckets(ascending[present]))


def merged_arm(metric: Metric, population: Population, random: Generator, units: int) -> Summary:
    sizes = (round(units * share) for share in REGION_SHARES.values())
    return reduce(add, (summarise(metric, population(random, size, 0)) for size in sizes))


def tally_of(experiment: Experiment, cells: dict[str, Cells]) -> Tally:
    units = tuple(arm.moments.count for arm in next(iter(cells.values()))[None])
    metrics = {experiment.metrics[name].fingerprint: MetricTally({0: own}) for name, own in cells.items()}
    return Tally(units, strata={0: Stratum.undated(units)}, metrics=metrics)


def parcels_of(
    experiment: Experiment, day: date, tallies: Sequence[Tally], floors: Floors | None = None
) -> list[Parcel]:
    """Under the default floors, unless others are given."""
    return [
        release(experiment, region, day, tally, floors) for region, tally in zip(REGION_SHARES, tallies, strict=True)
    ]
