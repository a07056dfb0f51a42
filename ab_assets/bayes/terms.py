"""An arm's likelihood as a table of fixed shape, so that one compiled sampler serves every arm."""

from __future__ import annotations

import numpy as np
from numpy.polynomial import chebyshev
from numpy.typing import NDArray

from ab_assets.errors import InputError
from ab_assets.stats.batches import BatchCounts
from ab_assets.stats.frequencies import Frequencies

Floats = NDArray[np.float64]

# The log likelihood grows as n·ln n. Past this size its rounding error would pass 0.01.
MAX_TRIALS = 10**12
NODES_PER_OCTAVE = 16
MAX_TERMS = NODES_PER_OCTAVE * MAX_TRIALS.bit_length()

_NODES = chebyshev.chebpts1(NODES_PER_OCTAVE)
_MOMENTS_TO_WEIGHTS = np.linalg.inv(chebyshev.chebvander(_NODES, NODES_PER_OCTAVE - 1))


def total(frequencies: Frequencies, power: int = 1) -> int:
    """The sum of a power of the values, in integers that cannot overflow."""
    pairs = zip(frequencies.values.tolist(), frequencies.counts.tolist(), strict=True)
    return sum(value**power * count for value, count in pairs)


def condense(frequencies: Frequencies) -> tuple[Floats, Floats]:
    """A few points and weights that sum a smooth function as the positive values and their counts do.

    Within an octave, lnΓ(x + k) equals its Chebyshev interpolant in k to rounding error, whatever x is.
    """
    kept = frequencies.values > 0
    values, counts = frequencies.values[kept].astype(float), frequencies.counts[kept].astype(float)
    if len(values) <= NODES_PER_OCTAVE:
        return values, counts
    octave_starts = np.flatnonzero(np.diff(np.frexp(values)[1])) + 1
    points, weights = [], []
    for k, weight in zip(np.split(values, octave_starts), np.split(counts, octave_starts), strict=True):
        if len(k) > NODES_PER_OCTAVE:
            middle, radius = (k[-1] + k[0]) / 2, (k[-1] - k[0]) / 2
            moments = weight @ chebyshev.chebvander((k - middle) / radius, NODES_PER_OCTAVE - 1)
            k, weight = middle + radius * _NODES, moments @ _MOMENTS_TO_WEIGHTS
        points.append(k)
        weights.append(weight)
    return np.concatenate(points), np.concatenate(weights)


def check_trials(trials: int) -> None:
    """Refuse an arm that is too large for the models."""
    if trials > MAX_TRIALS:
        raise InputError(f"an arm has {trials:,} trials; the models take at most {MAX_TRIALS:,}")


def likelihood_terms(counts: BatchCounts) -> Floats:
    """For successes, failures and trials: a row that holds the number of terms, then a row (k, weight) for each."""
    check_trials(total(counts.trials))
    terms = np.zeros((3, 1 + MAX_TERMS, 2))
    for table, frequencies in zip(terms, (counts.successes, counts.failures, counts.trials), strict=True):
        points, weights = condense(frequencies)
        table[0, 0] = len(points)
        table[1 : 1 + len(points), 0] = points
        table[1 : 1 + len(points), 1] = weights
    return terms
