"""The frequency distribution of rows that come in clusters, from which any percentile's error follows in one round.

Each unit's rows are ranked r = 1..N by value. A bucket holds three sums over its rows: of 1, of 2r - 1 and of N.
Their running totals are ΣS, ΣS² and ΣS·N, where S counts a unit's rows at or below the bucket.

In its region a bucket has two more counts, for `rank_runs`: the units whose lowest row, and whose highest, it holds.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from ab_assets.stats.buckets import to_buckets
from ab_assets.stats.frequencies import Frequencies

_BLOCK_ROWS = 1 << 17


@dataclass(frozen=True)
class UnitRows:
    """`sizes[i]` consecutive buckets belong to unit i, in ascending order."""

    sizes: NDArray[np.int64]
    buckets: NDArray[np.int32]


def unit_blocks(starts: NDArray[np.int64]) -> Iterator[tuple[int, int]]:
    """Ranges of units with few enough rows to stay in cache. Unit i's rows run from `starts[i]` to `starts[i + 1]`."""
    return pairwise(sorted({*starts.searchsorted(np.arange(0, starts[-1], _BLOCK_ROWS)).tolist(), len(starts) - 1}))


def rank_sums(rows: UnitRows) -> Frequencies:
    if len(rows.buckets) == 0:
        return Frequencies(np.zeros(0, np.int64), np.zeros((0, 5), np.int64))
    levels, places = _levels(rows.buckets)
    sizes = rows.sizes[rows.sizes > 0]
    starts = np.concatenate([[0], np.cumsum(sizes)])
    totals = np.zeros((5, len(levels)), np.int64)
    for first, stop in unit_blocks(starts):
        block = sizes[first:stop]
        place = places[starts[first] : starts[stop]].astype(np.intp)
        odd_ranks = np.arange(2 * starts[first] + 1, 2 * starts[stop], 2)
        odd_ranks -= np.repeat(2 * starts[first:stop], block)
        np.add.at(totals[0], place, 1)
        np.add.at(totals[1], place, odd_ranks)
        np.add.at(totals[2], place, np.repeat(block, block))
    totals[3:] = [np.bincount(places[ends], minlength=len(levels)) for ends in (starts[:-1], starts[1:] - 1)]
    seen = np.flatnonzero(totals[0] > 0)
    return Frequencies(levels[seen], totals.take(seen, axis=1).T)


def unit_rank_sums(values: NDArray[np.float64]) -> Frequencies:
    """Units as clusters of one row, for which all the counts are the same, so that three columns stand for five."""
    counted = Frequencies.of(to_buckets(values))
    return Frequencies(counted.values, np.tile(counted.counts, (3, 1)).T)


def _levels(buckets: NDArray[np.int32]) -> tuple[NDArray[np.int64], NDArray[np.integer]]:
    """A short ascending list that includes every bucket, and each row's place in it."""
    least = int(buckets.min())
    width = int(buckets.max()) - least + 1
    if len(buckets) * 16 < width:
        levels, places = np.unique(buckets, return_inverse=True)
        return levels.astype(np.int64), places
    offsets = buckets - least
    if width <= _BLOCK_ROWS:
        return np.arange(least, least + width), offsets
    seen = np.zeros(width, bool)
    seen[offsets] = True
    used = np.flatnonzero(seen)
    place_of = np.empty(width, np.int32)
    place_of[used] = np.arange(len(used))
    return used + least, place_of[offsets]
