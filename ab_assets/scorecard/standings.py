"""Working out where each experiment stands, from the exchange and the global store."""

from datetime import date

from ab_assets.documents import DamagedError
from ab_assets.fingerprints import fingerprint
from ab_assets.scorecard.day_files import Entry
from ab_assets.scorecard.decisions import decided_experiments, decision_of, labels_of
from ab_assets.scorecard.merge import Merge
from ab_assets.scorecard.merge_state import MergeState
from ab_assets.scorecard.standing import Labels, Standing, Wait
from ab_assets.scorecard.store import ScorecardStore
from ab_assets.scorecard.waits import Progress, day_after

_GRAVEST_FIRST = ("stopped", "late", "pending")


def standings_of(merge: Merge) -> dict[str, Standing]:
    """Of every experiment in the config, sound or not, and of those that were decided and then removed."""
    names = dict.fromkeys([*merge.states, *merge.host.faulty_experiments, *decided_experiments(merge.host)])
    return {name: _standing(merge, name, merge.states.get(name)) for name in names}


def standing_of(merge: Merge, name: str) -> Standing:
    """Of one, without looking at the others."""
    return _standing(merge, name, merge.state_of(name) if name in merge.host.experiments else None)


def _standing(merge: Merge, name: str, state: MergeState | None) -> Standing:
    if state:
        experiment, store, posteriors, labels = (
            state.experiment,
            state.store,
            state.posteriors,
            labels_of(state.experiment),
        )
        index = {day: entry for day, entry in sorted(state.index.items()) if day not in state.withdrawn}
        waits = _waits(merge, state)
    else:
        experiment, store, labels = None, ScorecardStore(merge.folder, name), Labels()
        index, posteriors = store.index(), store.posteriors.index()
        fault = merge.host.faulty_experiments.get(name)
        waits = [Wait("stopped", None, None, None, fault)] if fault else []
    versions = {day: fingerprint(_checksum(entry), _checksum(posteriors.get(day))) for day, entry in index.items()}
    try:
        decided = decision_of(store)
    except DamagedError as error:
        return Standing(name, experiment, labels, store, {}, (Wait("stopped", None, None, None, str(error)),))
    if decided:
        decision, labels = decided
        versions[decision.day] = fingerprint(decision)
        return Standing(name, experiment, labels, store, versions, (), decision, store.summary(decision.day))
    summary = store.summary(max(index), index[max(index)]) if index else None
    return Standing(name, experiment, labels, store, versions, tuple(waits), None, summary)


def _checksum(entry: Entry | None) -> str | None:
    return entry["stamp"]["checksum"] if entry else None


def _waits(merge: Merge, state: MergeState) -> list[Wait]:
    experiment = state.experiment
    merged: set[date] = state.index.keys() - {*state.withdrawn}
    day = min(state.stale, default=day_after(experiment, merged))
    waits = [
        wait
        for region in experiment.regions
        for wait in Progress.announced(experiment, region, merge.manifests[region]).waits
        if wait.kind != "pending" or wait.day == day  # a region that is ahead holds nothing up
    ]
    told = {wait.text for wait in waits}
    waits += [Wait("stopped", None, day, None, problem) for problem in state.problems if problem not in told]
    if awaited := merge.awaited_parcel(state):
        waits.append(Wait("pending", None, day, None, awaited))
    return sorted(waits, key=lambda wait: _GRAVEST_FIRST.index(wait.kind))
