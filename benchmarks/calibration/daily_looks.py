"""The product's verdict, read on every day of generated experiments."""

from collections import Counter
from collections.abc import Iterator, Mapping
from datetime import date, timedelta

import numpy as np
from numpy.random import Generator
from scipy import stats

from ab_assets.boundary.parcel import MetricTally, Parcel, Stratum, Tally
from ab_assets.metrics.experiment import Experiment
from ab_assets.metrics.summary import Summary
from ab_assets.scorecard.analysis import regional_scorecard
from ab_assets.scorecard.card import Card
from ab_assets.scorecard.history import Past
from ab_assets.scorecard.schedule import Look
from ab_assets.stats.moments import Floats, Moments
from benchmarks.calibration.simulation import START, experiment_of
from benchmarks.calibration.trials import Counts, Totals, Trial, conversion, plain_test, revenue

_RARE, _COMMON = ("0.1% convert", conversion(0.001)), ("30% convert", conversion(0.3))
_USUAL, _REVENUE = ("3% convert", conversion(0.03)), ("skewed revenue", revenue)
TRIALS = [
    *(Trial(*_RARE, units, (share,)) for units in (100_000, 5_000_000) for share in (0.5, 0.1, 0.01)),
    Trial(*_RARE, 100_000, (0.9,)),
    *(Trial(*_USUAL, 20_000, (share,)) for share in (0.5, 0.1, 0.01)),
    *(Trial(*_COMMON, 300, (share,)) for share in (0.5, 0.1)),
    *(Trial(*_REVENUE, 20_000, (share,)) for share in (0.5, 0.1, 0.01)),
    Trial(*_REVENUE, 1_000),
    Trial(*_COMMON, 5_000_000, looks=7),
    Trial(*_REVENUE, 20_000, (0.1,), looks=7),
    Trial(*_USUAL, 20_000, looks=90),
    Trial(*_RARE, 1_000_000, (0.1,), looks=90),
    Trial(*_REVENUE, 10_000, looks=90),
    Trial(*_USUAL, 20_000, one_day=True),
    Trial(*_RARE, 100_000, (0.1,), one_day=True),
    Trial(*_REVENUE, 20_000, one_day=True),
    Trial(*_USUAL, 20_000, (0.1, 0.5)),
    Trial(*_RARE, 100_000, (0.01, 0.1, 0.5)),
    Trial(*_REVENUE, 20_000, (0.01, 0.1, 0.5)),
]


def day_of(look: int) -> date:
    """Counting from 0."""
    return START + timedelta(days=int(look))


def experiment_for(trial: Trial, metrics: Mapping[str, str], *, end: bool = True, **keys: object) -> Experiment:
    """`metrics` says which side of each is better."""
    first, *later = ({"a": round(1 - share, 6), "b": share} for share in trial.shares)
    phases = [
        {"from": str(day_of(np.argmax(trial.strata == stratum))), "variants": split}
        for stratum, split in enumerate(later, 1)
    ]
    specs = {name: {"kind": "mean", "sum": name, "better": better} for name, better in metrics.items()}
    return experiment_of(
        specs, variants=first, phases=phases, end=str(day_of(trial.looks - 1)) if end else None, **keys
    )


def enrolments(trial: Trial, units: Counts) -> Iterator[dict[int, Stratum]]:
    """At each look, from one run's units by look, stratum and arm."""
    strata: dict[int, Stratum] = {}
    for look, (stratum, new) in enumerate(zip(trial.strata.tolist(), np.diff(units, axis=0, prepend=0), strict=True)):
        assigned = dict(strata[stratum].assigned) if stratum in strata else {}
        if new.any():
            assigned[str(day_of(look))] = tuple(new[stratum].tolist())
        strata = strata | {stratum: Stratum(tuple(units[look, stratum].tolist()), assigned)}
        yield strata


def _summary(units: int, total: float, squares: float) -> Summary:
    mean = total / max(units, 1)
    return Summary(Moments(units, np.array([mean]), np.zeros(1), np.array([[max(squares - total * mean, 0.0)]])))


def cards(trial: Trial, experiment: Experiment, totals: Mapping[str, Totals], run: int) -> Iterator[Card]:
    """One run's scorecard on each day, from each metric's totals."""
    past, units = Past(), next(iter(totals.values())).units[run]
    listed = {
        experiment.metrics[name].fingerprint: np.stack([own[run] for own in parts], -1)
        for name, parts in totals.items()
    }
    for look, strata in enumerate(enrolments(trial, units)):
        metrics = {
            key: MetricTally(
                {
                    stratum: {None: [_summary(int(n), *sums) for n, *sums in own[look, stratum].tolist()]}
                    for stratum in strata
                }
            )
            for key, own in listed.items()
        }
        tally = Tally(tuple(units[look].sum(axis=0).tolist()), strata=strata, metrics=metrics)
        card = regional_scorecard(experiment, Parcel("eu", experiment.name, day_of(look), "", tally), past)
        yield card
        past.add(Look(experiment, day_of(look)), card)


def verdict_rates(trial: Trial, experiment: Experiment, totals: Mapping[str, Totals], possible: Floats) -> Counter[str]:
    """The share of runs that ever have each verdict. A run is read up to the last look that `possible` marks."""
    found: Counter[str] = Counter()
    for run in np.flatnonzero(possible.any(axis=1)):
        looks = range(np.flatnonzero(possible[run])[-1] + 1)
        found.update({card.verdict for _, card in zip(looks, cards(trial, experiment, totals, run), strict=False)})
    return Counter({verdict: count / len(possible) for verdict, count in found.items()})


def lowest_bounds(trial: Trial, *, end: bool) -> Floats:
    """No valid test passes a z below that of a single look with all the alpha spent so far, here with room to spare.

    The always-valid test never passes one below 3.03. The product's z is never above Welch's, so a run that stays
    below these has no verdict and need not be read.
    """
    return 0.95 * stats.norm.isf(0.025 * np.arange(1, trial.looks + 1) / trial.looks) if end else np.array(2.9)


def without_effect(trial: Trial, totals: Totals, *, end: bool, screen: bool = True) -> Counter[str]:
    experiment = experiment_for(trial, {"goal": "higher"}, end=end, goals=["goal"])
    t, _ = plain_test(trial, totals)
    possible = (np.abs(t) > lowest_bounds(trial, end=end)) | (not screen)
    return verdict_rates(trial, experiment, {"goal": totals}, possible)


def margin_for(trial: Trial, totals: Totals) -> float:
    """One that a harmless treatment would usually rule out by the end, but at most 50%."""
    units, sums, squares = (own[:, -1].sum(axis=1).mean(axis=0) for own in totals)
    mean = sums.sum() / units.sum()
    relative_se = np.sqrt((squares.sum() / units.sum() - mean**2) * (1 / units).sum()) / mean
    return min(float(f"{3 * relative_se:.1g}"), 0.5)


def ships_at_margin(trial: Trial, margin: float, runs: int, random: Generator) -> float:
    """The goal gains beyond doubt, and a guardrail is harmed by just its margin.

    The highest rate of four: with and without an end, and with lower or higher as the better side.
    """
    rates = []
    for better, direction in (("higher", 1), ("lower", -1)):
        guardrail = trial.totals(random, runs, -direction * margin)
        means = np.array([1.0, 100.0])
        goal = Totals(guardrail.units, guardrail.units * means, guardrail.units * (means**2 + 1e-4))
        t, _ = plain_test(trial, guardrail, -direction * margin)
        keys = {"goals": ["goal"], "guardrails": ["guardrail"], "margins": {"guardrail": margin}}
        for end in (True, False):
            experiment = experiment_for(trial, {"goal": "higher", "guardrail": better}, end=end, **keys)
            possible = direction * t > lowest_bounds(trial, end=end)
            rates.append(verdict_rates(trial, experiment, {"goal": goal, "guardrail": guardrail}, possible)["ship"])
    return max(rates)
