"""A region's own scorecards: the global analysis, of its parcel alone. They stay in its store."""

from collections.abc import Collection
from datetime import date

from ab_assets.fingerprints import fingerprint
from ab_assets.regional.region import Region
from ab_assets.scorecard.analysis import regional_scorecard
from ab_assets.scorecard.card import Card
from ab_assets.scorecard.history import History
from ab_assets.scorecard.revisions import revision
from ab_assets.scorecard.sources import sources_of
from ab_assets.scorecard.store import ScorecardStore


def _versions(region: Region, name: str) -> dict[date, str]:
    """Of each day that has a parcel. Each includes the one before, since thresholds depend on earlier days."""
    state, version = region.states[name], region.experiments[name].analysis_fingerprint
    versions = {}
    for day in sorted(state.current):
        versions[day] = version = fingerprint(version, state.outbox.records[day].id)
    return versions


def unscored(region: Region, name: str) -> list[date]:
    """The days whose scorecard is missing or out of date."""
    index = ScorecardStore(region.store, name).index()
    return [day for day, version in _versions(region, name).items() if index.get(day, {}).get("version") != version]


def score(region: Region, days: Collection[date], experiments: Collection[str]) -> None:
    """Makes those days' scorecards, and first any earlier ones that are due."""
    last = max(days, default=date.min)
    for name in region.sound.keys() & experiments:
        if due := [day for day in unscored(region, name) if day <= last]:
            _score_days(region, name, due)


def _score_days(region: Region, name: str, due: list[date]) -> None:
    store, versions = ScorecardStore(region.store, name), _versions(region, name)
    experiment, outbox = region.experiments[name], region.states[name].outbox
    history = History(experiment, lambda day: Card.from_dict(store.read(day)["scorecard"]) if day in versions else None)
    previous = store.last_published(max((day for day in versions if day < due[0]), default=date.min))
    with store.rewriting(due) as index:
        for day in due:
            card = regional_scorecard(experiment, region.parcel(name, day), history.before(day))
            parcel = {region.name: (outbox.records[day].id, region.arrivals.get(str(day)))}
            stored = {"scorecard": card.to_dict(), "sources": sources_of(experiment, day, parcel)}
            previous = stored | {"revision": revision(stored, store.last_published(day), previous)}
            store.write(day, previous)
            index[day] = {"version": versions[day]}


def withdraw_lost_days(region: Region) -> None:
    for name, state in region.sound.items():
        store = ScorecardStore(region.store, name)
        store.withdraw([day for day in store.days() if day not in state.versions])
