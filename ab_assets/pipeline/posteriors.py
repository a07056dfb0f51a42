"""Fitting the batches that the merge has left, and storing the posteriors beside their scorecards."""

from datetime import date

from ab_assets.bayes import SamplerError
from ab_assets.documents import Document
from ab_assets.pipeline.sides import Bounds
from ab_assets.progress import track
from ab_assets.scorecard.day_files import Entry
from ab_assets.scorecard.merge import Merge
from ab_assets.scorecard.merge_state import MergeState
from ab_assets.scorecard.posteriors import posteriors_of, without_posteriors


def fit_posteriors(merge: Merge, bounds: Bounds) -> None:
    """If the sampler cannot run, the reason is stored in their place, and the batches stay for the next attempt."""
    states = [merge.states[name] for name in bounds.experiments(merge.states)]
    due = [(state, days) for state in states if (days := bounds.days(state.unfitted))]
    failure = None
    for state, days in track(due, len(due), "fitting posteriors"):
        store = state.store
        inputs = {day: (store.read_unfitted(day)["scorecard"], store.batches.read(day)["batches"]) for day in days}
        if failure is None:
            try:
                fitted = posteriors_of(state.experiment, inputs, (max(state.index), store.folder / "draws"))
            except SamplerError as error:
                failure = str(error)
        if failure is not None:
            fitted = {day: without_posteriors(card, batches, failure) for day, (card, batches) in inputs.items()}
        _store(state, fitted, failure)


def _store(state: MergeState, fitted: dict[date, Document], failure: str | None) -> None:
    store = state.store
    with store.posteriors.rewriting(()) as state.posteriors:
        for day, document in fitted.items():
            store.posteriors.write(day, document | {"version": state.versions[day]})
            found = [result for result in document["results"] if result["posterior"]]
            unsound = [f"{r['metric']}: {r['posterior']['note']}" for r in found if not r["posterior"]["sound"]]
            summary = {"posteriors": len(found), "unsound": unsound, "failure": failure}
            state.posteriors[day] = Entry(version=state.versions[day], summary=summary)
    if failure is None:
        store.batches.withdraw(fitted)
        state.batches = store.batches.index()
