"""A region's own scorecards: the global analysis, of its parcel alone. They stay in its store."""

from collections.abc import Collection
from datetime import date

from ab_assets.digests import fingerprint
from ab_assets.regional.region import Region
from ab_assets.scorecard.analysis import regional_scorecard
from ab_assets.scorecard.sources import sources_of
from ab_assets.scorecard.store import ScorecardStore


def _token(region: Region, experiment: str, day: date) -> str:
    parcel_id = region.outlooks[experiment].outbox.records[day].id
    return fingerprint(region.studies[experiment].analysis_fingerprint, parcel_id)


def unscored(region: Region, experiment: str) -> list[date]:
    index = ScorecardStore(region.store, experiment).index()
    days = region.outlooks[experiment].current
    return [day for day in days if index.get(day, {}).get("token") != _token(region, experiment, day)]


def score(region: Region, days: Collection[date], experiments: Collection[str]) -> None:
    for name in region.sound.keys() & experiments:
        store, study, outbox = ScorecardStore(region.store, name), region.studies[name], region.outlooks[name].outbox
        if due := [day for day in unscored(region, name) if day in days]:
            with store.rewriting(due) as index:
                for day in due:
                    parcel = {region.name: (outbox.records[day].id, region.arrivals.get(str(day)))}
                    card = regional_scorecard(study, outbox.get(day))
                    store.write(day, {"scorecard": card, "sources": sources_of(study, day, parcel)})
                    index[day] = {"token": _token(region, name, day)}


def withdraw_lost_days(region: Region) -> None:
    for name, outlook in region.sound.items():
        store = ScorecardStore(region.store, name)
        store.withdraw([day for day in store.days() if day not in outlook.tokens])
