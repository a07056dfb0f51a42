"""The planner: which assets are due, for which days."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import date

from ab_assets.config.calendar import days_from, unbroken_runs
from ab_assets.config.models import GLOBAL
from ab_assets.fingerprints import fingerprint
from ab_assets.pipeline.arrivals import arrival_of, unreported
from ab_assets.pipeline.regional_scorecards import unscored
from ab_assets.regional.data_region import DataRegion
from ab_assets.regional.region import Region
from ab_assets.scorecard.merge import Merge

AssetPath = tuple[str, ...]


@dataclass(frozen=True)
class Step:
    assets: tuple[AssetPath, ...]
    first: date
    last: date
    fingerprint: str  # the same for as long as the same work is due for the same reason


@dataclass(frozen=True)
class Bounds:
    """A backfill keeps to some days, and perhaps to one experiment."""

    first: date = date.min
    last: date = date.max
    experiment: str | None = None

    def days(self, days: Iterable[date]) -> set[date]:
        return {day for day in days if self.first <= day <= self.last}

    def experiments(self, names: Iterable[str]) -> list[str]:
        return [name for name in names if self.experiment in (None, name)]


EVERYTHING = Bounds()


def raw_tables(region: Region, experiments: Collection[str]) -> list[str]:
    if not isinstance(region, DataRegion):
        return []
    return list(dict.fromkeys(table for name in experiments for table in region.experiments[name].tables))


def plan_region(region: Region, bounds: Bounds = EVERYTHING) -> list[Step]:
    names = bounds.experiments(region.sound)
    stale = bounds.days(day for name in names for day in region.states[name].stale)
    due = {
        "statistics": stale | bounds.days(day for name in names for day in region.unexported(name, "statistics")),
        "distributions": stale | bounds.days(day for name in names for day in region.unexported(name, "distributions")),
        "scorecard": stale | bounds.days(day for name in names for day in unscored(region, name)),
    }
    arrived = bounds.days(unreported(region, arrived=True))
    steps = []
    for first, last in unbroken_runs(set().union(*due.values())):
        days = set(days_from(first, last))
        assets: list[AssetPath] = [(region.name, asset) for asset, its_days in due.items() if its_days & days]
        if stale & days:
            assets += [(region.name, "raw", table) for table in raw_tables(region, names)]
        if arrived & days and all(arrival_of(region, day).arrived for day in days):
            assets.append((region.name, "arrival"))
            arrived -= days
        versions = [[region.states[name].versions.get(day) for day in sorted(days)] for name in names]
        analyses = [region.experiments[name].analysis_fingerprint for name in names]
        steps.append(_step(assets, first, last, versions, analyses, [sorted(due[asset] & days) for asset in due]))
    return steps + [_step([(region.name, "arrival")], *run) for run in unbroken_runs(arrived)]


def plan_lateness(region: Region) -> list[Step]:
    """These runs fail, on purpose: that is what turns a missing day red in Dagster's UI."""
    return [_step([(region.name, "arrival")], *run, "late") for run in unbroken_runs(unreported(region, arrived=False))]


def plan_merge(merge: Merge, bounds: Bounds = EVERYTHING) -> list[Step]:
    names = bounds.experiments(merge.states)
    ready = bounds.days(day for name in names for day in merge.ready(name))
    unfinished = bounds.days(day for name in names for day in merge.states[name].unfinished)
    steps = []
    for first, last in unbroken_runs(ready | unfinished):
        days = days_from(first, last)
        assets = ["scorecard", "posteriors"] if ready.intersection(days) else ["posteriors"]
        states = [merge.states[name] for name in names]
        inputs = [[(state.versions.get(day), state.index.get(day)) for day in days] for state in states]
        steps.append(_step([(GLOBAL, asset) for asset in assets], first, last, inputs))
    return steps


def _step(assets: list[AssetPath], first: date, last: date, *inputs: object) -> Step:
    return Step(tuple(assets), first, last, fingerprint(assets, first, last, inputs))
