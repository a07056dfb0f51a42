"""The merge's assets."""

from collections.abc import Callable, Collection, Mapping
from datetime import date
from functools import partial

import dagster as dg

from ab_assets.assets.partitions import Metadata, daily_asset
from ab_assets.assets.previews import scorecard_metadata
from ab_assets.config.models import GLOBAL
from ab_assets.host import Host
from ab_assets.pipeline import work
from ab_assets.pipeline.steps import Bounds
from ab_assets.report.pages import page_path
from ab_assets.scorecard.merge import Merge

SCORECARD, POSTERIORS = (GLOBAL, "scorecard"), (GLOBAL, "posteriors")
_MOST_LINKED = 20


def global_assets(host: Host, partitions: dg.DailyPartitionsDefinition) -> list[dg.AssetsDefinition]:
    merge = Merge(host)
    parcels = [(region, part) for region in host.config.regions for part in ("statistics", "distributions")]
    return [
        daily_asset(
            *(SCORECARD, partitions, parcels),
            "All regions' parcels, merged: the scorecard that pooled data would have given.",
            partial(_made, merge, Merge.merge, _scorecards),
        ),
        daily_asset(
            *(POSTERIORS, partitions, [SCORECARD]),
            "Beta-Binomial posteriors by NUTS, added to each scorecard, and the HTML pages that show them.",
            partial(_made, merge, work.make_posteriors, _posteriors),
        ),
    ]


def _made(
    merge: Merge,
    make: Callable[[Merge, Collection[date], Collection[str]], None],
    describe: Callable[[Merge, date, list[str]], Metadata],
    days: list[date],
    bounds: Bounds,
) -> Mapping[date, Metadata | str]:
    with merge.working():
        names = bounds.experiments(merge.states)
        work.refresh_merge(merge)
        make(merge, days, names)
        current = {name: set(merge.states[name].current) for name in names}
        outcomes: dict[date, Metadata | str] = {}
        for day in days:
            running = [name for name in names if merge.host.experiments[name].covers(day)]
            made = [name for name in running if day in current[name]]
            outcomes[day] = describe(merge, day, made) if made or not running else merge.why_not(running[0], day)
        return outcomes


def _scorecards(merge: Merge, day: date, experiments: list[str]) -> Metadata:
    pages = merge.host.layout.pages
    links = {f"page of {name}": dg.MetadataValue.path(page_path(pages, name)) for name in experiments[:_MOST_LINKED]}
    stores = {name: merge.states[name].store for name in experiments}
    return {**scorecard_metadata(stores, day), "all pages": dg.MetadataValue.path(pages / "index.html"), **links}


def _posteriors(merge: Merge, day: date, experiments: list[str]) -> Metadata:
    cards = (merge.states[name].store.read(day)["scorecard"] for name in experiments)
    posteriors = [result["posterior"] for card in cards for result in card["results"] if result["posterior"]]
    arms = [posterior[arm] for posterior in posteriors for arm in ("control", "treatment")]
    return {
        "posteriors": len(posteriors),
        "not sound": sum(not posterior["sound"] for posterior in posteriors),
        "largest R-hat": max((arm["r_hat"] for arm in arms if arm["r_hat"]), default=None),
        "fewest effective draws": min((arm["ess"] for arm in arms if arm["ess"]), default=None),
    }
