"""NUTS against quadrature, over 40 seeds. `pytest -s` prints the table in docs/posteriors.md."""

import csv
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from bayes_json import compare
from bayes_quadrature import Quadrature

from ab_assets.bayes import fit_arms, generate_batches
from ab_assets.stats.batches import BatchCounts

SEEDS = 40
SHARES = np.array([0.025, 0.25, 0.5, 0.75, 0.975])


def reference(arm):
    batches = generate_batches()
    return batches["successes"][arm::2], batches["trials"][arm::2]


def generated(conc1, conc0, trials):
    return generate_batches([conc1], [conc0], batches=len(trials), trials=trials)["successes"], trials


def litters(group):
    if "AB_ASSETS_REAL_DATA" not in os.environ:
        pytest.skip("AB_ASSETS_REAL_DATA is not set")
    with Path(os.environ["AB_ASSETS_REAL_DATA"], "weil_litters.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["group"] == group]
    return [int(row["y"]) for row in rows], [int(row["n"]) for row in rows]


CASES = {
    "reference, arm 0": lambda: reference(0),
    "reference, arm 1": lambda: reference(1),
    "Weil's litters, control": lambda: litters("CTRL"),
    "Weil's litters, treated": lambda: litters("TREAT"),
    "one batch": lambda: ([37], [200]),
    "no successes": lambda: ([0] * 6, [200] * 6),
    "all successes": lambda: ([200] * 6, [200] * 6),
    "5 million trials a batch": lambda: generated(3000, 7000, [5_000_000] * 14),
    "the same, with no over-dispersion": lambda: generated(3e12, 7e12, [5_000_000] * 14),
    "a million units of one trial": lambda: generated(1, 9, np.ones(10**6, dtype=int)),
    "the same, with no successes": lambda: (np.zeros(10**6, dtype=int), np.ones(10**6, dtype=int)),
    "a million units of 1-6 trials": lambda: generated(2, 9, 1 + np.arange(10**6) % 6),
}


@pytest.mark.parametrize("case", CASES)
def test_nuts_matches_quadrature_with_good_diagnostics_for_every_seed(case):
    successes, trials = CASES[case]()
    exact, counts = Quadrature(successes, trials), BatchCounts.of(successes, trials)
    fits = [fit_arms([counts], seed=seed)[0] for seed in range(SEEDS)]

    r_hat, ess = max(fit.run.r_hat for fit in fits), min(fit.run.ess for fit in fits)
    divergent = max(fit.run.divergences / fit.run.transitions for fit in fits)
    assert r_hat < 1.01
    assert ess > 1000
    assert divergent <= 0.001

    worst_seed = worst_pooled = 0
    for parameter in ("rate", "conc1", "conc0") if max(trials) > 1 else ("rate",):
        draws = np.array([getattr(fit.draws, parameter).ravel() for fit in fits])
        errors = (draws[:, :, None] < exact.quantiles(parameter, SHARES)).mean(axis=1) - SHARES
        # Each seed is as good as 1,000 independent draws, and together they show no bias.
        assert np.all(np.abs(errors) < 4 * np.sqrt(SHARES * (1 - SHARES) / 1000))
        assert np.all(np.abs(errors.mean(axis=0)) < 4.5 * errors.std(axis=0, ddof=1) / np.sqrt(SEEDS))
        worst_seed = max(worst_seed, np.abs(errors).max())
        worst_pooled = max(worst_pooled, np.abs(errors.mean(axis=0)).max())
    again = sum(fit.run.transitions > fit.draws.rate.size for fit in fits)
    print(
        f"\n| {case} | {r_hat:.4f} | {ess:,.0f} | {divergent:.3%} | {again} | {worst_seed:.3f} | {worst_pooled:.4f} |"
    )


def test_comparison_of_litters_matches_quadrature():
    arms = [litters("CTRL"), litters("TREAT")]
    control, treatment = (Quadrature(*arm) for arm in arms)
    assert (control.mean_rate(), treatment.mean_rate()) == pytest.approx((0.8852, 0.7343), abs=1e-4)
    posterior = compare(*fit_arms([BatchCounts.of(*arm) for arm in arms]))
    assert posterior["control"]["rate"]["mean"] == pytest.approx(control.mean_rate(), abs=0.003)
    assert posterior["treatment"]["rate"]["mean"] == pytest.approx(treatment.mean_rate(), abs=0.005)
    assert posterior["prob_greater"] == pytest.approx(0.015, abs=0.005)


@pytest.mark.parametrize("higher_is_better", [True, False])
def test_chance_lift_and_loss_match_quadrature(higher_is_better):
    arms = [([50, 61, 48, 70, 66], [200] * 5), ([64, 58, 75, 59, 71], [200] * 5)]
    control, treatment = (Quadrature(*arm) for arm in arms)
    mass = np.outer(control.mass.sum(axis=1), treatment.mass.sum(axis=1))
    gain = treatment.rate - control.rate[:, None]

    posterior = compare(*fit_arms([BatchCounts.of(*arm) for arm in arms]), higher_is_better=higher_is_better)

    better = gain if higher_is_better else -gain
    assert posterior["prob_greater"] == pytest.approx(mass[gain > 0].sum(), abs=0.025)
    assert posterior["prob_better"] == pytest.approx(mass[better > 0].sum(), abs=0.025)
    assert posterior["expected_loss"] == pytest.approx((mass * np.maximum(-better, 0)).sum(), abs=0.002)
    for name, share, tolerance in [("low", 0.025, 0.012), ("median", 0.5, 0.035), ("high", 0.975, 0.012)]:
        assert mass[gain / control.rate[:, None] < posterior["lift"][name]].sum() == pytest.approx(share, abs=tolerance)


@pytest.mark.parametrize("case", ["reference, arm 0", "5 million trials a batch", "a million units of one trial"])
def test_svi_converges_to_the_exact_rate(case):
    successes, trials = CASES[case]()
    low, median, high = Quadrature(successes, trials).quantiles("rate", [0.025, 0.5, 0.975])
    counts = BatchCounts.of(successes, trials)
    for seed in range(5):
        (fit,) = fit_arms([counts], method="svi", seed=seed)
        assert fit.sound
        assert np.median(fit.draws.rate) == pytest.approx(median, abs=0.03 * (high - low))
        assert 0.7 < np.ptp(np.quantile(fit.draws.rate, [0.025, 0.975])) / (high - low) < 1.1
        assert fit.run.losses[-100:].mean() < fit.run.losses[0] - 1


def test_ranks_of_true_values_are_uniform():
    script = Path(__file__).parents[2] / "benchmarks" / "posteriors_calibration.py"
    done = subprocess.run([sys.executable, script, "--data-sets", "200"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "| `rate` | 200 |" in done.stdout
