"""What each asset does, for some days. All of it may be done twice: what is up to date is left alone."""

from collections.abc import Collection
from datetime import date

from ab_assets.pipeline.regional_scorecards import score, withdraw_lost_days
from ab_assets.progress import track
from ab_assets.regional.region import Region
from ab_assets.scorecard.merge import Merge
from ab_assets.scorecard.posteriors import fit_posteriors


def refresh_region(region: Region, *, retry: bool = False) -> None:
    """Reads new files, and takes back all that they outdate. It comes before planning, which needs their days."""
    region.read(retry=retry)
    region.publish()
    withdraw_lost_days(region)


def refresh_merge(merge: Merge) -> bool:
    """Whether it had something new to tell the regions."""
    changed = [name for name, state in merge.states.items() if state.withdrawn]
    told = merge.tidy()
    if changed or not (merge.host.layout.pages / "index.html").exists():
        _write_pages(merge, changed)
    return told


def make_statistics(region: Region, days: Collection[date], experiments: Collection[str]) -> None:
    region.compute(days, experiments)
    region.export("statistics", days, experiments)


def make_distributions(region: Region, days: Collection[date], experiments: Collection[str]) -> None:
    region.export("distributions", days, experiments)


def make_regional_scorecards(region: Region, days: Collection[date], experiments: Collection[str]) -> None:
    score(region, days, experiments)


def make_posteriors(merge: Merge, days: Collection[date], experiments: Collection[str]) -> None:
    """The pages follow, since they show the posteriors."""
    due = {name: [day for day in merge.states[name].unfinished if day in days] for name in experiments}
    due = {name: its_days for name, its_days in due.items() if its_days}
    for name in track(due, len(due), "fitting posteriors"):
        fit_posteriors(merge.host.experiments[name], merge.states[name].store, due[name])
    _write_pages(merge, due)
    for name, its_days in due.items():
        merge.states[name].store.mark(its_days, finished=True)


def _write_pages(merge: Merge, changed: Collection[str]) -> None:
    from ab_assets.report.pages import write_pages

    write_pages(merge.host.layout.pages, {name: state.store for name, state in merge.states.items()}, changed)
