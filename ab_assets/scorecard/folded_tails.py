"""What becomes of a percentile or cap that lies where a region has brought in its most extreme units."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ab_assets.boundary.parcel import MetricTally, Parcel, Segment, Tally
from ab_assets.metrics.mean import Mean
from ab_assets.metrics.metric import Metric
from ab_assets.scorecard.card import NO_TEST_IN_A_FOLD
from ab_assets.stats.buckets import to_buckets
from ab_assets.stats.estimates import Estimate, Sampling

_MEND = "It needs more units in each region, a less extreme percentile, or a lower `min_units`."
# Of the error of a percentile's rank. Without it, four units of a tiny region would void a test of millions.
_NEGLIGIBLE = 0.1


def without_folded_test(
    estimate: Estimate, metric: Metric, parcels: Sequence[Parcel], tally: Tally, segment: Segment | None, arm: int
) -> Estimate:
    """An arm's estimate, with only its value where folding can have moved the rows that its error is taken from."""
    if not (estimate.interval and estimate.sampling and metric.spec.at):
        return estimate
    moved = sum(
        _rows_at_limits(own, segment, arm, estimate.interval) for own in _folding_regions(metric, parcels).values()
    )
    rows, share = tally.metrics[metric.fingerprint].cells[segment][arm].ranks.counts[:, 0].sum(), metric.spec.at / 100
    if moved <= _NEGLIGIBLE * math.sqrt(rows * share * (1 - share)):
        return estimate
    untested = Sampling(estimate.sampling.centre, estimate.sampling.base)
    return replace(estimate, se=None, sampling=untested, interval=None, note=f"{NO_TEST_IN_A_FOLD} {_MEND}")


def _rows_at_limits(region: MetricTally, segment: Segment | None, arm: int, interval: tuple[float, float]) -> int:
    """The most rows that the region can have brought in from beyond the interval's ends, or from within it."""
    (low, high), (start, end) = region.folded, interval
    limits = [low] if low is not None and start <= low else []
    limits += [high] if high is not None and end >= high else []
    if not limits or segment not in region.cells:
        return 0
    ranks = region.cells[segment][arm].ranks
    return int(ranks.counts[np.isin(ranks.values, to_buckets(np.array(limits))), 0].sum())


def _folding_regions(metric: Metric, parcels: Sequence[Parcel]) -> dict[str, MetricTally]:
    owns = {parcel.region: parcel.tally.metrics.get(metric.fingerprint) for parcel in parcels if parcel.tally}
    return {region: own for region, own in owns.items() if own and own.folded != (None, None)}


def tail_notes(metric: Metric, parcels: Sequence[Parcel], tally: Tally, arms: Sequence[Estimate]) -> Iterator[str]:
    """Nothing, unless a folded tail can have changed these estimates. `tally` is the parcels, merged."""
    folding = _folding_regions(metric, parcels)
    if not folding:
        return
    if isinstance(metric, Mean):
        reached = {"The cap lies": [metric.cap_of(tally.metrics[metric.fingerprint].cells[None])]}
    else:
        reached = {
            "The percentile lies": [arm.value for arm in arms if arm.value is not None],
            "The percentile's interval ends": [end for arm in arms for end in arm.interval or ()],
        }
    for subject, values in reached.items():
        if regions := [region for region, own in folding.items() if any(map(own.folded.hold, values))]:
            yield (
                f"{subject} in a folded tail: the most extreme units of {', '.join(regions)} count with less extreme "
                "values, so that none is singled out."
            )
            return
