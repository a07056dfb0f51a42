"""The assets of a host, and what each is made from."""

from collections.abc import Iterable

from ab_assets.config.models import GLOBAL
from ab_assets.host import Host

AssetPath = tuple[str, ...]  # it begins with its scope: a region, or `global`
Graph = dict[AssetPath, list[AssetPath]]  # each asset's parents, which come before it

SCORECARD: AssetPath = (GLOBAL, "scorecard")
POSTERIORS: AssetPath = (GLOBAL, "posteriors")
PAGES: AssetPath = (GLOBAL, "pages")
RESULTS: AssetPath = (GLOBAL, "results")
ALERTS: AssetPath = (GLOBAL, "alerts")
UNPARTITIONED = (PAGES, RESULTS, ALERTS)


def raw_assets(host: Host, region: str) -> list[AssetPath]:
    """A region of summaries has none: its `statistics` reads its one file."""
    if host.config.regions[region].summaries:
        return []
    tables = dict.fromkeys(table for each in host.experiments_in(region).values() for table in each.tables)
    return [(region, "raw", table) for table in tables]


def graph_of(host: Host) -> Graph:
    graph: Graph = {}
    for region in host.local_regions:
        raw, statistics, distributions = raw_assets(host, region), (region, "statistics"), (region, "distributions")
        graph |= {path: [] for path in raw}
        graph[statistics], graph[distributions], graph[region, "arrival"] = raw, [statistics], raw
        graph[region, "scorecard"] = [statistics, distributions]
    if host.merges:
        graph[SCORECARD] = [
            (region, part) for region in host.config.regions for part in ("statistics", "distributions")
        ]
        graph[POSTERIORS], graph[PAGES] = [SCORECARD], [SCORECARD, POSTERIORS]
        graph[RESULTS] = [SCORECARD, POSTERIORS, *((region, "scorecard") for region in host.local_regions)]
        if host.config.notify:
            graph[ALERTS] = [SCORECARD]
    return graph


def with_descendants(graph: Graph, assets: Iterable[AssetPath]) -> list[AssetPath]:
    """Those and all that is made from them, but for alerts: a slow chat server must not keep other work waiting."""
    found = set(assets)
    for path, parents in graph.items():
        if path != ALERTS and not found.isdisjoint(parents):
            found.add(path)
    return [path for path in graph if path in found]
