"""The results of a scorecard: each metric, for each treatment against the control, whole and by segment."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ab_assets.boundary.parcel import Parcel, Segment, Tally
from ab_assets.boundary.release import OTHER
from ab_assets.documents import Document
from ab_assets.metrics.experiment import Experiment
from ab_assets.metrics.metric import Metric
from ab_assets.stats.averages import NO_UNITS
from ab_assets.stats.estimates import Estimate, compare
from ab_assets.stats.sequential import sequential_p, sequential_reach


def results_of(
    experiment: Experiment, parcels: Sequence[Parcel], tally: Tally, *, segments: bool = True
) -> list[Document]:
    whole = [
        result
        for metric in experiment.metrics.values()
        for result in _results(experiment, metric, parcels, tally, None)
    ]
    if not segments or not all(parcel.segmented for parcel in parcels if parcel.tally):
        return whole
    return whole + [
        result
        for metric in experiment.metrics.values()
        for segment in _segments(experiment, metric, parcels, tally)
        for result in _results(experiment, metric, parcels, tally, segment)
    ]


def _omitting(parcels: Sequence[Parcel], metric: Metric, reason: str) -> str:
    return ", ".join(parcel.region for parcel in parcels if parcel.omitted.get(metric.fingerprint) == reason)


def _segments(experiment: Experiment, metric: Metric, parcels: Sequence[Parcel], tally: Tally) -> list[Segment]:
    if metric.fingerprint not in tally.metrics or _omitting(parcels, metric, "unsupplied"):
        return []
    listed = filter(None, tally.metrics[metric.fingerprint].cells)
    return sorted(listed, key=lambda s: (experiment.segments.index(s[0]), s[1] == OTHER, s[1] is None, s[1] or ""))


def _results(
    experiment: Experiment, metric: Metric, parcels: Sequence[Parcel], tally: Tally, segment: Segment | None
) -> Iterator[Document]:
    notes = list(_notes(experiment, metric, parcels, segment))
    if unsupplied := _omitting(parcels, metric, "unsupplied"):
        lacking = f"No global result, since the summaries of {unsupplied} do not supply this metric."
        estimates = [Estimate(units, note=lacking) for units in tally.units]
    elif metric.fingerprint in tally.metrics:
        cells = tally.metrics[metric.fingerprint].cells
        estimates = metric.estimate(cells[segment], cells[None])
    else:
        estimates = [Estimate(0, note=NO_UNITS)] * len(experiment.variants)
    control = estimates[0]
    for variant, treatment in zip(experiment.variants[1:], estimates[1:], strict=True):
        comparison = compare(control, treatment)
        comparison = replace(comparison, note=" ".join(filter(None, [comparison.note, *notes])) or None)
        yield {
            "metric": metric.name,
            "variant": variant,
            "segment": segment and {segment[0]: segment[1]},
            "kind": metric.spec.kind,
            "role": experiment.role(metric.name),
            "better": metric.spec.better,
            "control": _arm(control),
            "treatment": _arm(treatment),
            **vars(comparison),
            **_always_valid(
                comparison.diff, comparison.se, control.units + treatment.units, experiment.spec.planned_units
            ),
            "posterior": None,
        }


def _arm(estimate: Estimate) -> Document:
    figures = {"units": estimate.units, "value": estimate.value, "sd": estimate.sd, "se": estimate.se}
    return figures | dict(zip(("low", "high"), estimate.interval, strict=True)) if estimate.interval else figures


def _always_valid(diff: float | None, se: float | None, units: int, planned_units: int) -> Document:
    if diff is None or se is None:
        return dict.fromkeys(("p_sequential", "low_sequential", "high_sequential"))
    reach = sequential_reach(units, planned_units) * se
    p = sequential_p(diff / se, units, planned_units)
    return {"p_sequential": p, "low_sequential": diff - reach, "high_sequential": diff + reach}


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
