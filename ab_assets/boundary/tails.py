"""The rules for distributions: none links two of a unit's values, and none shows the most extreme units."""

from dataclasses import replace

import numpy as np

from ab_assets.boundary.parcel import Cells, MetricTally, Tails
from ab_assets.metrics.summary import Summary
from ab_assets.stats.batches import without_outliers
from ab_assets.stats.buckets import to_values
from ab_assets.stats.rank_runs import folded, in_runs, tail_limits


def with_safe_distributions(metric: MetricTally, least: int) -> MetricTally | None:
    """None where too few units have a value for the two tails to be told apart.

    All arms, strata and segments share their limits. Folded alone, a small arm would be cut harder and fake an effect.
    """
    arms = [arm for own in metric.whole.values() for arm in own]
    if least > 1 and any(arm.unit_batches for arm in arms):
        return _with_safe_unit_batches(metric, least)
    filled = [arm.ranks for arm in arms if arm.distribution and len(arm.ranks.values)]
    if not filled:
        return metric
    low, high = tail_limits(filled, least)
    if low > high:
        return None

    def safe(arm: Summary) -> Summary:
        return replace(arm, distribution=in_runs(folded(arm.ranks, low, high), least))

    strata = {
        key: {segment: list(map(safe, own)) for segment, own in cells.items()} for key, cells in metric.strata.items()
    }
    low_value, high_value = to_values(np.array([low, high])).tolist()
    tails = Tails(
        low_value if any(ranks.values[0] < low for ranks in filled) else None,
        high_value if any(ranks.values[-1] > high for ranks in filled) else None,
    )
    return replace(metric, strata=strata, folded=tails)


def _with_safe_unit_batches(metric: MetricTally, least: int) -> MetricTally:
    counts = [arm.unit_batches for own in metric.whole.values() for arm in own]
    # An arm whose values are not counts has none, and then no arm's are of any use.
    safe = iter(without_outliers(list(filter(None, counts)), least) if all(counts) else [None] * len(counts))
    strata: dict[int, Cells] = {
        key: cells | {None: [replace(arm, unit_batches=next(safe)) for arm in cells[None]]}
        for key, cells in metric.strata.items()
    }
    return replace(metric, strata=strata)
