"""The assets and checks of a host, as Dagster's UI describes them."""

import dagster as dg

from ab_assets.assets.metadata import SCHEMA, schema_of
from ab_assets.assets.partitions import asset_key, daily_partitions, safe_name
from ab_assets.host import Host
from ab_assets.pipeline.graph import ALERTS, PAGES, POSTERIORS, RESULTS, SCORECARD, UNPARTITIONED, AssetPath, graph_of
from ab_assets.pipeline.results import column_types
from ab_assets.scorecard.health import CHECKS

_OF_A_REGION = {
    "raw": "The table's rows, read, typed and checked. Red while a file cannot be read or a day is held.",
    "arrival": "Whether each day came on time or late. A day is red while it is overdue.",
    "statistics": "Counts and centred moments for each experiment, exported to the exchange.",
    "distributions": "Rounded frequency distributions, held in the exchange for the merge.",
    "scorecard": "The scorecard of this region alone.",
}
_OF_THE_MERGE = {
    SCORECARD: "All regions' parcels, merged: the scorecard that pooled data would have given. Red while overdue.",
    POSTERIORS: "Beta-Binomial posteriors of each scorecard's rates.",
    PAGES: "The scorecards as a static site.",
    RESULTS: "Every result as Parquet, one file for each experiment and day, for BI tools.",
    ALERTS: "Messages to the URLs of `notify`. Red while a server has not taken them.",
}


def asset_specs(host: Host) -> list[dg.AssetSpec]:
    partitions, results = daily_partitions(host), {SCHEMA: schema_of(column_types())}
    return [
        dg.AssetSpec(
            asset_key(path),
            deps=map(asset_key, parents),
            description=_OF_THE_MERGE.get(path) or _OF_A_REGION[path[1]],
            group_name=safe_name(path[0], host.config.regions),
            partitions_def=None if path in UNPARTITIONED else partitions,
            metadata=results if path[1] in ("scorecard", "results") else None,
        )
        for path, parents in graph_of(host).items()
    ]


def check_specs(host: Host) -> list[dg.AssetCheckSpec]:
    checks: list[tuple[AssetPath, str, str]] = [
        ((region, "statistics"), "all_experiments", "No experiment is held up by a file, a held day or a definition.")
        for region in host.local_regions
    ]
    if host.merges:
        checks += [(SCORECARD, name, text) for name, text in CHECKS.items()]
        checks.append((SCORECARD, "all_experiments", "No experiment waits for a late region, or is held up."))
        checks.append((POSTERIORS, "sound", "Every posterior passes its sampler's diagnostics."))
    return [dg.AssetCheckSpec(name, asset=asset_key(path), description=text) for path, name, text in checks]
