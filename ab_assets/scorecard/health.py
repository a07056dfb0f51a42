"""The health checks. Each failed one says in `message` what is wrong, and where."""

from collections.abc import Sequence

from ab_assets.boundary.parcel import Parcel, Tally
from ab_assets.documents import Document
from ab_assets.metrics.experiment import Experiment
from ab_assets.metrics.summary import Totals
from ab_assets.stats.chi_square import sample_ratio_holds, sample_ratio_p

CHECKS = {
    "sample_ratio": "Units are split as planned, in all and in each region.",
    "mixed_units": "At most 1% of units were seen in two variants.",
    "unknown_variants": "Rows of undeclared variants come to at most 1% of units.",
    "missing_values": "No measure is NULL in every row of a region.",
    "missing_ids": "No table lacks an id in every row of a region.",
    "withheld": "No region is left out for its size.",
}
TOLERATED_SHARE = 0.01


def health_of(experiment: Experiment, parcels: Sequence[Parcel], tally: Tally) -> dict[str, Document]:
    tallies = {parcel.region: parcel.tally for parcel in parcels if parcel.tally}
    withheld = [parcel.region for parcel in parcels if not parcel.tally or "withheld" in parcel.omitted.values()]
    too_small = f"an arm has fewer than {experiment.config.min_units} units (`min_units`)"
    return {
        "sample_ratio": _sample_ratio(experiment, parcels, tally),
        "mixed_units": _rare(tally.mixed_units, tally, "units were seen in two variants"),
        "unknown_variants": _rare(tally.unknown_variants, tally, "assignment rows have an undeclared variant"),
        "missing_values": _missing_values(experiment, tallies),
        "missing_ids": _missing_ids(tallies),
        "withheld": _check(withheld and [f"{', '.join(withheld)} left out, where {too_small}"], regions=withheld),
    }


def _check(faults: Sequence[str], **figures: object) -> Document:
    return {"ok": not faults, **figures, "message": "; ".join(faults) or None}


def _sample_ratio(experiment: Experiment, parcels: Sequence[Parcel], tally: Tally) -> Document:
    def holds(parcel: Parcel) -> bool:
        if parcel.tally is None:
            return parcel.sample_ratio_holds
        return sample_ratio_holds(parcel.tally.units, experiment.weights, tests=len(parcels))

    regions = [parcel.region for parcel in parcels if not holds(parcel)]
    empty = [
        name
        for name, units in zip(experiment.variants, tally.units, strict=True)
        if experiment.spec.variants[name] and not units
    ]
    faults = []
    if empty and (any(tally.units) or all(parcel.tally for parcel in parcels)):
        faults.append(f"no units are in {', '.join(empty)}")
    elif not sample_ratio_holds(tally.units, experiment.weights):
        faults.append("units are not split as planned")
    if regions and (len(parcels) > 1 or not faults):
        faults.append(f"the split is off in region{'s' * (len(regions) > 1)} {', '.join(regions)}")
    return _check(faults, p=sample_ratio_p(tally.units, experiment.weights), regions=regions)


def _rare(count: int, tally: Tally, what: str) -> Document:
    return _check([f"{count:,} {what}"] if count > TOLERATED_SHARE * sum(tally.units) else [], count=count)


def _missing_values(experiment: Experiment, tallies: dict[str, Tally]) -> Document:
    count, faults = 0, []
    for region, tally in tallies.items():
        measures: Totals[str] = {}  # metrics may share one, whose NULLs count once
        for key, metric in tally.metrics.items():
            measures |= metric.values
            if any(nulls and nulls == rows for rows, nulls in metric.values.values()):
                faults.append(f"the measure of {experiment.summarised[key].name} is NULL in every row in {region}")
        count += sum(nulls for _, nulls in measures.values())
    return _check(faults, count=count)


def _missing_ids(tallies: dict[str, Tally]) -> Document:
    tables = [
        (region, name, rows, missing)
        for region, tally in tallies.items()
        for name, (rows, missing) in tally.tables.items()
    ]
    faults = [
        f"no row of {name} has an id in {region}" for region, name, rows, missing in tables if 0 < rows == missing
    ]
    return _check(faults, count=sum(missing for *_, missing in tables))
