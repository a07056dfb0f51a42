"""The global side: merging the regions' parcels into scorecards. It reads the exchange and nothing else."""

from collections.abc import Collection
from datetime import date
from functools import cached_property

from ab_assets import documents
from ab_assets.boundary.exchange import Exchange, NotWholeError, parcel_key
from ab_assets.config.calendar import now
from ab_assets.documents import Document
from ab_assets.errors import InputError
from ab_assets.fingerprints import fingerprint
from ab_assets.host import Host
from ab_assets.progress import track
from ab_assets.scorecard.card import Card
from ab_assets.scorecard.day_files import Entry
from ab_assets.scorecard.history import History
from ab_assets.scorecard.manifests import Manifest, read_manifest
from ab_assets.scorecard.merge_state import MergeState, merge_state
from ab_assets.scorecard.merged_day import Delivery, merge_day
from ab_assets.scorecard.revisions import revision
from ab_assets.scorecard.sources import sources_of
from ab_assets.scorecard.store import ScorecardStore


class Merge:
    """The exchange and the global store, as they were when first read. To write, take the lock and make a new one."""

    def __init__(self, host: Host) -> None:
        self.host = host
        self.folder = host.layout.global_store
        self.exchange = Exchange.of(host.layout)

    def _seen(self) -> dict[str, int]:
        return dict(documents.read_if_whole(self.folder / "seen.json").get("regions", {}))

    @cached_property
    def manifests(self) -> dict[str, Manifest]:
        seen = self._seen()
        return {name: read_manifest(self.exchange, name, seen.get(name, 0)) for name in self.host.config.regions}

    @cached_property
    def states(self) -> dict[str, MergeState]:
        return {name: self.state_of(name) for name in self.host.experiments}

    def state_of(self, name: str) -> MergeState:
        return merge_state(self.host.experiments[name], ScorecardStore(self.folder, name), self.manifests)

    def deliveries(self, state: MergeState, day: date) -> dict[str, Delivery]:
        """Each region's files for a day. Raises `NotWholeError`."""
        name, exchange = state.experiment.name, self.exchange
        return {
            region: Delivery(
                exchange.collect(region, name, day, parcel_id),
                exchange.storage.location(parcel_key(region, name, day, "statistics")),
            )
            for region, parcel_id in state.parcels[day].items()
        }

    def awaited_parcel(self, state: MergeState) -> str | None:
        """Why the first day that is to be merged cannot be, if a parcel of it is not whole."""
        try:
            for day in [] if state.problems else state.stale[:1]:
                self.deliveries(state, day)
        except NotWholeError as error:
            return str(error)
        return None

    def can_merge(self, state: MergeState) -> bool:
        """Whether its first stale day can be merged. Days are merged in order."""
        return not state.problems and not self.awaited_parcel(state)

    def merge(self, experiments: Collection[str], first: date, last: date) -> None:
        """Stores the scorecards of those days that are stale. Earlier stale days are analysed too, but not stored."""
        states = [state for name, state in self.states.items() if name in experiments and not state.problems]
        for state in track(states, len(states), "merging"):
            days = [day for day in state.stale if day <= last]
            if days and days[-1] >= first:
                self._merge_days(state, days, first)

    def _merge_days(self, state: MergeState, days: list[date], first: date) -> None:
        store, unstored = state.store, dict[date, Card]()
        history = History(state.experiment, lambda day: unstored.pop(day, None) or state.current_card(day))
        # A scorecard stays in the index until it is replaced: its stamp shows up a kill between file and index.
        with store.rewriting(()) as state.index, store.batches.rewriting(()) as state.batches:
            for day in days:
                try:
                    deliveries = self.deliveries(state, day)  # an exchange that fails is no fault of the parcels
                except NotWholeError:
                    return
                try:
                    merged = merge_day(state.experiment, day, deliveries, history)
                except InputError as error:
                    failure = {"version": state.versions[day], "message": str(error)}
                    documents.write(store.folder / "failure.json", failure, durable=False)
                    state.problems.append(str(error))
                    return
                if day < first:
                    unstored[day] = Card.from_dict(merged.card)
                else:
                    self._store(state, day, *merged)

    def _store(self, state: MergeState, day: date, card: Document, batches: Document) -> None:
        experiment, version, ids = state.experiment, state.versions[day], state.parcels[day]
        arrivals = {region: (id_, self.manifests[region].arrivals.get(str(day))) for region, id_ in ids.items()}
        if batches:
            state.store.batches.write(day, {"batches": batches})
            state.batches[day] = Entry(version=version)
        elif state.batches.pop(day, None):
            state.store.batches.path(day).unlink()
        stored = {"version": version, "scorecard": card, "sources": sources_of(experiment, day, arrivals)}
        before = max((earlier for earlier in state.versions if earlier < day), default=None)
        previous = state.store.last_published(before) if before else {}
        state.store.write(day, stored | {"revision": revision(stored, state.store.last_published(day), previous)})
        state.index[day] = Entry(version=version, parcels=ids, at=now(), posteriors=bool(batches))

    def _listed(self, state: MergeState) -> dict[str, dict[str, str | None]]:
        """The parcel ids that each region lists, by day."""
        listings = {r: self.manifests[r].experiments.get(state.experiment.name) for r in state.experiment.regions}
        return {r: {str(day): id_ for day, id_ in each.parcels.items()} for r, each in listings.items() if each}

    def _receipts(self, state: MergeState) -> dict[str, Document]:
        """A day without a receipt asks the regions for its distributions."""
        if state.decided:  # it needs none, whatever the regions send
            at, receipts = state.store.decision_path.stat().st_mtime_ns // 1000, dict[str, Document]()
            for region, parcels in self._listed(state).items():
                for day, parcel in parcels.items():
                    receipts.setdefault(day, {"at": at, "parcels": {}})["parcels"][region] = parcel
            return receipts
        # A stored scorecard that cannot be replaced yet asks for nothing: distributions would be held for ever.
        settled = sorted(state.index.keys() - {*state.stale, *state.withdrawn})
        return {str(day): {"at": state.index[day]["at"], "parcels": state.index[day]["parcels"]} for day in settled}

    def _newest_seen(self) -> dict[str, int]:
        return self._seen() | {name: each.written_at for name, each in self.manifests.items() if each.written_at}

    def _expire(self, *, dry_run: bool) -> bool:
        expired = [
            self.exchange.expire(state.experiment, region, parcels, dry_run=dry_run)
            for state in self.states.values()
            for region, parcels in self._listed(state).items()
        ]
        return self.exchange.expire_abandoned(self.host.experiments, dry_run=dry_run) or any(expired)

    def untidy(self) -> str | None:
        """A fingerprint of what `tidy` would change, or None."""
        chores: list[object] = [state.withdrawn for state in self.states.values() if state.withdrawn]
        for name, state in self.states.items():
            if (receipts := self._receipts(state)) != self.exchange.receipts(name):
                chores.append((name, receipts))
        if (newest := self._newest_seen()) != self._seen():
            chores.append(newest)
        if self._expire(dry_run=True):
            chores.append("expired distributions")
        return fingerprint(chores) if chores else None

    def tidy(self) -> None:
        """Withdraws scorecards that have lost a region, tells the regions what is merged, and lets distributions go."""
        if (newest := self._newest_seen()) != self._seen():
            documents.write(self.folder / "seen.json", {"regions": newest})
        for name, state in self.states.items():
            state.store.withdraw(state.withdrawn)
            state.index = {day: entry for day, entry in state.index.items() if day not in state.withdrawn}
            state.withdrawn = []
            self.exchange.write_receipts(name, self._receipts(state))
        self._expire(dry_run=False)
