"""Percentiles and their errors from merged rank sums, by the outer confidence interval."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ab_assets.stats.averages import NO_UNITS, ONE_UNIT
from ab_assets.stats.buckets import to_values
from ab_assets.stats.estimates import Z_95, Estimate, Sampling
from ab_assets.stats.frequencies import Frequencies
from ab_assets.stats.strata import Part, effective_units

# The last few values of a skewed tail lie far apart, and a width that reaches them overstates the error.
_FARTHEST_INTO_A_TAIL = 0.38
_ROUNDING = 1e-13


def percentile(buckets: NDArray[np.int64], counts: NDArray[np.int64], at: float) -> float:
    """The smallest value with at least `at` percent of the rows at or below it."""
    running = np.cumsum(counts)
    return _ranked(buckets, running, at * int(running[-1]) / 100)


def _ranked(buckets: NDArray[np.int64], running: NDArray[np.number], rank: float) -> float:
    """The first value at which the running count of rows reaches `rank`; past either end, the value at the end."""
    place = np.searchsorted(running, min(max(rank, _ROUNDING), float(running[-1])) * (1 - _ROUNDING))
    return float(to_values(buckets[place : place + 1])[0])


def estimate_percentiles(
    arms: Sequence[Sequence[Part[Frequencies]]], at: float, unweighted: Sequence[Frequencies]
) -> list[Estimate]:
    """Estimates each arm from its strata. `unweighted` holds every arm of the experiment."""
    anchors = _beside_ties(unweighted)
    return [_estimate(_aligned(parts, anchors), at) for parts in arms]


def _aligned(parts: Sequence[Part[Frequencies]], anchors: Frequencies) -> Sequence[Part[Frequencies]]:
    """The parts, all listing the same values: any part's, and the anchors."""
    if len(parts) > 1:
        every = sum((part.summary for part in parts), anchors)
        anchors = Frequencies(every.values, np.zeros_like(every.counts))
    return [part.holding(part.summary + anchors) for part in parts] if len(anchors.values) else parts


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
    return Frequencies(neighbours, np.zeros((len(neighbours), arms[0].counts.shape[1]), np.int64))


def _estimate(parts: Sequence[Part[Frequencies]], at: float) -> Estimate:
    share, units, buckets = at / 100, sum(part.units for part in parts), parts[0].summary.values
    counts = [part.summary.counts[:, 0] for part in parts]
    total = sum(int(own.sum()) for own in counts)
    if total == 0:
        return Estimate(units, note="An arm has no values for this metric." if units else NO_UNITS)
    # Scaled so that a row weighs 1 on average, and ranks keep their meaning.
    scale = total / sum(part.weight * int(own.sum()) for part, own in zip(parts, counts, strict=True))
    weights = np.array([float(part.weight * scale) for part in parts])
    rows, running = weights @ counts, weights @ np.cumsum(counts, axis=1)
    middles = (running - rows / 2) / total

    def interpolated(level: float) -> float:
        near = _around(middles, level)
        return float(np.interp(level, middles[near], to_values(buckets[near])))

    value, centre = _ranked(buckets, running, share * total), interpolated(share)
    if units < 2:
        return Estimate(units, value, None, Sampling(centre, centre), ONE_UNIT)
    near = _around(middles, share)
    errors = [(_share_error(parts, end) + _share_error(parts, end + 1)) / 2 for end in near]
    reach = Z_95 * float(np.interp(share, middles[near], errors))
    if np.count_nonzero(rows) > 1 and (reach == 0 or share - reach < 0 or share + reach > 1):
        note = f"Too few values for an interval around the percentile at {at:g}."
        return Estimate(units, value, None, Sampling(centre, centre), note)
    step = min(reach, _FARTHEST_INTO_A_TAIL * min(share, 1 - share))
    se = (interpolated(share + step) - interpolated(share - step)) / (2 * Z_95) * (reach / step if step else 1)
    # Outwards, and one more at the top: with k rows at or below the true percentile, it lies before row k + 1.
    ranks = math.floor(total * (share - reach)), math.ceil(total * (share + reach)) + 1
    low, high = (_ranked(buckets, running, rank) for rank in ranks)
    sampling = Sampling(centre, centre, se**2, se**2, se**2, units=effective_units(parts))
    return Estimate(units, value, se, sampling, interval=(low, high))


def _around(middles: NDArray[np.float64], level: float) -> list[int]:
    above = int(np.searchsorted(middles, level))
    return list(range(max(above - 1, 0), min(above + 1, len(middles))))


def _share_error(parts: Sequence[Part[Frequencies]], buckets: int) -> float:
    """The delta-method error of Σw·S / Σw·N, the share of rows in the first `buckets` buckets."""
    # In Python's exact integers, since the terms nearly cancel. Only the ratios of the weights matter.
    common = math.lcm(*(part.weight.denominator for part in parts))
    below = rows = below_squared = below_by_size = size_squared = 0
    for part in parts:
        weight, counts = int(part.weight * common), part.summary.counts
        below += weight * int(counts[:buckets, 0].sum())
        rows += weight * int(counts[:, 0].sum())
        below_squared += weight**2 * int(counts[:buckets, 1].sum())
        below_by_size += weight**2 * int(counts[:buckets, 2].sum())
        size_squared += weight**2 * int(counts[:, 2].sum())
    squares = below_squared * rows**2 - 2 * below * below_by_size * rows + below**2 * size_squared
    units = sum(part.units for part in parts)
    return math.sqrt(max(squares, 0) * units / ((units - 1) * rows**4))
