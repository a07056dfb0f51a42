"""From merged tallies to the estimates to compare: each treatment beside the control, whole and by segment."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ab_assets.boundary.parcel import Parcel, Segment, Tally
from ab_assets.boundary.release import OTHER
from ab_assets.metrics.experiment import Experiment
from ab_assets.metrics.metric import Metric
from ab_assets.stats.averages import NO_UNITS
from ab_assets.stats.estimates import Estimate


class Pair(NamedTuple):
    """One metric's estimates in the control and in one treatment."""

    metric: Metric
    variant: str
    segment: Segment | None
    control: Estimate
    treatment: Estimate
    notes: Sequence[str]


def merged(experiment: Experiment, parcels: Sequence[Parcel]) -> Tally:
    return sum((parcel.tally for parcel in parcels if parcel.tally), Tally((0,) * len(experiment.variants)))


def pairs_of(experiment: Experiment, parcels: Sequence[Parcel], tally: Tally, *, segments: bool = True) -> list[Pair]:
    """Those of all units come first, in the same order for any parcels. `tally` is the parcels, merged."""
    metrics = experiment.metrics.values()
    whole = [pair for metric in metrics for pair in _pairs(experiment, metric, parcels, tally, None)]
    if not segments or not all(parcel.segmented for parcel in parcels if parcel.tally):
        return whole
    return whole + [
        pair
        for metric in metrics
        for segment in _segments(experiment, metric, parcels, tally)
        for pair in _pairs(experiment, metric, parcels, tally, segment)
    ]


def _omitting(parcels: Sequence[Parcel], metric: Metric, reason: str) -> str:
    return ", ".join(parcel.region for parcel in parcels if parcel.omitted.get(metric.fingerprint) == reason)


def _segments(experiment: Experiment, metric: Metric, parcels: Sequence[Parcel], tally: Tally) -> list[Segment]:
    if metric.fingerprint not in tally.metrics or _omitting(parcels, metric, "unsupplied"):
        return []
    listed = filter(None, tally.metrics[metric.fingerprint].cells)
    return sorted(listed, key=lambda s: (experiment.segments.index(s[0]), s[1] == OTHER, s[1] is None, s[1] or ""))


def _pairs(
    experiment: Experiment, metric: Metric, parcels: Sequence[Parcel], tally: Tally, segment: Segment | None
) -> Iterator[Pair]:
    notes = list(_notes(experiment, metric, parcels, segment))
    if unsupplied := _omitting(parcels, metric, "unsupplied"):
        lacking = f"No global result, since the summaries of {unsupplied} do not supply this metric."
        estimates = [Estimate(units, note=lacking) for units in tally.units]
    elif metric.fingerprint in tally.metrics:
        cells = tally.metrics[metric.fingerprint].cells
        estimates = metric.estimate(cells[segment], cells[None])
    else:
        estimates = [Estimate(0, note=NO_UNITS)] * len(experiment.variants)
    for variant, treatment in zip(experiment.variants[1:], estimates[1:], strict=True):
        yield Pair(metric, variant, segment, estimates[0], treatment, notes)


def _notes(experiment: Experiment, metric: Metric, parcels: Sequence[Parcel], segment: Segment | None) -> Iterator[str]:
    if withheld := _omitting(parcels, metric, "withheld"):
        yield f"Without {withheld}, where too few units have finished the window."
    present = [
        (p, p.tally, p.tally.metrics[metric.fingerprint])
        for p in parcels
        if p.tally and metric.fingerprint in p.tally.metrics
    ]
    if segment:
        pooled = [p.region for p, _, own in present if segment not in own.cells and (segment[0], OTHER) in own.cells]
        if pooled:
            yield f"Any units of this segment in {', '.join(pooled)} are under {OTHER}."
        return
    if experiment.segments and (plain := [parcel.region for parcel, _, _ in present if not parcel.segmented]):
        yield f"No segments, since {', '.join(plain)} supplies none."
    for measure in metric.outcomes():
        # The commonest silent fault: ids that are spelled differently in two tables.
        unmatched = [
            parcel.region
            for parcel, tally, own in present
            if not measure.where and not metric.closes_after and any(tally.units)
            if tally.tables.get(measure.table, (0,))[0] and own.values.get(measure.fingerprint) == (0, 0)
        ]
        if unmatched:
            yield f"No row of `{measure.table}` in {', '.join(unmatched)} belongs to a unit here. Do the ids match?"
            return
