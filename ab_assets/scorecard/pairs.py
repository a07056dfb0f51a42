"""From merged tallies to the estimates to compare: each treatment beside the control, whole and by segment."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from ab_assets.boundary.groups import OTHER
from ab_assets.boundary.parcel import MetricTally, Parcel, Segment, Tally
from ab_assets.metrics.experiment import Experiment
from ab_assets.metrics.metric import Metric
from ab_assets.metrics.summary import Summary
from ab_assets.scorecard.folded_tails import tail_notes, without_folded_test
from ab_assets.stats.averages import NO_UNITS
from ab_assets.stats.estimates import Estimate
from ab_assets.stats.strata import Part, pair_weights

_NEVER_TOGETHER = "No phase has units in both arms, so they cannot be compared."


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
        if any(
            experiment.config.regions[p.region].holds_rows
            for p in parcels
            if p.omitted.get(metric.fingerprint) == "unsupplied"
        ):
            lacking = f"No result, since {unsupplied} cannot supply this metric. `ab-assets status` names the fault."
        estimates = _against_control([Estimate(units, note=lacking) for units in tally.units])
    elif metric.fingerprint in tally.metrics:
        estimates = _estimates(experiment, metric, tally.metrics[metric.fingerprint], segment)
    else:
        estimates = _against_control([Estimate(0, note=NO_UNITS)] * len(experiment.variants))
    for place, (variant, both) in enumerate(zip(experiment.variants[1:], estimates, strict=True), 1):
        control, treatment = (
            without_folded_test(estimate, metric, parcels, tally, segment, arm)
            for estimate, arm in zip(both, (0, place), strict=True)
        )
        yield Pair(metric, variant, segment, control, treatment, [*notes, *tail_notes(metric, parcels, tally, both)])


def _against_control(arms: Sequence[Estimate]) -> list[Sequence[Estimate]]:
    return [(arms[0], treatment) for treatment in arms[1:]]


def _estimates(
    experiment: Experiment, metric: Metric, tally: MetricTally, segment: Segment | None
) -> list[Sequence[Estimate]]:
    """For each treatment, the control's estimate and its own. With several strata, both depend on the pair."""
    arms, whole = tally.cells[segment], tally.cells[None]
    strata = {key: cells[segment] for key, cells in tally.strata.items() if segment in cells}
    if sum(any(arm.moments.count for arm in own) for own in strata.values()) <= 1:
        return _against_control(metric.estimate(arms, whole))
    estimates: list[Sequence[Estimate]] = []
    for treatment in range(1, len(arms)):
        compared: tuple[list[Part[Summary]], ...] = [], []
        for key, own in strata.items():
            split = experiment.splits[key]
            if all(split[arm] and own[arm].moments.count for arm in (0, treatment)):
                for parts, arm, weight in zip(compared, (0, treatment), pair_weights(split, treatment), strict=True):
                    parts.append(Part(weight, own[arm].moments.count, own[arm]))
        if compared[0]:
            estimates.append(metric.estimate_strata(compared, arms, whole))
        else:
            plain = metric.estimate(arms, whole)
            estimates.append([replace(plain[arm], sampling=None, note=_NEVER_TOGETHER) for arm in (0, treatment)])
    return estimates


def _notes(experiment: Experiment, metric: Metric, parcels: Sequence[Parcel], segment: Segment | None) -> Iterator[str]:
    if withheld := _omitting(parcels, metric, "withheld"):
        yield f"Without {withheld}, where too few units have a closed window or a value."
    present = [(p, own) for p in parcels if p.tally and (own := p.tally.metrics.get(metric.fingerprint))]
    if partial := [parcel.region for parcel, own in present if own.partial]:
        yield f"Without a phase in {', '.join(partial)}, where too few units have a closed window or a value."
    if segment:
        pooled = [
            parcel.region
            for parcel, own in present
            if any(segment not in cells and (segment[0], OTHER) in cells for cells in own.strata.values())
        ]
        if pooled:
            some = "Some" if len(experiment.splits) > 1 else "Any"
            yield f"{some} units of this segment in {', '.join(pooled)} are under {OTHER}."
    elif experiment.segments and (plain := [parcel.region for parcel, _ in present if not parcel.segmented]):
        yield f"No segments, since {', '.join(plain)} supplies none."
