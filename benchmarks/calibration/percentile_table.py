"""Coverage of one arm's 95th percentile, beside the table of Deng, Knoblich and Lu (KDD 2018)."""

import numpy as np
from numpy.random import Generator
from scipy import optimize, stats

from ab_assets.stats.estimates import Z_95
from benchmarks.calibration.populations import normal_rows, skewed_rows
from benchmarks.calibration.simulation import experiment_of, merged_arm

PUBLISHED = {
    ("normal", 100): 0.947,
    ("normal", 1000): 0.955,
    ("normal", 10_000): 0.950,
    ("log-normal", 100): 0.920,
    ("log-normal", 1000): 0.947,
    ("log-normal", 10_000): 0.948,
}
_MODELS = {"normal": (normal_rows, stats.norm()), "log-normal": (skewed_rows, stats.lognorm(1))}


def coverage(model: str, units: int, replications: int, random: Generator) -> tuple[float, float]:
    """Of the arm's interval, and of `value` ± 1.96 `se`. A run with no interval counts as a miss."""
    population, effect = _MODELS[model]
    unit_effects = effect.ppf((np.arange(200_000) + 0.5) / 200_000)
    truth = optimize.brentq(lambda value: effect.cdf(value - unit_effects).mean() - 0.95, 0, 100)
    metric = experiment_of({"p95": {"kind": "percentile", "each": "x", "at": 95}}).metrics["p95"]
    outer = symmetric = 0
    for _ in range(replications):
        arms = [merged_arm(metric, population, random, units)]
        (estimate,) = metric.estimate(arms, arms)
        if estimate.interval and estimate.se is not None:
            outer += estimate.interval[0] <= truth <= estimate.interval[1]
            symmetric += abs(estimate.value - truth) <= Z_95 * estimate.se
    return outer / replications, symmetric / replications


def meets(measured: float, published: float) -> bool:
    return abs(measured - published) <= 0.01 or abs(measured - 0.95) <= abs(published - 0.95)
