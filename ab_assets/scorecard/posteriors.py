"""The posteriors of global scorecards: the counts that they need, and fitting them."""

from collections.abc import Collection, Iterator, Mapping
from datetime import date
from pathlib import Path

import numpy as np

from ab_assets import bayes
from ab_assets.bayes.terms import check_trials, total
from ab_assets.boundary.parcel import Tally
from ab_assets.documents import Document
from ab_assets.errors import InputError
from ab_assets.fingerprints import folder_name
from ab_assets.metrics.experiment import Experiment
from ab_assets.metrics.metric import BY_UNIT, Metric
from ab_assets.metrics.ratio import Ratio
from ab_assets.metrics.summary import Summary
from ab_assets.scorecard.batch_pairs import paired_counts
from ab_assets.scorecard.fitted import FittedResult, add_note, as_document
from ab_assets.stats.batches import BATCH_COUNTS, BatchCounts, PairedCounts
from ab_assets.stats.frequencies import Frequencies

_Key = tuple[date, str, str]  # day, metric and variant
_PAIRED, _BY_PHASE = "paired", "phase"
_NO_BATCHES = "it needs whole numbers of successes, no more than the trials, in batches from every region"


def batches_to_fit(experiment: Experiment, tally: Tally, card: Document) -> Document:
    """The counts that each metric's posterior needs, to be stored as JSON. A metric without any gets a note."""
    batches = {}
    for name, metric in experiment.metrics.items():
        results = _results(card, [name])
        if metric.batch and any(result["control"]["value"] is not None for result in results):
            try:
                strata = tally.metrics[metric.fingerprint].whole.values()
                batches[name] = _batches(metric, [arms for arms in strata if any(arm.moments.count for arm in arms)])
            except InputError as error:
                for result in results:
                    add_note(result, _no_posterior(error))
    return batches


def _batches(metric: Metric, strata: list[list[Summary]]) -> list[BatchCounts] | dict[str, list[PairedCounts]]:
    """Each arm's counts for the Beta-Binomial model, or each treatment's beside the control's for the paired one."""
    counts = [metric.batch_counts(arm) for arms in strata for arm in arms]
    if not all(counts):
        raise InputError(_NO_BATCHES)
    every = list(filter(None, counts))
    variants = len(strata[0])
    for arm in range(variants):
        check_trials(sum(total(each.trials) for each in every[arm::variants]))
    # Fitted apart, arms would differ by their mix of strata.
    if metric.batch == BY_UNIT and len(strata) == 1:
        return every
    ratio = isinstance(metric, Ratio)
    return {_PAIRED: [paired_counts([(arms[0], arms[t]) for arms in strata], ratio=ratio) for t in range(1, variants)]}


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
    arms: dict[_Key, BatchCounts] = {}
    pairs: dict[_Key, PairedCounts] = {}
    for day, (card, batches) in days.items():
        for metric, stored in batches.items():
            keys = [(day, metric, variant) for variant in card["units"]]
            if isinstance(stored, dict):
                listed = zip(keys[1:], stored[_PAIRED], strict=True)
                pairs |= {key: PairedCounts.of(**pair) for key, pair in listed if pair["trials"][0]}
            else:
                arms |= {key: _counts(arm) for key, arm in zip(keys, stored, strict=True) if arm["trials"]["values"]}
    fitted = bayes.sampler.fit(list(arms.values()), list(pairs.values())) if arms or pairs else ([], [])
    arm_fits, pair_fits = dict(zip(arms, fitted[0], strict=True)), dict(zip(pairs, fitted[1], strict=True))

    def results(day: date, card: Document, batches: Document) -> Iterator[FittedResult]:
        for result in _results(card, batches):
            control, key = ((day, result["metric"], variant) for variant in (_control(card), result["variant"]))
            higher = result["better"] == "higher"
            if key in pair_fits:
                yield _fitted(experiment, result, bayes.compare_pair(pair_fits[key], higher_is_better=higher))
            elif key in arm_fits and control in arm_fits:
                yield _fitted(
                    experiment, result, bayes.compare(arm_fits[control], arm_fits[key], higher_is_better=higher)
                )

    if draws and draws[0] in days:
        newest, folder = draws
        fits: dict[_Key, bayes.ArmFit | bayes.PairedFit] = {**arm_fits, **pair_fits}
        _save_draws(folder, _control(days[newest][0]), {key[1:]: fit for key, fit in fits.items() if key[0] == newest})
    return {day: as_document(results(day, *stored)) for day, stored in days.items()}


def _control(card: Document) -> str:
    return str(next(iter(card["units"])))


def _counts(stored: Document) -> BatchCounts:
    tables = (stored[name] for name in BATCH_COUNTS)
    return BatchCounts(*(Frequencies(*np.array([each["values"], each["counts"]], np.int64)) for each in tables))


def _fitted(experiment: Experiment, result: Document, posterior: bayes.Posterior) -> FittedResult:
    metric = experiment.metrics.get(result["metric"])
    batch, note = metric.batch if metric else BY_UNIT, None
    if batch == BY_UNIT and posterior.model == "paired":
        batch = _BY_PHASE
    if not posterior.sound:
        note = f"The posterior is not sound. {posterior.note or ''}".strip()
    elif _moves_against_the_ratio(posterior, result):
        note = "The posterior is of the average batch's rate, which moves against the overall ratio."
    return FittedResult(result["metric"], result["variant"], posterior.to_dict() | {"batch": batch}, note)


def _moves_against_the_ratio(posterior: bayes.Posterior, result: Document) -> bool:
    # Without concentrations, the posterior is of the overall rate.
    if posterior.prob_greater is None or not (posterior.control.conc1 or posterior.treatment.conc1):
        return False
    return bool(result["diff"] and (posterior.prob_greater > 0.5) != (result["diff"] > 0))


def _save_draws(folder: Path, control: str, fits: dict[tuple[str, str], bayes.ArmFit | bayes.PairedFit]) -> None:
    by_metric: dict[str, dict[str, bayes.ArmFit | bayes.PairedFit]] = {}
    for (metric, variant), fit in fits.items():
        first = {control: fit.control} if isinstance(fit, bayes.PairedFit) else {}
        by_metric.setdefault(f"{folder_name(metric)}.nc", {**first})[variant] = fit
    for name, arms in by_metric.items():
        bayes.save_draws(folder / name, arms)
    for path in folder.glob("*"):
        if path.name not in by_metric:
            path.unlink()
