"""The global side: which days can be merged, and merging them. It reads the exchange and nothing else."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property

from ab_assets import documents
from ab_assets.boundary.encoding import ParcelFiles
from ab_assets.boundary.exchange import Exchange
from ab_assets.config.calendar import now
from ab_assets.documents import Document
from ab_assets.errors import InputError
from ab_assets.fingerprints import fingerprint
from ab_assets.host import Host
from ab_assets.locks import locked
from ab_assets.metrics.experiment import Experiment
from ab_assets.progress import track
from ab_assets.scorecard.manifests import Listing, Manifest, read_manifest, run_again
from ab_assets.scorecard.merged_day import Delivery, merge_day
from ab_assets.scorecard.sources import sources_of
from ab_assets.scorecard.store import ScorecardStore


@dataclass
class MergeState:
    """Where one experiment stands."""

    store: ScorecardStore
    index: dict[date, Document]
    parcels: dict[date, dict[str, str]] = field(default_factory=dict)  # ids, for the days that every region has made
    versions: dict[date, str] = field(default_factory=dict)
    withdrawn: list[date] = field(default_factory=list)  # stored, but a region no longer has the day
    problems: list[str] = field(default_factory=list)

    @property
    def current(self) -> list[date]:
        return [day for day, version in self.versions.items() if self.index.get(day, {}).get("version") == version]

    @property
    def stale(self) -> list[date]:
        return sorted(self.versions.keys() - self.current)

    def current_card(self, day: date) -> Document | None:
        return self.store.read(day).get("scorecard") if day in self.current else None

    @property
    def unfinished(self) -> list[date]:
        """Merged, but without their posteriors or page."""
        return [day for day, entry in self.index.items() if not entry.get("finished")]


class Merge:
    def __init__(self, host: Host) -> None:
        self.host = host
        self.folder = host.layout.global_store
        self.exchange = Exchange(host.layout.exchange)

    @contextmanager
    def working(self) -> Iterator[None]:
        with locked(self.folder):
            for name in ("manifests", "states"):
                self.__dict__.pop(name, None)
            yield

    def _seen(self) -> dict[str, int]:
        return dict(documents.read(self.folder / "seen.json").get("regions", {}))

    @cached_property
    def manifests(self) -> dict[str, Manifest]:
        seen = self._seen()
        return {name: read_manifest(self.exchange, name, seen.get(name, 0)) for name in self.host.config.regions}

    @cached_property
    def states(self) -> dict[str, MergeState]:
        return {name: self._state(experiment) for name, experiment in self.host.experiments.items()}

    @property
    def problems(self) -> list[str]:
        return list(dict.fromkeys(problem for state in self.states.values() for problem in state.problems))

    def _state(self, experiment: Experiment) -> MergeState:
        store = ScorecardStore(self.folder, experiment.name)
        state = MergeState(store, store.index())
        listings: dict[str, Listing] = {}
        for region in experiment.regions:
            manifest = self.manifests[region]
            state.problems += filter(None, [manifest.problem])
            if listing := manifest.experiments.get(experiment.name):
                listings[region] = listing
                if what := listing.mismatch(experiment):
                    state.problems.append(f"Region `{region}` used another definition of {what}. {run_again(region)}")
        if state.problems:
            return state
        unheard = set(experiment.regions) - listings.keys()
        state.withdrawn = [
            day
            for day in store.days()
            if not experiment.covers(day)
            or any(day not in listing.parcels for listing in listings.values())
            or (day in state.index and not unheard <= state.index[day]["parcels"].keys())
        ]
        for day in () if unheard else sorted(filter(experiment.covers, listings[experiment.regions[0]].parcels)):
            ids = {region: parcel for region, listing in listings.items() if (parcel := listing.parcels.get(day))}
            if len(ids) == len(listings):
                state.parcels[day], state.versions[day] = ids, fingerprint(experiment.analysis_fingerprint, ids)
        failure = documents.read(store.folder / "failure.json")
        if failure and failure.get("version") in state.versions.values():
            state.problems.append(failure["message"])
        return state

    def collect(self, name: str, day: date) -> dict[str, ParcelFiles] | str:
        """Each region's files, or which of them the merge is waiting for."""
        collected = {}
        for region, parcel_id in self.states[name].parcels[day].items():
            files = self.exchange.collect(region, name, day, parcel_id)
            if isinstance(files, str):
                return f"the {files} of region `{region}` are not whole in the exchange. {run_again(region)}"
            collected[region] = files
        return collected

    def ready(self, name: str) -> list[date]:
        state = self.states[name]
        stale = () if state.problems else state.stale
        return [day for day in stale if not isinstance(self.collect(name, day), str)]

    def why_not(self, name: str, day: date) -> str:
        state = self.states[name]
        if state.problems:
            return "\n".join(state.problems)
        if day in state.parcels:
            files = self.collect(name, day)
            return f"{name}: " + (f"waiting, since {files}" if isinstance(files, str) else f"merge {day} first.")
        listings = {r: self.manifests[r].experiments.get(name) for r in self.host.experiments[name].regions}
        lacking = [region for region, listing in listings.items() if not listing or not listing.parcels.get(day)]
        return f"{name}: waiting for {day} from {', '.join(lacking)}."

    def notices(self) -> list[str]:
        stuck = {name: state.stale for name, state in self.states.items() if not state.problems}
        days = {name: [d for d in stale if isinstance(self.collect(name, d), str)] for name, stale in stuck.items()}
        return [self.why_not(name, waiting[0]) for name, waiting in days.items() if waiting]

    def merge(self, days: Collection[date], experiments: Collection[str]) -> None:
        names = [name for name, state in self.states.items() if name in experiments and not state.problems]
        for name in track(names, len(names), "merging"):
            state = self.states[name]
            if due := [day for day in state.stale if day in days]:
                self._merge_days(self.host.experiments[name], state, due)
        self.tidy()

    def _merge_days(self, experiment: Experiment, state: MergeState, days: list[date]) -> None:
        with state.store.rewriting(days) as state.index:
            for day in days:
                try:
                    collected = self.collect(experiment.name, day)
                    if isinstance(collected, str):
                        continue
                    deliveries = {
                        region: Delivery(files, self.exchange.path(region, experiment.name, day, "statistics"))
                        for region, files in collected.items()
                    }
                    card, batches = merge_day(experiment, day, deliveries, state.current_card)
                except InputError as error:
                    failure = {"version": state.versions[day], "message": str(error)}
                    documents.write(state.store.folder / "failure.json", failure)
                    state.problems.append(str(error))
                    return
                ids = state.parcels[day].items()
                sources = sources_of(
                    experiment, day, {r: (id_, self.manifests[r].arrivals.get(str(day))) for r, id_ in ids}
                )
                state.store.write(day, {"scorecard": card, "sources": sources, "batches": batches})
                state.index[day] = {"version": state.versions[day], "parcels": state.parcels[day], "at": now()}

    def tidy(self) -> bool:
        """Withdraws scorecards that have lost a region, and lets distributions expire. True if a receipt changed."""
        told = False
        seen = self._seen()
        newest = seen | {name: manifest.written_at for name, manifest in self.manifests.items() if manifest.written_at}
        if newest != seen:
            documents.write(self.folder / "seen.json", {"regions": newest})
        for name, state in self.states.items():
            experiment = self.host.experiments[name]
            if state.withdrawn:
                state.store.withdraw(state.withdrawn)
                state.index, state.withdrawn = state.store.index(), []
            # A stored scorecard that cannot be replaced yet asks for nothing: distributions would be held for ever.
            settled = sorted(state.index.keys() - state.stale)
            receipts = {str(day): {key: state.index[day][key] for key in ("at", "parcels")} for day in settled}
            told |= self.exchange.write_receipts(name, receipts)
            for region in experiment.regions:
                if listing := self.manifests[region].experiments.get(name):
                    self.exchange.expire(
                        experiment, region, {str(day): parcel for day, parcel in listing.parcels.items()}
                    )
        self.exchange.expire_abandoned(self.host.config, self.host.experiments)
        return told
