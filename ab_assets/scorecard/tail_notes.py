"""The note on a percentile or cap that lies where a region has brought in its most extreme units."""

from collections.abc import Iterator, Sequence

from ab_assets.boundary.parcel import Parcel, Tally
from ab_assets.metrics.mean import Mean
from ab_assets.metrics.metric import Metric
from ab_assets.stats.estimates import Estimate


def tail_notes(metric: Metric, parcels: Sequence[Parcel], tally: Tally, arms: Sequence[Estimate]) -> Iterator[str]:
    """Nothing, unless a folded tail can have changed these estimates. `tally` is the parcels, merged."""
    owns = {parcel.region: parcel.tally.metrics.get(metric.fingerprint) for parcel in parcels if parcel.tally}
    tails = {region: own.folded for region, own in owns.items() if own and own.folded != (None, None)}
    if not tails:
        return
    if isinstance(metric, Mean):
        reached = {"The cap lies": [metric.cap_of(tally.metrics[metric.fingerprint].cells[None])]}
    else:
        reached = {
            "The percentile lies": [arm.value for arm in arms if arm.value is not None],
            "The percentile's interval ends": [end for arm in arms for end in arm.interval or ()],
        }
    for subject, values in reached.items():
        if regions := [region for region, own in tails.items() if any(map(own.hold, values))]:
            yield (
                f"{subject} in a folded tail: the most extreme units of {', '.join(regions)} count with less extreme "
                "values, so that none is singled out."
            )
            return
