"""Rank-normalised R-hat and bulk effective sample size (Vehtari et al., 2021), as ArviZ defines them."""

from functools import cache
from statistics import NormalDist

import numpy as np

from ab_assets.bayes.terms import Floats


def r_hat_and_ess(draws: Floats) -> tuple[float, float]:
    """Of draws shaped (chain, draw). A chain that never moves gives an R-hat that is large or infinite."""
    halves = draws.reshape(2 * len(draws), -1)
    bulk, tails = _normal_scores(halves), _normal_scores(np.abs(halves - np.median(halves)))
    if not np.ptp(bulk, axis=1).any():
        return np.inf, 0.0
    return max(_r_hat(bulk), _r_hat(tails)), _ess(bulk)


@cache
def _score_of_half_rank(size: int) -> Floats:
    quantile = NormalDist().inv_cdf
    return np.array([quantile((1 + half / 2 - 3 / 8) / (size + 1 / 4)) for half in range(2 * size - 1)])


def _normal_scores(draws: Floats) -> Floats:
    """Ties share their average rank."""
    _, distinct, ties = np.unique(draws, return_inverse=True, return_counts=True)
    scores: Floats = _score_of_half_rank(draws.size)[2 * np.cumsum(ties) - ties - 1][distinct]
    return scores


def _r_hat(chains: Floats) -> float:
    length = chains.shape[1]
    between, within = chains.mean(axis=1).var(ddof=1), chains.var(axis=1, ddof=1).mean()
    return float(np.sqrt(between / within + (length - 1) / length)) if within > 0 else np.inf


def _ess(chains: Floats) -> float:
    length = chains.shape[1]
    means = chains.mean(axis=1)
    spectrum = np.fft.rfft(chains - means[:, None], 2 * length)
    autocovariance = np.fft.irfft((spectrum.real**2 + spectrum.imag**2).mean(axis=0))[:length] / length
    within = autocovariance[0] * length / (length - 1)
    correlation = 1 - (within - autocovariance) / (autocovariance[0] + means.var(ddof=1))
    correlation[0] = 1

    # Geyer: sum pairs of lags while they are positive, and never let a pair exceed the one before.
    pairs = correlation[: (length - 1) // 2 * 2].reshape(-1, 2).sum(axis=1)
    end = np.flatnonzero(np.append(pairs[:-1] <= 0, True))[0]
    time = -1 + 2 * np.minimum.accumulate(pairs[:end]).sum() + max(correlation[2 * end], 0)
    return float(chains.size / max(time, 1 / np.log10(chains.size)))
