"""The posterior predictive check: do batches drawn from the fitted model differ as much as the real ones?

The spread is √(Σ(y − n·p)² / Σn²), with p the pooled rate: the batch rates' deviation, weighted by size.
"""

import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from ab_assets.bayes.arm import ArmFit
from ab_assets.bayes.terms import Floats, condense, total
from ab_assets.stats.batches import BatchCounts
from ab_assets.stats.frequencies import Frequencies

_REPLICATES = 400
_SIMULATED_BATCHES = 64


@dataclass(frozen=True)
class Spread:
    """The observed spread, the model's 95% range for it, and the share `p` of replicates that spread more."""

    observed: float
    low: float
    high: float
    p: float


def check_spread(fit: ArmFit) -> Spread | None:
    """None where there is nothing to check: one batch, one trial in each, or the paired model."""
    _, conc1, conc0 = fit.draws
    if conc1 is None or conc0 is None or fit.batches < 2:
        return None
    stride = conc1.size // _REPLICATES
    squares = _replicate(fit.counts.trials, conc1.reshape(-1, 1)[::stride], conc0.reshape(-1, 1)[::stride], fit.seed)
    scale = float(total(fit.counts.trials, 2))
    observed, replicated = math.sqrt(_observed_squares(fit.counts) / scale), np.sqrt(squares / scale)
    low, high = np.quantile(replicated, [0.025, 0.975]).tolist()
    tied = np.isclose(replicated, observed, rtol=1e-9, atol=0)
    p = np.where(tied, 0.5, replicated > observed).mean()
    return Spread(observed, low, high, float(p))


def _observed_squares(counts: BatchCounts) -> float:
    """Σ(y − n·p)². No batch's y is known beside its n, but (n − y)² gives Σny away."""
    yy, ff, nn = (total(each, 2) for each in (counts.successes, counts.failures, counts.trials))
    pooled = Fraction(total(counts.successes), total(counts.trials))
    return float(yy - pooled * (nn + yy - ff) + pooled**2 * nn)


def _replicate(trials: Frequencies, conc1: Floats, conc0: Floats, seed: int) -> Floats:
    """Σ(y − n·p)² for each draw. The largest batches are simulated; the sum over all others comes from its moments."""
    random = np.random.default_rng(seed)
    larger = np.cumsum(trials.counts[::-1])[::-1] - trials.counts
    simulated = np.clip(_SIMULATED_BATCHES - larger, 0, trials.counts)
    n = np.repeat(trials.values, simulated)
    y = random.binomial(n, random.beta(conc1, conc0, (len(conc1), len(n))))

    left = trials.counts > simulated
    sizes, weights = condense(Frequencies(trials.values[left], (trials.counts - simulated)[left]))
    expected_successes = (sizes * weights).sum() * conc1 / (conc1 + conc0)
    pooled = (y.sum(axis=1, keepdims=True) + expected_successes) / float(total(trials))
    squares: Floats = ((y - n * pooled) ** 2).sum(axis=1)
    if not left.any():
        return squares
    second, fourth = central_moments(sizes, conc1, conc0)
    mean = (second * weights).sum(axis=1)
    variance = np.maximum(((fourth - second**2) * weights).sum(axis=1), (1e-9 * mean) ** 2)
    squares += random.gamma(mean**2 / variance, variance / mean)
    return squares


def central_moments(n: Floats, conc1: Floats, conc0: Floats) -> tuple[Floats, Floats]:
    """The second and fourth of a Beta-Binomial."""
    c = conc1 + conc0
    pq = conc1 * conc0 / c**2
    second = n * pq * (c + n) / (c + 1)
    shape = c * (c - 1 + 6 * n) + 6 * n**2 + 3 * pq * (c**2 * (n - 2) - c * n * (6 - n) - 6 * n**2)
    return second, second * shape / ((c + 2) * (c + 3))
