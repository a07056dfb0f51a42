"""The experiments and variants that `ab.yaml` declares, against those that the assignments hold."""

from collections.abc import Iterable

from ab_assets.config.calendar import now
from ab_assets.config.values import fold
from ab_assets.errors import did_you_mean
from ab_assets.metrics.experiment import Experiment
from ab_assets.onboarding.census import Census, Group
from ab_assets.onboarding.findings import Findings
from ab_assets.regional.tally.enrolment import arm_of
from ab_assets.scorecard.health import TOLERATED_SHARE

_MOST_NAMED = 10


def has_begun(experiment: Experiment) -> bool:
    """Until its first day is over, an experiment may well have no rows."""
    return experiment.calendar.end_of(experiment.spec.start) <= now()


def check_rosters(findings: Findings, censuses: dict[str, Census]) -> None:
    for experiment in findings.host.experiments.values():
        found = {
            region: groups
            for region in experiment.regions
            if region in censuses and (groups := _groups(findings, experiment, region, censuses[region]))
        }
        for region, groups in found.items():
            _check_undeclared(findings, experiment, region, groups)
        _check_declared(findings, experiment, found)


def _groups(findings: Findings, experiment: Experiment, region: str, census: Census) -> list[Group]:
    """The experiment's, where it has any since its start."""
    key, report = ("experiments", experiment.name), findings.problem if has_begun(experiment) else findings.note
    groups = list(census.get(None, census.get(fold(experiment.name), {})).values())
    start = experiment.calendar.start_of(experiment.spec.start)
    current = [group for group in groups if max(group.times, default=start) >= start]
    if not groups:
        named = [name for name, own in census.items() if name and _nameable(experiment, own.values())]
        others = sorted(set(named) - set(map(fold, findings.host.experiments)))
        hint = (
            did_you_mean(experiment.name, others)
            or _listed(" The data has", others)
            or " Check its name and `regions`."
        )
        report(key, f"no assignment in `{region}` belongs to this experiment.{hint}")
    elif not current:
        report((*key, "start"), f"every assignment in `{region}` is dated before this day. Check it and `time_format`.")
    elif not any(group.units for group in current):
        findings.problem(("unit",), f"this column is empty in every assignment of `{region}`. Name the id column.")
        return []
    elif experiment.spec.end and min(min(g.times, default=start) for g in current) >= experiment.calendar.end_of(
        experiment.spec.end
    ):
        report((*key, "end"), f"every assignment in `{region}` is dated after this day. Check it and `time_format`.")
    return current


def _check_undeclared(findings: Findings, experiment: Experiment, region: str, groups: list[Group]) -> None:
    undeclared = [group for group in groups if arm_of(group.name, experiment.variants) < 0]
    if not undeclared:
        return
    rows = sum(group.rows for group in undeclared)
    declared_units = sum(group.units for group in groups) - sum(group.units for group in undeclared)
    report = findings.problem if rows > TOLERATED_SHARE * declared_units else findings.note
    report(
        ("experiments", experiment.name, "variants"),
        f"in `{region}`, some assignments have a variant that is empty or not declared here."
        f"{_listed(' Among them', _undeclared_names(experiment, groups))} "
        "Declare them, leave them out with `where` on `assignments`, or name another column in its `variant`.",
    )


def _check_declared(findings: Findings, experiment: Experiment, found: dict[str, list[Group]]) -> None:
    for arm, (variant, weight) in enumerate(experiment.spec.variants.items()):
        lacking = [
            name for name in found if arm not in {arm_of(group.name, experiment.variants) for group in found[name]}
        ]
        if weight and lacking:
            hint = did_you_mean(variant, _undeclared_names(experiment, found[lacking[0]]))
            report = (
                findings.problem if has_begun(experiment) and (hint or len(lacking) == len(found)) else findings.note
            )
            report(
                ("experiments", experiment.name, "variants", variant),
                f"no unit in {', '.join(f'`{name}`' for name in lacking)} has this variant, "
                f"so the sample ratio check will fail.{hint or ' Check its name and its weight.'}",
            )


def _undeclared_names(experiment: Experiment, groups: list[Group]) -> list[str]:
    named = (group.name for group in groups if group.name and _nameable(experiment, [group]))
    return sorted(name for name in named if arm_of(name, experiment.variants) < 0)


def _nameable(experiment: Experiment, groups: Iterable[Group]) -> bool:
    """A value that few units have could be an id, or tell of one person."""
    return any(group.units >= experiment.config.min_units for group in groups)


def _listed(opening: str, names: list[str]) -> str:
    return f"{opening}: {', '.join(f'`{name}`' for name in names[:_MOST_NAMED])}." if names else ""
