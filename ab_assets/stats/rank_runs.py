"""Rank sums that single nobody out: tails brought in, and the sums known only for runs of adjacent values.

A value's own `unit_rows` is the same at all of one unit's values, and would link them.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ab_assets.stats.frequencies import Frequencies

Integers = NDArray[np.int64]

# Runs end at these shares of the rows. They are shortest in the tails, where a percentile's variance is least.
_RUN_SHARES = np.sin(np.linspace(0, np.pi / 2, 65)[1:-1]) ** 2
_LOWEST, _HIGHEST = -2, -1  # columns of a region's rank sums: the units whose lowest, and highest, value is here


@dataclass(frozen=True, eq=False)
class RankRuns(Frequencies):
    """Rank sums whose running totals are exact at the places `ends`, and interpolated between them."""

    ends: Integers

    @classmethod
    def of_runs(cls, buckets: Integers, rows: Integers, ends: Integers, sums: Integers) -> RankRuns:
        """From the rows of each value, and each run's sums of odd ranks and of unit rows, in two columns."""
        running, at_ends = np.cumsum(rows), np.cumsum(sums, axis=0)
        lengths, run_rows = np.diff(ends, prepend=-1), np.diff(running[ends], prepend=0)
        left = 1 - (running - np.repeat(running[ends] - run_rows, lengths)) / np.repeat(run_rows, lengths)
        # ΣS·N grows in step with the rows, but ΣS² bends. This is its bend if units share a run by their sizes.
        bend = np.maximum(sums[:, 1].astype(float) ** 2 / at_ends[-1, 1] - run_rows.astype(float) ** 2 / running[-1], 0)
        counts = np.empty((len(rows), 3), np.int64, order="F")
        counts[:, 0] = rows
        for column, sag in enumerate([np.repeat(bend, lengths) * left * (1 - left), 0]):
            to_come = np.rint(np.repeat(sums[:, column], lengths) * left + sag).astype(np.int64)
            counts[:, 1 + column] = np.diff(np.repeat(at_ends[:, column], lengths) - to_come, prepend=0)
        return cls(buckets, counts, ends)


def units_with_rows(ranks: Frequencies) -> int:
    return int(ranks.counts[:, _HIGHEST].sum())


def units_with_values(ranks: Frequencies) -> int:
    """At least this many units have a value other than 0. It is 0 only if none has."""
    return int(ranks.counts[ranks.values != 0, _LOWEST:].sum(axis=0).max())


def tail_limits(arms: Sequence[Frequencies], least: int) -> tuple[int, int]:
    """The buckets of the `least`-th most extreme unit at either end, over all these arms. They need that many units."""

    def extreme(column: int, sign: int) -> int:
        found = []
        for arm in arms:
            places = np.flatnonzero(arm.counts[:, column])[::sign][:least]
            found.append(np.repeat(arm.values[places], np.minimum(arm.counts[places, column], least)))
        return int(np.sort(np.concatenate(found))[::sign][least - 1])

    return extreme(_LOWEST, 1), extreme(_HIGHEST, -1)


def folded(ranks: Frequencies, low: int, high: int) -> Frequencies:
    """With the values beyond these two buckets brought in to them."""
    values, counts = ranks.values, ranks.counts
    if not len(values):
        return ranks
    first = max(int(values.searchsorted(low, "right")) - 1, 0)
    last = min(int(values.searchsorted(high)), len(values) - 1) if low < high else first
    kept = counts[first : last + 1].copy(order="F")
    kept[0] += counts[:first].sum(axis=0)
    kept[-1] += counts[last + 1 :].sum(axis=0)
    return Frequencies(values[first : last + 1].clip(low, high), kept)


def in_runs(ranks: Frequencies, least: int) -> Frequencies:
    """With its sums kept only for runs that hold `least` different units, if the whole does."""
    rows = ranks.counts[:, 0]
    if least == 1 or np.array_equal(rows, ranks.counts[:, 2]):  # with one row a unit, there is nothing to link
        return Frequencies(ranks.values, ranks.counts[:, :3])
    running = np.cumsum(rows)
    candidates = np.unique(np.append(running.searchsorted(_RUN_SHARES * running[-1]), len(rows) - 1))
    totals = np.cumsum(np.add.reduceat(ranks.counts, np.append(0, candidates[:-1] + 1)), axis=0)
    chosen, (*inner, whole) = [], totals.tolist()
    before = [0] * len(whole)
    for place, here in enumerate(inner):
        if _holds(before, here, least) and _holds(here, whole, least):
            chosen.append(place)
            before = here
    chosen.append(len(inner))
    return RankRuns.of_runs(ranks.values, rows, candidates[chosen], np.diff(totals[chosen, 1:3], axis=0, prepend=0))


def _holds(start: list[int], end: list[int], least: int) -> bool:
    """Whether the values between two running totals are sure to belong to `least` different units.

    Shards cannot add up distinct units, so this uses what they can. With s rows of each unit in the run, there are at
    least (Σs)²/Σs² units, and Σs² is at most the sum of odd ranks, counted from either end.
    """
    rows, odd_ranks, unit_rows, lowest, highest = (b - a for a, b in zip(start, end, strict=True))
    return max(lowest, highest) >= least or rows**2 > (least - 1) * min(odd_ranks, 2 * unit_rows - odd_ranks)
