"""Who has which day, who is late, and what is merged. It takes no lock and writes nothing."""

from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import date

from ab_assets.boundary.exchange import Exchange
from ab_assets.config.calendar import ONE_DAY, now
from ab_assets.documents import Document
from ab_assets.metrics.study import Study
from ab_assets.project import Project
from ab_assets.regional.regions import open_region
from ab_assets.scorecard.manifests import read_manifest
from ab_assets.scorecard.store import ScorecardStore


@dataclass(frozen=True)
class _Holding:
    through: str | None
    days: dict[str, Collection[date]]  # by experiment
    problems: list[str] = field(default_factory=list)


def status_of(project: Project) -> Document:
    shown = project.config.regions if project.merges else project.local_regions
    holdings = {name: _holding(project, name) for name in project.config.regions}
    return {
        "regions": {name: _region(project, name, holdings[name]) for name in shown},
        "experiments": {name: _experiment(project, study, holdings) for name, study in project.studies.items()},
    }


def merge_progress(project: Project) -> Document:
    """The experiments' part of the status, from the manifests alone: enough just after a run."""
    holdings = {name: _announced(project, name) for name in project.config.regions}
    return {name: _experiment(project, study, holdings) for name, study in project.studies.items()}


def _holding(project: Project, name: str) -> _Holding:
    """From its files where they are at hand, and otherwise from its manifest."""
    if name in project.local_regions and (region := open_region(project, name)).present:
        region.look()
        days = {experiment: outlook.tokens for experiment, outlook in region.outlooks.items()}
        through = region.complete_through
        return _Holding(str(through) if through else None, dict(days), region.problems)
    return _announced(project, name)


def _announced(project: Project, name: str) -> _Holding:
    manifest = read_manifest(Exchange(project.layout.exchange), name, 0)
    listed = {experiment: listing.parcels for experiment, listing in manifest.experiments.items()}
    return _Holding(manifest.complete_through, dict(listed), list(filter(None, [manifest.problem])))


def _next_day(study: Study, days: Collection[date]) -> date | None:
    day = max(days) + ONE_DAY if days else study.spec.start
    return day if study.covers(day) else None


def _region(project: Project, name: str, holding: _Holding) -> Document:
    due = project.config.regions[name].due
    overdue = [
        (day, study)
        for study in project.studies_in(name).values()
        if (day := _next_day(study, holding.days.get(study.name, ()))) and day <= study.calendar.last_due(due, now())
    ]
    day, study = min(overdue, key=lambda pair: pair[0], default=(None, None))
    hours = (now() - study.calendar.end_of(day)) / 3.6e9 - due.total_seconds() / 3600 if day and study else None
    return {
        "complete_through": holding.through,
        "late": bool(overdue),
        "missing_day": day and str(day),
        "hours_overdue": hours and round(hours, 1),
        "problems": holding.problems,
    }


def _experiment(project: Project, study: Study, holdings: dict[str, _Holding]) -> Document:
    if project.merges:
        merged = ScorecardStore(project.layout.global_store, study.name).days()
    else:
        merged = list(map(date.fromisoformat, Exchange(project.layout.exchange).receipts(study.name)))
    day = _next_day(study, merged)
    lacking = [region for region in study.regions if day and day not in holdings[region].days.get(study.name, ())]
    return {"merged_through": str(max(merged)) if merged else None, "waiting_for": lacking}
