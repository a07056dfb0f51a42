"""The work of each asset. All of it may be done twice: what is up to date is left alone."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from datetime import date

from ab_assets.config.models import GLOBAL
from ab_assets.errors import InputError
from ab_assets.locks import locked
from ab_assets.pipeline.alerts import send_alerts
from ab_assets.pipeline.graph import ALERTS, PAGES, POSTERIORS, RESULTS, SCORECARD, AssetPath, raw_assets
from ab_assets.pipeline.outputs import pages_of, results_of
from ab_assets.pipeline.posteriors import fit_posteriors
from ab_assets.pipeline.regional_scorecards import score, withdraw_lost_days
from ab_assets.pipeline.sides import Bounds, Sides
from ab_assets.regional.region import Region
from ab_assets.scorecard.merge import Merge
from ab_assets.scorecard.standings import standings_of


def make(sides: Sides, assets: Collection[AssetPath]) -> None:
    """Brings those assets up to date, parents first. An error stops only its own side, and goes to `sides.errors`."""
    for name, region in sides.regions.items():
        if (own := [path for path in assets if path[0] == name]) and region.present:
            with _reporting(sides, own), region.working():
                unread = _read(region, [path[-1] for path in own if path[1] == "raw"])
                if unread and (name, "statistics") in own:
                    raise InputError(f"`{unread[0]}` has changes that are not read yet. Materialise its raw asset too.")
                for asset, work in _OF_A_REGION.items():
                    if (name, asset) in own:
                        work(region, sides.bounds)
    if own := [path for path in _OF_THE_MERGE if path in assets]:
        with _reporting(sides, own), locked(sides.host.layout.global_store):
            sides.merge = Merge(sides.host)
            for path in own:
                with _reporting(sides, [path]):
                    _OF_THE_MERGE[path](sides.merge, sides.bounds)
    if ALERTS in assets:
        with _reporting(sides, [ALERTS]):
            send_alerts(sides.host)


@contextmanager
def _reporting(sides: Sides, assets: list[AssetPath]) -> Iterator[None]:
    for path in assets:
        sides.errors.pop(path, None)
    try:
        yield
    except (InputError, OSError) as error:
        scope = assets[0][0]
        sides.errors |= dict.fromkeys(assets, str(error) if scope == GLOBAL else f"{scope}: {error}")


def _read(region: Region, tables: list[str]) -> list[str]:
    """Reads a run's tables together, so that they share the cores. Returns the others that have changes to read."""
    others = [path[-1] for path in raw_assets(region.host, region.name) if path[-1] not in tables]
    if tables:
        region.read(tables if others else None, retry=True)
    return sorted(region.changes().keys() & others) if others else []


def _wanted(region: Region, bounds: Bounds) -> tuple[set[date], list[str]]:
    days = bounds.needed(day for state in region.states.values() for day in state.versions)
    return set(days), bounds.experiments(region.experiments)


def _statistics(region: Region, bounds: Bounds) -> None:
    if not raw_assets(region.host, region.name):
        region.read()
    region.compute(*_wanted(region, bounds))
    region.export("statistics", *_wanted(region, bounds))


def _distributions(region: Region, bounds: Bounds) -> None:
    region.export("distributions", *_wanted(region, bounds))


def _regional_scorecards(region: Region, bounds: Bounds) -> None:
    withdraw_lost_days(region)
    score(region, *_wanted(region, bounds))


def _global_scorecards(merge: Merge, bounds: Bounds) -> None:
    merge.merge(bounds.experiments(merge.states), bounds.first, bounds.last)
    merge.tidy()


# `arrival` is not here: it stores nothing, and only reports when each day came.
_OF_A_REGION = {"statistics": _statistics, "distributions": _distributions, "scorecard": _regional_scorecards}
_OF_THE_MERGE: dict[AssetPath, Callable[[Merge, Bounds], None]] = {
    SCORECARD: _global_scorecards,
    POSTERIORS: fit_posteriors,
    PAGES: lambda merge, _: pages_of(merge.host, standings_of(merge)).write(),
    RESULTS: lambda merge, _: results_of(merge.host, standings_of(merge)).write(),
}
