"""Who has which day, who is late, and what is merged. It takes no lock and writes nothing."""

from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import date

from ab_assets.boundary.exchange import Exchange
from ab_assets.config.calendar import ONE_DAY, now
from ab_assets.documents import Document
from ab_assets.host import Host
from ab_assets.metrics.experiment import Experiment
from ab_assets.regional.regions import open_region
from ab_assets.scorecard.manifests import read_manifest
from ab_assets.scorecard.store import ScorecardStore


@dataclass(frozen=True)
class _Holding:
    through: str | None
    days: dict[str, Collection[date]]  # by experiment
    problems: list[str] = field(default_factory=list)


def status_of(host: Host) -> Document:
    shown = host.config.regions if host.merges else host.local_regions
    holdings = {name: _holding(host, name) for name in host.config.regions}
    return {
        "regions": {name: _region(host, name, holdings[name]) for name in shown},
        "experiments": {name: _experiment(host, experiment, holdings) for name, experiment in host.experiments.items()},
    }


def merge_progress(host: Host) -> Document:
    """The experiments' part of the status, from the manifests alone: enough just after a run."""
    holdings = {name: _announced(host, name) for name in host.config.regions}
    return {name: _experiment(host, experiment, holdings) for name, experiment in host.experiments.items()}


def _holding(host: Host, name: str) -> _Holding:
    """From its files where they are at hand, and otherwise from its manifest."""
    if name in host.local_regions and (region := open_region(host, name)).present:
        region.look()
        days = {experiment: state.versions for experiment, state in region.states.items()}
        through = region.complete_through
        return _Holding(str(through) if through else None, dict(days), region.problems)
    return _announced(host, name)


def _announced(host: Host, name: str) -> _Holding:
    manifest = read_manifest(Exchange(host.layout.exchange), name, 0)
    listed = {experiment: listing.parcels for experiment, listing in manifest.experiments.items()}
    return _Holding(manifest.complete_through, dict(listed), list(filter(None, [manifest.problem])))


def _next_day(experiment: Experiment, days: Collection[date]) -> date | None:
    day = max(days) + ONE_DAY if days else experiment.spec.start
    return day if experiment.covers(day) else None


def _region(host: Host, name: str, holding: _Holding) -> Document:
    due = host.config.regions[name].due
    overdue = [
        (day, experiment)
        for experiment in host.experiments_in(name).values()
        if (day := _next_day(experiment, holding.days.get(experiment.name, ())))
        and day <= experiment.calendar.last_due(due, now())
    ]
    day, experiment = min(overdue, key=lambda pair: pair[0], default=(None, None))
    hours = (
        (now() - experiment.calendar.end_of(day)) / 3.6e9 - due.total_seconds() / 3600 if day and experiment else None
    )
    return {
        "complete_through": holding.through,
        "late": bool(overdue),
        "missing_day": day and str(day),
        "hours_overdue": hours and round(hours, 1),
        "problems": holding.problems,
    }


def _experiment(host: Host, experiment: Experiment, holdings: dict[str, _Holding]) -> Document:
    if host.merges:
        merged = ScorecardStore(host.layout.global_store, experiment.name).days()
    else:
        merged = list(map(date.fromisoformat, Exchange(host.layout.exchange).receipts(experiment.name)))
    day = _next_day(experiment, merged)
    lacking = [
        region for region in experiment.regions if day and day not in holdings[region].days.get(experiment.name, ())
    ]
    return {"merged_through": str(max(merged)) if merged else None, "waiting_for": lacking}
