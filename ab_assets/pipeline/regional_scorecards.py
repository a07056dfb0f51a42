"""A region's own scorecards: the global analysis, of its parcel alone. They stay in its store."""

from collections.abc import Collection
from datetime import date

from ab_assets.fingerprints import fingerprint
from ab_assets.regional.region import Region
from ab_assets.scorecard.analysis import regional_scorecard
from ab_assets.scorecard.sources import sources_of
from ab_assets.scorecard.store import ScorecardStore


def _version(region: Region, name: str, day: date) -> str:
    parcel_id = region.states[name].outbox.records[day].id
    return fingerprint(region.experiments[name].analysis_fingerprint, parcel_id)


def unscored(region: Region, name: str) -> list[date]:
    index = ScorecardStore(region.store, name).index()
    days = region.states[name].current
    return [day for day in days if index.get(day, {}).get("version") != _version(region, name, day)]


def score(region: Region, days: Collection[date], experiments: Collection[str]) -> None:
    for name in region.sound.keys() & experiments:
        store, experiment, outbox = (
            ScorecardStore(region.store, name),
            region.experiments[name],
            region.states[name].outbox,
        )
        if due := [day for day in unscored(region, name) if day in days]:
            with store.rewriting(due) as index:
                for day in due:
                    parcel = {region.name: (outbox.records[day].id, region.arrivals.get(str(day)))}
                    card = regional_scorecard(experiment, outbox.get(day))
                    store.write(day, {"scorecard": card, "sources": sources_of(experiment, day, parcel)})
                    index[day] = {"version": _version(region, name, day)}


def withdraw_lost_days(region: Region) -> None:
    for name, state in region.sound.items():
        store = ScorecardStore(region.store, name)
        store.withdraw([day for day in store.days() if day not in state.versions])
