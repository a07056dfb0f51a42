"""The posteriors of global scorecards: the counts that they need, and fitting them."""

from collections.abc import Collection, Iterator, Mapping
from datetime import date
from pathlib import Path

import numpy as np

from ab_assets import bayes
from ab_assets.bayes.terms import likelihood_terms
from ab_assets.boundary.parcel import Tally
from ab_assets.documents import Document
from ab_assets.errors import InputError
from ab_assets.fingerprints import folder_name
from ab_assets.metrics.experiment import Experiment
from ab_assets.metrics.metric import BY_UNIT
from ab_assets.scorecard.fitted import FittedResult, add_note, as_document, with_posteriors
from ab_assets.scorecard.store import ScorecardStore
from ab_assets.stats.batches import BatchCounts
from ab_assets.stats.frequencies import Frequencies

_NO_BATCHES = "it needs whole numbers of successes, no more than the trials, in batches from every region"


def batches_to_fit(experiment: Experiment, tally: Tally, card: Document) -> Document:
    """The counts that each metric's posterior needs, to be stored as JSON. A metric without any gets a note."""
    batches = {}
    for name, metric in experiment.metrics.items():
        results = _results(card, [name])
        if not metric.batch or results[0]["control"]["value"] is None:
            continue
        arms = [metric.batch_counts(arm) for arm in tally.metrics[metric.fingerprint].cells[None]]
        try:
            if not all(arms):
                raise InputError(_NO_BATCHES)
            for arm in filter(None, arms):
                likelihood_terms(arm)  # refuses an arm past the model's limits
            batches[name] = arms
        except InputError as error:
            for result in results:
                add_note(result, _no_posterior(error))
    return batches


def _results(card: Document, metrics: Collection[str]) -> list[Document]:
    return [result for result in card["results"] if result["metric"] in metrics and not result["segment"]]


def _no_posterior(reason: object) -> str:
    return f"No posterior: {reason}."


def without_posteriors(card: Document, batches: Document, reason: str) -> Document:
    """What to store in place of a day's posteriors while the sampler cannot run."""
    return as_document(
        FittedResult(result["metric"], result["variant"], None, _no_posterior(reason))
        for result in _results(card, batches)
    )


def posteriors_of(
    experiment: Experiment, days: Mapping[date, tuple[Document, Document]], draws: tuple[date, Path] | None = None
) -> dict[date, Document]:
    """Fit each day's (scorecard, batches), for `with_posteriors`. Raises `SamplerError` if the sampler cannot run.

    `draws` names one day, and the folder in which its draws replace all others.
    """
    arms = {
        (day, metric, variant): _counts(arm)
        for day, (card, batches) in days.items()
        for metric, listed in batches.items()
        for variant, arm in zip(card["units"], listed, strict=True)
        if arm["trials"]["values"]
    }
    fits = dict(zip(arms, bayes.sampler.fit(list(arms.values())) if arms else (), strict=True))

    def fitted(day: date, card: Document) -> Iterator[FittedResult]:
        control = next(iter(card["units"]))
        for result in _results(card, days[day][1]):
            keys = [(day, result["metric"], variant) for variant in (control, result["variant"])]
            if all(key in arms for key in keys):
                yield _fitted(experiment, result, *(fits[key] for key in keys))

    if draws and draws[0] in days:
        _save_draws(draws[1], {key[1:]: fit for key, fit in fits.items() if key[0] == draws[0]})
    return {day: as_document(fitted(day, card)) for day, (card, _) in days.items()}


def fit_posteriors(experiment: Experiment, store: ScorecardStore, days: Collection[date]) -> None:
    stored = {day: document for day in days if (document := store.read(day))["batches"]}
    inputs = {day: (document["scorecard"], document["batches"]) for day, document in stored.items()}
    for day, fitted in posteriors_of(experiment, inputs, (store.days()[-1], store.folder / "draws")).items():
        with_posteriors(stored[day]["scorecard"], fitted)
        store.write(day, stored[day] | {"batches": {}})


def _counts(stored: Document) -> BatchCounts:
    return BatchCounts(
        **{
            name: Frequencies(**{k: np.array(v, np.int64) for k, v in counts.items()})
            for name, counts in stored.items()
        }
    )


def _fitted(experiment: Experiment, result: Document, control: bayes.ArmFit, treatment: bayes.ArmFit) -> FittedResult:
    metric = experiment.metrics.get(result["metric"])
    posterior = bayes.compare(control, treatment, higher_is_better=result["better"] == "higher")
    note = None
    if not posterior["sound"]:
        note = f"The posterior is not sound. {posterior['note'] or ''}".strip()
    elif result["kind"] == "ratio" and result["diff"] and (posterior["prob_greater"] > 0.5) != (result["diff"] > 0):
        note = "The posterior is of the average batch's rate, which moves against the overall ratio."
    return FittedResult(
        result["metric"], result["variant"], posterior | {"batch": metric.batch if metric else BY_UNIT}, note
    )


def _save_draws(folder: Path, fits: dict[tuple[str, str], bayes.ArmFit]) -> None:
    by_metric: dict[str, dict[str, bayes.ArmFit]] = {}
    for (metric, variant), fit in fits.items():
        by_metric.setdefault(f"{folder_name(metric)}.nc", {})[variant] = fit
    for name, arms in by_metric.items():
        bayes.save_draws(folder / name, arms)
    for path in folder.glob("*"):
        if path.name not in by_metric:
            path.unlink()
