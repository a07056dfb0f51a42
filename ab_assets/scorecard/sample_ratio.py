"""The `sample_ratio` check: units against their planned splits, in all, in each region and on each day."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from ab_assets.boundary.parcel import Parcel, Tally
from ab_assets.boundary.split_checks import assigned_groups, entered_groups, split_holds, strictness
from ab_assets.metrics.experiment import Experiment
from ab_assets.scorecard.checks import SplitCheck
from ab_assets.scorecard.phase_drafts import draft_phases
from ab_assets.stats.sample_ratio import log_evidence, sample_ratio_holds, sample_ratio_p

_EVIDENCE_ALARM = 100  # an e-value ever passes this by chance at most once in 100


def sample_ratio_check(experiment: Experiment, parcels: Sequence[Parcel], tally: Tally) -> SplitCheck:
    tallies = {parcel.region: parcel.tally for parcel in parcels if parcel.tally}
    assigned, entered = assigned_groups(experiment, tally.strata), entered_groups(experiment, tally.strata)
    regions = [
        parcel.region
        for parcel in parcels
        if not parcel.sample_ratio_holds
        or (parcel.tally and not split_holds(experiment, parcel.tally.strata, len(parcels)))
    ]
    in_all = sample_ratio_holds(assigned, strictness(experiment))
    off = bool(regions) or not in_all or _evidence(experiment, tallies, tally) > math.log(_EVIDENCE_ALARM)
    draft = draft_phases(experiment, tallies) if off else None
    planned = {
        name: sum(sum(counts) * float(split[arm]) for counts, split in entered)
        for arm, name in enumerate(experiment.variants)
    }

    faults = []
    if draft:
        faults.append(
            "the split differs between days of entry. If it was changed on purpose, declare that, with the times and "
            f"weights from your own records. The units suggest `phases: {draft}`"
        )
    elif not any(tally.assigned) and len(tallies) == len(parcels):
        faults.append(f"no units are in {', '.join(experiment.planned_variants)}")
    elif not in_all:
        empty = [name for name, units in zip(experiment.variants, tally.assigned, strict=True) if not units]
        missed = ", ".join(name for name in empty if name in experiment.planned_variants)
        faults.append(f"no units are in {missed}" if missed else "units are not split as planned")
    elif not sample_ratio_holds(entered, strictness(experiment)):
        faults.append(
            "units are assigned as planned, but enter unequally, so the treatment affects the `trigger` "
            "(choose a row that comes before the arms differ)"
        )
    elif off and not regions:
        faults.append("units are not split as planned on some days or in some regions")
    if regions and (len(parcels) > 1 or not faults):
        faults.insert(0 if draft else 1, f"the split is off in region{'s' * (len(regions) > 1)} {', '.join(regions)}")
    figures = {"p": sample_ratio_p(entered), "p_assigned": sample_ratio_p(assigned)}
    return SplitCheck.of(faults, regions=regions, planned=planned, phases=draft, **figures)


def _evidence(experiment: Experiment, regions: Mapping[str, Tally], tally: Tally) -> float:
    """The log of the mean of three e-values: for a wrong split in all, in each region, and on each day."""
    by_day = [(counts, experiment.splits[key]) for key, own in tally.strata.items() for counts in own.assigned.values()]
    by_region = [group for own in regions.values() for group in assigned_groups(experiment, own.strata)]
    logs = [log_evidence(groups) for groups in (assigned_groups(experiment, tally.strata), by_region, by_day)]
    return float(np.logaddexp.reduce(logs)) - math.log(len(logs))
