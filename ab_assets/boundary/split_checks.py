"""The sample ratio test on strata: a region runs it on those that stay, and the merge on those that leave."""

from collections.abc import Mapping

from ab_assets.boundary.parcel import Stratum
from ab_assets.metrics.experiment import Experiment
from ab_assets.stats.sample_ratio import Planned, sample_ratio_holds


def assigned_groups(experiment: Experiment, strata: Mapping[int, Stratum]) -> list[Planned]:
    return [(own.all_assigned, experiment.splits[key]) for key, own in strata.items()]


def entered_groups(experiment: Experiment, strata: Mapping[int, Stratum]) -> list[Planned]:
    return [(own.entered, experiment.splits[key]) for key, own in strata.items()]


def strictness(experiment: Experiment) -> int:
    """What divides a test's level. A trigger doubles the tests, and thirds keep their false alarms well under 2%."""
    return 3 if experiment.trigger else 1


def split_holds(experiment: Experiment, strata: Mapping[int, Stratum], tests: int) -> bool:
    groups = (assigned_groups(experiment, strata), entered_groups(experiment, strata))
    return all(sample_ratio_holds(own, tests * strictness(experiment)) for own in groups)
