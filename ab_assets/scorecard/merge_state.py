"""Which of an experiment's days can be merged, and which are. Finding that out writes nothing."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date

from ab_assets import documents
from ab_assets.boundary.exchange import run_again
from ab_assets.documents import DamagedError
from ab_assets.fingerprints import fingerprint
from ab_assets.metrics.experiment import Experiment
from ab_assets.scorecard.card import Card
from ab_assets.scorecard.day_files import Entry
from ab_assets.scorecard.manifests import Listing, Manifest
from ab_assets.scorecard.store import ScorecardStore


@dataclass
class MergeState:
    experiment: Experiment
    store: ScorecardStore
    index: dict[date, Entry]
    batches: dict[date, Entry]
    posteriors: dict[date, Entry]
    parcels: dict[date, dict[str, str]] = field(default_factory=dict)  # ids, for the days that every region has made
    versions: dict[date, str] = field(default_factory=dict)
    withdrawn: list[date] = field(default_factory=list)  # stored, but a region no longer has the day
    problems: list[str] = field(default_factory=list)
    decided: bool = False  # then nothing of it is merged or withdrawn

    def is_current(self, day: date) -> bool:
        entry = self.index.get(day)
        if not entry or entry["version"] != self.versions.get(day):
            return False
        # Lost posteriors need the batches, which only merging gives.
        return not entry.get("posteriors") or self._has(self.posteriors, day) or self._has(self.batches, day)

    def _has(self, index: dict[date, Entry], day: date) -> bool:
        return day in index and index[day]["version"] == self.index[day]["version"]

    @property
    def current(self) -> list[date]:
        return list(filter(self.is_current, self.versions))

    @property
    def stale(self) -> list[date]:
        return [day for day in self.versions if not self.is_current(day)]

    @property
    def unfitted(self) -> list[date]:
        """Merged, but their posteriors are yet to be fitted."""
        return [day for day in self.current if self._has(self.batches, day)]

    def fitted(self, day: date) -> Entry | None:
        return self.posteriors[day] if day in self.index and self._has(self.posteriors, day) else None

    @property
    def sampler_failure(self) -> str | None:
        """Says why posteriors are missing, if the sampler could not run."""
        reasons = (fitted["summary"]["failure"] for day in self.current if (fitted := self.fitted(day)))
        reason = next(filter(None, reasons), None)
        return reason and f"There are no posteriors: {reason}. The next run tries again."

    def current_card(self, day: date) -> Card | None:
        return Card.from_dict(self.store.read_unfitted(day)["scorecard"]) if self.is_current(day) else None


def merge_state(experiment: Experiment, store: ScorecardStore, manifests: Mapping[str, Manifest]) -> MergeState:
    state = MergeState(experiment, store, store.index(), store.batches.index(), store.posteriors.index())
    try:
        state.decided = bool(store.decided)
    except DamagedError as error:
        state.decided, state.problems = True, [str(error)]
    if state.decided:
        return state
    listings: dict[str, Listing] = {}
    for region in experiment.regions:
        manifest = manifests[region]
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
    if not unheard:
        _chain_versions(state, listings)
    failure = documents.read_if_whole(store.folder / "failure.json")
    if failure and failure.get("version") in state.versions.values():
        state.problems.append(failure["message"])
    return state


def _chain_versions(state: MergeState, listings: Mapping[str, Listing]) -> None:
    """A day's thresholds depend on the looks before it, so each version includes the one before."""
    version = state.experiment.analysis_fingerprint
    shared = set.intersection(*(set(listing.parcels) for listing in listings.values()))
    for day in sorted(filter(state.experiment.covers, shared)):
        ids = {region: parcel for region, listing in listings.items() if (parcel := listing.parcels[day])}
        if len(ids) < len(listings):
            return
        version = fingerprint(version, day, ids)
        state.parcels[day], state.versions[day] = ids, version
