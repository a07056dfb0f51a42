"""One region's assets. Their metadata reaches Dagster's storage, so it holds only what a parcel may."""

from collections.abc import Callable, Collection, Mapping
from datetime import date
from functools import partial

import dagster as dg

from ab_assets.assets.partitions import Metadata, Work, daily_asset
from ab_assets.assets.previews import scorecard_metadata
from ab_assets.boundary.exchange import Part
from ab_assets.host import Host
from ab_assets.pipeline import work
from ab_assets.pipeline.arrivals import arrival_of, report
from ab_assets.pipeline.steps import AssetPath, Bounds, raw_tables
from ab_assets.regional.data_region import DataRegion
from ab_assets.regional.region import Region
from ab_assets.regional.regions import open_region
from ab_assets.scorecard.store import ScorecardStore

Outcomes = Mapping[date, Metadata | str]
RegionWork = Callable[[Region, list[date], Bounds], Outcomes]


def regional_assets(host: Host, name: str, partitions: dg.DailyPartitionsDefinition) -> list[dg.AssetsDefinition]:
    region = open_region(host, name)
    raw: list[AssetPath] = [(name, "raw", table) for table in raw_tables(region, region.experiments)]
    statistics, distributions = (name, "statistics"), (name, "distributions")
    specs: list[tuple[AssetPath, list[AssetPath], str, RegionWork]] = [
        *((path, [], f"The files of `{path[-1]}`, typed and checked.", partial(_raw, path[-1])) for path in raw),
        ((name, "arrival"), raw, "Whether each day came on time or late. A day is red while it is overdue.", _arrival),
        (
            statistics,
            raw,
            "Counts and centred moments for each experiment, exported to the exchange.",
            partial(_made, work.make_statistics, partial(_exported, "statistics")),
        ),
        (
            distributions,
            [statistics],
            "Rounded frequency distributions, held in the exchange for the merge.",
            partial(_made, work.make_distributions, partial(_exported, "distributions")),
        ),
        (
            (name, "scorecard"),
            [statistics, distributions],
            "The scorecard of this region alone.",
            partial(_made, work.make_regional_scorecards, _scorecards),
        ),
    ]
    return [daily_asset(path, partitions, deps, text, _in(region, do)) for path, deps, text, do in specs]


def _in(region: Region, do: RegionWork) -> Work:
    def locked_work(days: list[date], bounds: Bounds) -> Outcomes:
        if not region.present:
            return dict.fromkeys(days, region.notices()[0])
        with region.working():
            if region.changes():  # a run from the UI has not been through the planner
                work.refresh_region(region)
            return do(region, days, bounds)

    return locked_work


def _raw(table_name: str, region: Region, days: list[date], bounds: Bounds) -> Outcomes:
    assert isinstance(region, DataRegion)
    table = region.tables[table_name]
    if table.failures:
        return dict.fromkeys(days, "\n".join(table.failures))
    return {
        day: {
            "files": len({name for _, rows in table.whole.between(day, day) for name, _, _ in rows.blocks}),
            "dagster/partition_row_count": table.whole.total("rows", day, day),
        }
        for day in days
    }


def _arrival(region: Region, days: list[date], bounds: Bounds) -> Outcomes:
    report(region, days)
    due = region.config.due.total_seconds() / 3600
    return {
        day: {"state": arrival.state, "delay (hours)": arrival.delay_hours, "due (hours)": due}
        if (arrival := arrival_of(region, day)).arrived
        else f"{region.name} lacks {day}, {arrival.delay_hours:g} h after that day ended. It is due after {due:g} h."
        for day in days
    }


def _made(
    make: Callable[[Region, Collection[date], Collection[str]], None],
    describe: Callable[[Region, date, list[str]], Metadata],
    region: Region,
    days: list[date],
    bounds: Bounds,
) -> Outcomes:
    """A day is made when some experiment's is. A broken one fails the region's check, and holds up no other."""
    names = bounds.experiments(region.experiments)
    make(region, days, names)
    current = {name: set(state.current) for name, state in region.sound.items()}
    outcomes: dict[date, Metadata | str] = {}
    for day in days:
        running = [name for name in names if region.experiments[name].covers(day)]
        made = [name for name in running if day in current.get(name, ())]
        problems = [problem for name in running for problem in region.states[name].problems]
        waiting = f"{region.name} does not have {day} yet, or its statistics are yet to be materialised."
        outcomes[day] = describe(region, day, made) if made or not running else "\n".join(problems) or waiting
    return outcomes


def _exported(part: Part, region: Region, day: date, experiments: list[str]) -> Metadata:
    paths = [path for name in experiments if (path := region.exchange.path(region.name, name, day, part)).exists()]
    return {
        "experiments": len(experiments),
        "files in the exchange": len(paths),
        "bytes in the exchange": sum(path.stat().st_size for path in paths),
        "folder": dg.MetadataValue.path(region.exchange.folder / region.name),
    }


def _scorecards(region: Region, day: date, experiments: list[str]) -> Metadata:
    return scorecard_metadata({name: ScorecardStore(region.store, name) for name in experiments}, day)
