"""Percentiles and their errors from merged rank sums, by the outer confidence interval."""

import math
from collections.abc import Sequence
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from ab_assets.stats.averages import NO_UNITS, ONE_UNIT
from ab_assets.stats.buckets import to_values
from ab_assets.stats.estimates import Z_95, Estimate, Sampling
from ab_assets.stats.frequencies import Frequencies

# The last few values of a skewed tail lie far apart, and a width that reaches them overstates the error.
_FARTHEST_INTO_A_TAIL = 0.38


def percentile(buckets: NDArray[np.int64], counts: NDArray[np.int64], at: float) -> float:
    """The smallest value with at least `at` percent of the rows at or below it."""
    running = np.cumsum(counts)
    return _ranked(buckets, running, math.ceil(Fraction(str(at)) * int(running[-1]) / 100))


def _ranked(buckets: NDArray[np.int64], running: NDArray[np.int64], rank: int) -> float:
    """The value of that row in ascending order, counting from 1; past either end, of the row at the end."""
    place = np.searchsorted(running, min(max(rank, 1), running[-1]))
    return float(to_values(buckets[place : place + 1])[0])


def estimate_percentiles(units: Sequence[int], arms: Sequence[Frequencies], at: float) -> list[Estimate]:
    anchors = _beside_ties(arms)
    return [
        _estimate(count, arm + anchors if len(anchors.values) else arm, at)
        if len(arm.values)
        else Estimate(count, note="An arm has no values for this metric." if count else NO_UNITS)
        for count, arm in zip(units, arms, strict=True)
    ]


def _beside_ties(arms: Sequence[Frequencies]) -> Frequencies:
    """The values next to each heavy tie, in any arm, with no rows.

    All arms must interpolate from a tie towards the same neighbour. Otherwise the median of mostly-zero revenue
    would differ between arms by the luck of each one's smallest order, which its error knows nothing of.
    """
    ties = np.concatenate(
        [arm.values[arm.counts[:, 0] > max(math.sqrt(arm.counts[:, 0].sum()), 1)] for arm in arms],
    )
    neighbours = ties
    if len(ties):
        levels = np.unique(np.concatenate([arm.values for arm in arms]))
        places = np.searchsorted(levels, ties)
        neighbours = levels[np.unique(np.clip([places - 1, places, places + 1], 0, len(levels) - 1))]
    return Frequencies(neighbours, np.zeros((len(neighbours), 3), np.int64))


def _estimate(units: int, arm: Frequencies, at: float) -> Estimate:
    share = at / 100
    rows = arm.counts[:, 0]
    running = np.cumsum(rows)
    total = int(running[-1])
    middles = (running - rows / 2) / total

    def interpolated(level: float) -> float:
        near = _around(middles, level)
        return float(np.interp(level, middles[near], to_values(arm.values[near])))

    value, centre = percentile(arm.values, rows, at), interpolated(share)
    if units < 2:
        return Estimate(units, value, None, Sampling(centre, centre), ONE_UNIT)
    near = _around(middles, share)
    errors = [(_share_error(units, arm, end) + _share_error(units, arm, end + 1)) / 2 for end in near]
    reach = Z_95 * float(np.interp(share, middles[near], errors))
    if np.count_nonzero(rows) > 1 and (reach == 0 or share - reach < 0 or share + reach > 1):
        note = f"Too few values for an interval around the percentile at {at:g}."
        return Estimate(units, value, None, Sampling(centre, centre), note)
    step = min(reach, _FARTHEST_INTO_A_TAIL * min(share, 1 - share))
    se = (interpolated(share + step) - interpolated(share - step)) / (2 * Z_95) * (reach / step if step else 1)
    # Outwards, and one more at the top: with k rows at or below the true percentile, it lies before row k + 1.
    ranks = math.floor(total * (share - reach)), math.ceil(total * (share + reach)) + 1
    low, high = (_ranked(arm.values, running, rank) for rank in ranks)
    return Estimate(units, value, se, Sampling(centre, centre, se**2, se**2, se**2), interval=(low, high))


def _around(middles: NDArray[np.float64], level: float) -> list[int]:
    above = int(np.searchsorted(middles, level))
    return list(range(max(above - 1, 0), min(above + 1, len(middles))))


def _share_error(units: int, arm: Frequencies, buckets: int) -> float:
    """The delta-method error of ΣS/ΣN, the share of rows in the first `buckets` buckets."""
    below, below_squared, below_by_size = (int(arm.counts[:buckets, column].sum()) for column in range(3))
    rows, size_squared = int(arm.counts[:, 0].sum()), int(arm.counts[:, 2].sum())
    # Σ(S - share·N)² times rows², in Python's exact integers.
    squares = below_squared * rows**2 - 2 * below * below_by_size * rows + below**2 * size_squared
    return math.sqrt(squares * units / (units - 1)) / rows**2
