"""The health checks. Each failed one says in `message` what is wrong, and where."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass

from ab_assets.boundary.parcel import Matches, Parcel, Tally
from ab_assets.documents import Document
from ab_assets.metrics.experiment import Experiment
from ab_assets.metrics.summary import Totals
from ab_assets.scorecard.checks import CountCheck, MatchCheck, MixedCheck, RegionsCheck, SplitCheck
from ab_assets.scorecard.sample_ratio import sample_ratio_check

CHECKS = {
    "sample_ratio": "Units are split as planned: in all, in each region and on each day.",
    "mixed_units": "At most 1% of units were seen in two variants.",
    "unknown_variants": "Rows of undeclared variants come to at most 1% of units.",
    "missing_values": "No measure is NULL in every row of a region.",
    "missing_ids": "At most 10% of a table's rows lack an id.",
    "unmatched": "Each source's ids match assignments, and each required lookup finds its rows.",
    "withheld": "No region is left out for its size.",
}
TOLERATED_SHARE = 0.01
_TOLERATED_WITHOUT_ID = 0.1
_FEWEST_FOREIGN_IDS = 50

Regions = Mapping[str, Tally]


@dataclass(frozen=True)
class Health:
    sample_ratio: SplitCheck
    mixed_units: MixedCheck
    unknown_variants: CountCheck
    missing_values: CountCheck
    missing_ids: CountCheck
    unmatched: MatchCheck
    withheld: RegionsCheck


def health_of(experiment: Experiment, parcels: Sequence[Parcel], tally: Tally) -> dict[str, Document]:
    """Each check by name, as a scorecard stores it. `tally` is the parcels, merged."""
    regions = {parcel.region: parcel.tally for parcel in parcels if parcel.tally}
    unknown = _over_tolerance(tally.unknown_variants, tally, "assignment rows have an undeclared variant")
    health = Health(
        sample_ratio=sample_ratio_check(experiment, parcels, tally),
        mixed_units=_mixed_units(experiment, tally),
        unknown_variants=CountCheck.of(unknown, count=tally.unknown_variants),
        missing_values=_missing_values(experiment, regions),
        missing_ids=_missing_ids(regions),
        unmatched=_unmatched(experiment, regions, tally),
        withheld=_withheld(experiment, parcels),
    )
    return asdict(health)


def _over_tolerance(count: int, tally: Tally, what: str) -> list[str]:
    return [f"{count:,} {what}"] if count > TOLERATED_SHARE * sum(tally.assigned) else []


def _mixed_units(experiment: Experiment, tally: Tally) -> MixedCheck:
    """Those that are left out are mostly heavy users, and a small arm loses a larger share of its own."""
    faults = _over_tolerance(tally.mixed_units, tally, "units were seen in two variants")
    smallest = min(filter(None, tally.assigned), default=0)
    if not faults and tally.left_out > TOLERATED_SHARE * smallest:
        untimed = experiment.config.assignments and not experiment.config.assignments.time
        mend = " (with a `time` column on `assignments`, they would count in their first)" if untimed else ""
        faults.append(f"{tally.left_out:,} units in two variants are left out, over 1% of the smallest arm{mend}")
    return MixedCheck.of(faults, count=tally.mixed_units, left_out=tally.left_out)


def _missing_values(experiment: Experiment, regions: Regions) -> CountCheck:
    count, faults = 0, []
    for region, tally in regions.items():
        measures: Totals[str] = {}  # metrics may share one, whose NULLs count once
        for key, metric in tally.metrics.items():
            measures |= metric.values
            if any(nulls and nulls == rows for rows, nulls in metric.values.values()):
                faults.append(f"the measure of {experiment.summarised[key].name} is NULL in every row in {region}")
        count += sum(nulls for _, nulls in measures.values())
    return CountCheck.of(faults, count=count)


def _missing_ids(regions: Regions) -> CountCheck:
    count, faults = 0, []
    for region, tally in regions.items():
        for table, (rows, missing) in tally.tables.items():
            count += missing
            if 0 < rows == missing:
                faults.append(f"no row of {table} has an id in {region}")
            elif missing > _TOLERATED_WITHOUT_ID * rows:
                faults.append(
                    f"{missing / rows:.1%} of the rows of {table} lack an id in {region} "
                    "(if they belong to no unit, drop them with the table's `where`)"
                )
    return CountCheck.of(faults, count=count)


def _unmatched(experiment: Experiment, regions: Regions, tally: Tally) -> MatchCheck:
    faults = [
        f"none of the {matches.foreign_ids:,} ids in {source} has an assignment in {region} "
        "(check that both tables hold the same kind of id, written alike)"
        for region, own in regions.items()
        for source, matches in own.matches.items()
        if matches.foreign_ids and matches.foreign_ids >= _FEWEST_FOREIGN_IDS
    ]
    for region, own in regions.items():
        for name, (rows, unmatched) in own.lookups.items():
            table, _, lookup = name.partition(".")
            if lookup in experiment.required_lookups and unmatched > TOLERATED_SHARE * rows:
                faults.append(
                    f"{unmatched / rows:.1%} of the rows of {table} find no match in {lookup} in {region} "
                    "(add its missing rows, or give it `required: false`)"
                )
    return MatchCheck.of(
        faults,
        match_rates={source: _match_rate(own) for source, own in tally.matches.items()},
        lookup_rates={
            name: 1 - unmatched / rows if rows else None for name, (rows, unmatched) in tally.lookups.items()
        },
    )


def _match_rate(matches: Matches) -> float | None:
    rows = sum(rows for rows, _ in matches.days.values())
    return sum(matched for _, matched in matches.days.values()) / rows if rows else None


def _withheld(experiment: Experiment, parcels: Sequence[Parcel]) -> RegionsCheck:
    regions = [parcel.region for parcel in parcels if not parcel.tally or "withheld" in parcel.omitted.values()]
    too_small = f"an arm has fewer than {experiment.config.min_units} units (`min_units`)"
    return RegionsCheck.of([f"{', '.join(regions)} left out, where {too_small}"] if regions else [], regions=regions)
