"""The global side: which days can be merged, and merging them. It reads the exchange and nothing else."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property

from ab_assets import documents
from ab_assets.boundary.encoding import ParcelFiles, decode
from ab_assets.boundary.exchange import Exchange
from ab_assets.boundary.parcel import Parcel
from ab_assets.config.calendar import now
from ab_assets.digests import fingerprint
from ab_assets.documents import Document
from ab_assets.errors import InputError
from ab_assets.locks import locked
from ab_assets.metrics.study import Study
from ab_assets.progress import track
from ab_assets.project import Project
from ab_assets.scorecard.analysis import global_scorecard, merged
from ab_assets.scorecard.manifests import Listing, Manifest, read_manifest, run_again
from ab_assets.scorecard.posteriors import batches_to_fit
from ab_assets.scorecard.sources import sources_of
from ab_assets.scorecard.store import ScorecardStore


@dataclass
class MergeOutlook:
    """Where one experiment stands."""

    store: ScorecardStore
    index: dict[date, Document]
    parcels: dict[date, dict[str, str]] = field(default_factory=dict)  # ids, for the days that every region has made
    tokens: dict[date, str] = field(default_factory=dict)
    withdrawn: list[date] = field(default_factory=list)  # stored, but a region no longer has the day
    problems: list[str] = field(default_factory=list)

    @property
    def current(self) -> list[date]:
        return [day for day, token in self.tokens.items() if self.index.get(day, {}).get("token") == token]

    @property
    def stale(self) -> list[date]:
        return sorted(self.tokens.keys() - self.current)

    @property
    def unfinished(self) -> list[date]:
        """Merged, but without their posteriors or page."""
        return [day for day, entry in self.index.items() if not entry.get("finished")]


class Merge:
    def __init__(self, project: Project) -> None:
        self.project = project
        self.folder = project.layout.global_store
        self.exchange = Exchange(project.layout.exchange)

    @contextmanager
    def working(self) -> Iterator[None]:
        with locked(self.folder):
            for name in ("manifests", "outlooks"):
                self.__dict__.pop(name, None)
            yield

    def _seen(self) -> dict[str, int]:
        return dict(documents.read(self.folder / "seen.json").get("regions", {}))

    @cached_property
    def manifests(self) -> dict[str, Manifest]:
        seen = self._seen()
        return {name: read_manifest(self.exchange, name, seen.get(name, 0)) for name in self.project.config.regions}

    @cached_property
    def outlooks(self) -> dict[str, MergeOutlook]:
        return {name: self._outlook(study) for name, study in self.project.studies.items()}

    @property
    def problems(self) -> list[str]:
        return list(dict.fromkeys(problem for outlook in self.outlooks.values() for problem in outlook.problems))

    def _outlook(self, study: Study) -> MergeOutlook:
        store = ScorecardStore(self.folder, study.name)
        outlook = MergeOutlook(store, store.index())
        listings: dict[str, Listing] = {}
        for region in study.regions:
            manifest = self.manifests[region]
            outlook.problems += filter(None, [manifest.problem])
            if listing := manifest.experiments.get(study.name):
                listings[region] = listing
                if what := listing.mismatch(study):
                    outlook.problems.append(f"Region `{region}` used another definition of {what}. {run_again(region)}")
        if outlook.problems:
            return outlook
        unheard = set(study.regions) - listings.keys()
        outlook.withdrawn = [
            day
            for day in store.days()
            if not study.covers(day)
            or any(day not in listing.parcels for listing in listings.values())
            or (day in outlook.index and not unheard <= outlook.index[day]["parcels"].keys())
        ]
        for day in () if unheard else sorted(filter(study.covers, listings[study.regions[0]].parcels)):
            ids = {region: parcel for region, listing in listings.items() if (parcel := listing.parcels.get(day))}
            if len(ids) == len(listings):
                outlook.parcels[day], outlook.tokens[day] = ids, fingerprint(study.analysis_fingerprint, ids)
        failure = documents.read(store.folder / "failure.json")
        if failure and failure["token"] in outlook.tokens.values():
            outlook.problems.append(failure["message"])
        return outlook

    def collect(self, experiment: str, day: date) -> dict[str, ParcelFiles] | str:
        """Each region's files, or which of them the merge is waiting for."""
        collected = {}
        for region, parcel_id in self.outlooks[experiment].parcels[day].items():
            files = self.exchange.collect(region, experiment, day, parcel_id)
            if isinstance(files, str):
                return f"the {files} of region `{region}` are not whole in the exchange. {run_again(region)}"
            collected[region] = files
        return collected

    def ready(self, experiment: str) -> list[date]:
        outlook = self.outlooks[experiment]
        stale = () if outlook.problems else outlook.stale
        return [day for day in stale if not isinstance(self.collect(experiment, day), str)]

    def why_not(self, experiment: str, day: date) -> str:
        outlook = self.outlooks[experiment]
        if outlook.problems:
            return "\n".join(outlook.problems)
        if day in outlook.parcels:
            files = self.collect(experiment, day)
            return f"{experiment}: " + (f"waiting, since {files}" if isinstance(files, str) else f"merge {day} first.")
        listings = {r: self.manifests[r].experiments.get(experiment) for r in self.project.studies[experiment].regions}
        lacking = [region for region, listing in listings.items() if not listing or not listing.parcels.get(day)]
        return f"{experiment}: waiting for {day} from {', '.join(lacking)}."

    def notices(self) -> list[str]:
        stuck = {name: outlook.stale for name, outlook in self.outlooks.items() if not outlook.problems}
        days = {name: [d for d in stale if isinstance(self.collect(name, d), str)] for name, stale in stuck.items()}
        return [self.why_not(name, waiting[0]) for name, waiting in days.items() if waiting]

    def merge(self, days: Collection[date], experiments: Collection[str]) -> None:
        names = [name for name, outlook in self.outlooks.items() if name in experiments and not outlook.problems]
        for name in track(names, len(names), "merging"):
            outlook = self.outlooks[name]
            if due := [day for day in outlook.stale if day in days]:
                self._merge_days(self.project.studies[name], outlook, due)
        self.tidy()

    def _merge_days(self, study: Study, outlook: MergeOutlook, days: list[date]) -> None:
        with outlook.store.rewriting(days) as outlook.index:
            for day in days:
                try:
                    collected = self.collect(study.name, day)
                    if isinstance(collected, str):
                        continue
                    parcels = [self._opened(study, day, region, files) for region, files in collected.items()]
                except InputError as error:
                    failure = {"token": outlook.tokens[day], "message": str(error)}
                    documents.write(outlook.store.folder / "failure.json", failure)
                    outlook.problems.append(str(error))
                    return
                tally = merged(study, parcels)
                card = global_scorecard(study, parcels, tally)
                batches = batches_to_fit(study, tally, card)
                ids = outlook.parcels[day].items()
                sources = sources_of(study, day, {r: (id_, self.manifests[r].arrivals.get(str(day))) for r, id_ in ids})
                outlook.store.write(day, {"scorecard": card, "sources": sources, "batches": batches})
                outlook.index[day] = {"token": outlook.tokens[day], "parcels": outlook.parcels[day], "at": now()}

    def _opened(self, study: Study, day: date, region: str, files: ParcelFiles) -> Parcel:
        path = self.exchange.path(region, study.name, day, "statistics")
        parcel = decode(files, study, path)
        described = (parcel.region, parcel.experiment, parcel.day, parcel.definition)
        whole = not parcel.tally or study.summarised.keys() <= {*parcel.tally.metrics, *parcel.omitted}
        if described != (region, study.name, day, study.fingerprint) or not whole:
            raise InputError(f"{path} is for another region, day or definition. {run_again(region)}")
        return parcel

    def tidy(self) -> bool:
        """Withdraws scorecards that have lost a region, and lets distributions expire. True if a receipt changed."""
        told = False
        seen = self._seen()
        newest = seen | {name: manifest.written_at for name, manifest in self.manifests.items() if manifest.written_at}
        if newest != seen:
            documents.write(self.folder / "seen.json", {"regions": newest})
        for name, outlook in self.outlooks.items():
            study = self.project.studies[name]
            if outlook.withdrawn:
                outlook.store.withdraw(outlook.withdrawn)
                outlook.index, outlook.withdrawn = outlook.store.index(), []
            # A stored scorecard that cannot be replaced yet asks for nothing: distributions would be held for ever.
            settled = sorted(outlook.index.keys() - outlook.stale)
            receipts = {str(day): {key: outlook.index[day][key] for key in ("at", "parcels")} for day in settled}
            told |= self.exchange.write_receipts(name, receipts)
            for region in study.regions:
                if listing := self.manifests[region].experiments.get(name):
                    self.exchange.expire(study, region, {str(day): parcel for day, parcel in listing.parcels.items()})
        self.exchange.expire_abandoned(self.project.config, self.project.studies)
        return told
