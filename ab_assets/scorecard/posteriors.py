"""Adding Beta-Binomial posteriors to stored global scorecards."""

from collections.abc import Collection
from datetime import date

import numpy as np

from ab_assets import bayes
from ab_assets.boundary.parcel import Tally
from ab_assets.documents import Document
from ab_assets.fingerprints import folder_name
from ab_assets.metrics.experiment import Experiment
from ab_assets.metrics.metric import BY_UNIT
from ab_assets.scorecard.store import ScorecardStore
from ab_assets.stats.batches import BatchCounts
from ab_assets.stats.frequencies import Frequencies

_NO_BATCHES = (
    "No posterior: it needs whole numbers of successes, no more than the trials, in batches from every region."
)


def batches_to_fit(experiment: Experiment, tally: Tally, card: Document) -> dict[str, list[BatchCounts]]:
    """Each arm's counts, by metric. Where there are none to be had, the metric's results get a note."""
    batches = {}
    for name, metric in experiment.metrics.items():
        results = [result for result in card["results"] if result["metric"] == name and not result["segment"]]
        if not metric.batch or results[0]["control"]["value"] is None:
            continue
        arms = [metric.batch_counts(arm) for arm in tally.metrics[metric.fingerprint].cells[None]]
        if all(arms):
            batches[name] = list(filter(None, arms))
        else:
            for result in results:
                _add_note(result, _NO_BATCHES)
    return batches


def _add_note(result: Document, note: str) -> None:
    result["note"] = " ".join(filter(None, [result["note"], note]))


def fit_posteriors(experiment: Experiment, store: ScorecardStore, days: Collection[date]) -> None:
    """The merged counts wait in the stored scorecard, and go once they are fitted."""
    stored = {day: document for day in days if (document := store.read(day))["batches"]}
    arms = {
        (day, metric, variant): _counts(arm)
        for day, document in stored.items()
        for metric, listed in document["batches"].items()
        for variant, arm in zip(document["scorecard"]["units"], listed, strict=True)
        if arm["trials"]["values"]
    }
    fits = dict(zip(arms, bayes.sampler.fit(list(arms.values())) if arms else (), strict=True))
    newest = store.days()[-1]
    for day, document in stored.items():
        card = document["scorecard"]
        control = next(iter(card["units"]))
        for result in card["results"]:
            keys = [(day, result["metric"], variant) for variant in (control, result["variant"])]
            if not result["segment"] and all(key in arms for key in keys):
                _add_posterior(experiment, result, [fits[key] for key in keys])
        if day == newest:
            _save_draws(store, {key[1:]: fit for key, fit in fits.items() if key[0] == day})
        store.write(day, document | {"batches": {}})


def _counts(stored: Document) -> BatchCounts:
    return BatchCounts(
        **{
            name: Frequencies(**{k: np.array(v, np.int64) for k, v in counts.items()})
            for name, counts in stored.items()
        }
    )


def _add_posterior(experiment: Experiment, result: Document, fits: list[bayes.ArmFit | str]) -> None:
    control, treatment = fits
    if isinstance(control, str) or isinstance(treatment, str):
        _add_note(result, f"No posterior: {control if isinstance(control, str) else treatment}")
        return
    metric = experiment.metrics.get(result["metric"])
    posterior = bayes.compare(control, treatment, higher_is_better=result["better"] == "higher")
    result["posterior"] = posterior | {"batch": metric.batch if metric else BY_UNIT}
    if not posterior["sound"]:
        _add_note(result, f"The posterior is not sound. {posterior['note'] or ''}".strip())
    elif result["kind"] == "ratio" and result["diff"] and (posterior["prob_greater"] > 0.5) != (result["diff"] > 0):
        _add_note(result, "The posterior is of the average batch's rate, which moves against the overall ratio.")


def _save_draws(store: ScorecardStore, fits: dict[tuple[str, str], bayes.ArmFit | str]) -> None:
    by_metric: dict[str, dict[str, bayes.ArmFit]] = {}
    for (metric, variant), fit in fits.items():
        if not isinstance(fit, str):
            by_metric.setdefault(f"{folder_name(metric)}.nc", {})[variant] = fit
    for name, arms in by_metric.items():
        bayes.save_draws(store.folder / "draws" / name, arms)
    for path in (store.folder / "draws").glob("*"):
        if path.name not in by_metric:
            path.unlink()
