"""The results of a scorecard: each metric, for each treatment against the control, whole and by segment."""

from collections.abc import Sequence
from dataclasses import replace

from ab_assets.boundary.parcel import Parcel, Tally
from ab_assets.documents import Document
from ab_assets.metrics.experiment import Experiment
from ab_assets.scorecard.pairs import pairs_of
from ab_assets.stats.comparison import compare
from ab_assets.stats.estimates import Estimate
from ab_assets.stats.sequential import sequential_p, sequential_reach


def results_of(
    experiment: Experiment, parcels: Sequence[Parcel], tally: Tally, *, segments: bool = True
) -> list[Document]:
    results: list[Document] = []
    for metric, variant, segment, control, treatment, notes in pairs_of(experiment, parcels, tally, segments=segments):
        comparison = compare(control, treatment)
        comparison = replace(comparison, note=" ".join(filter(None, [comparison.note, *notes])) or None)
        results.append(
            {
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
        )
    return results


def _arm(estimate: Estimate) -> Document:
    figures = {"units": estimate.units, "value": estimate.value, "sd": estimate.sd, "se": estimate.se}
    return figures | dict(zip(("low", "high"), estimate.interval, strict=True)) if estimate.interval else figures


def _always_valid(diff: float | None, se: float | None, units: int, planned_units: int) -> Document:
    if diff is None or se is None:
        return dict.fromkeys(("p_sequential", "low_sequential", "high_sequential"))
    reach = sequential_reach(units, planned_units) * se
    p = sequential_p(diff / se, units, planned_units)
    return {"p_sequential": p, "low_sequential": diff - reach, "high_sequential": diff + reach}
