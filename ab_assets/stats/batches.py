"""What the Bayesian models need to know of batches of trials."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ab_assets.stats.frequencies import Frequencies

BATCH_COUNTS = ("successes", "failures", "trials")
_PACKED_BITS = 31  # two counts of this size sort as one integer


@dataclass(frozen=True, eq=False)
class BatchCounts:
    """How many batches had each number of successes, of failures and of trials: sufficient for the likelihood."""

    successes: Frequencies
    failures: Frequencies
    trials: Frequencies
    # Rows of successes, trials and how many batches had both. It stays in the region.
    joint: NDArray[np.int64] | None = field(default=None, kw_only=True)

    @classmethod
    def of(cls, successes: ArrayLike, trials: ArrayLike) -> BatchCounts:
        """Batches without trials say nothing, and are left out."""
        y, n = np.asarray(successes, dtype=np.int64), np.asarray(trials, dtype=np.int64)
        y, n = y[n > 0], n[n > 0]
        if n.max(initial=0) >> _PACKED_BITS:
            return cls.of_joint(np.stack([y, n, np.ones_like(n)]))
        packed, counts = np.unique(n << _PACKED_BITS | y, return_counts=True)
        return cls.of_joint(np.stack([packed & (2**_PACKED_BITS - 1), packed >> _PACKED_BITS, counts]))

    @classmethod
    def of_joint(cls, joint: NDArray[np.int64]) -> BatchCounts:
        y, n, counts = joint
        return cls(_tallied(y, counts), _tallied(n - y, counts), _tallied(n, counts), joint=joint)

    def __add__(self, other: BatchCounts) -> BatchCounts:
        joint = None if self.joint is None or other.joint is None else np.hstack([self.joint, other.joint])
        return BatchCounts(
            self.successes + other.successes, self.failures + other.failures, self.trials + other.trials, joint=joint
        )


def _tallied(values: NDArray[np.int64], counts: NDArray[np.int64]) -> Frequencies:
    distinct, places = np.unique(values, return_inverse=True)
    return Frequencies(distinct, np.bincount(places, counts).astype(np.int64))


def without_outliers(arms: Sequence[BatchCounts], least: int) -> list[BatchCounts]:
    """Units as batches, changed so that no unit stands out among all these arms, which must have their `joint`.

    A rare number of trials would tie a unit's successes to its failures. It becomes one that `least` units share, and
    the successes keep their rate. Then no count goes beyond that of the `least`-th most extreme unit, or 1.
    """
    joints = [arm.joint for arm in arms if arm.joint is not None]
    whole = BatchCounts.of_joint(np.hstack(joints))
    if whole.trials.counts.sum() < 2 * least:
        return [BatchCounts.of([], [])] * len(arms)
    shared, waiting = [], 0
    # From the top down, so that the largest units come in to the `least`-th.
    for value, count in zip(whole.trials.values[::-1].tolist(), whole.trials.counts[::-1].tolist(), strict=True):
        if (waiting := waiting + count) >= least:
            shared.append(value)
            waiting = 0
    levels = np.maximum(shared[::-1], _ends(whole.trials, least)[0])
    limits = _ends(whole.successes, least), _ends(whole.failures, least)

    def changed(y: NDArray[np.int64], n: NDArray[np.int64], counts: NDArray[np.int64]) -> BatchCounts:
        trials = levels[np.maximum(levels.searchsorted(n, "right") - 1, 0)]
        successes = np.rint(y * (trials / n)).astype(np.int64)
        successes, failures = successes.clip(*limits[0]), (trials - successes).clip(*limits[1])
        return BatchCounts.of_joint(np.stack([successes, successes + failures, counts]))

    return [changed(*joint) for joint in joints]


def _ends(frequencies: Frequencies, least: int) -> tuple[int, int]:
    """The `least`-th smallest and largest values. The largest is at least 1, so that rare events still count."""
    running = np.cumsum(frequencies.counts)
    low, high = frequencies.values[running.searchsorted([least, running[-1] - least + 1])].tolist()
    return low, max(high, 1)


@dataclass(frozen=True, eq=False)
class PairedCounts:
    """Batches in which both arms have trials. Each array has a row for the control and one for the treatment.

    A design effect says how many times a count varies more than it would if its trials were independent.
    """

    successes: NDArray[np.int64]
    trials: NDArray[np.int64]
    design_effects: NDArray[np.float64]

    @classmethod
    def of(cls, successes: ArrayLike, trials: ArrayLike, design_effects: ArrayLike = 1.0) -> PairedCounts:
        """A batch in which an arm has no trials compares nothing, and is left out."""
        y, n = np.asarray(successes, dtype=np.int64), np.asarray(trials, dtype=np.int64)
        # Rounded, so that the order in which units were added up cannot change the draws.
        effects = np.broadcast_to(np.maximum(np.round(np.asarray(design_effects, float), 3), 1), n.shape)
        shared = (n > 0).all(axis=0)
        return cls(y.compress(shared, axis=1), n.compress(shared, axis=1), effects.compress(shared, axis=1))

    @property
    def batches(self) -> int:
        return int(self.trials.shape[1])

    @property
    def weights(self) -> NDArray[np.float64]:
        """Each batch's share in both arms' overall rates. Large and balanced batches count most."""
        harmonic = 1 / (1 / self.trials).sum(axis=0)
        return np.asarray(harmonic / harmonic.sum())
