"""What the Bayesian models need to know of batches of trials."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ab_assets.stats.frequencies import Frequencies


@dataclass(frozen=True, eq=False)
class BatchCounts:
    """How many batches had each number of successes, of failures and of trials: sufficient for the likelihood."""

    successes: Frequencies
    failures: Frequencies
    trials: Frequencies

    @classmethod
    def of(cls, successes: ArrayLike, trials: ArrayLike) -> BatchCounts:
        """Batches without trials say nothing, and are left out."""
        y, n = np.asarray(successes, dtype=np.int64), np.asarray(trials, dtype=np.int64)
        y, n = y[n > 0], n[n > 0]
        return cls(Frequencies.of(y), Frequencies.of(n - y), Frequencies.of(n))

    def __add__(self, other: BatchCounts) -> BatchCounts:
        return BatchCounts(self.successes + other.successes, self.failures + other.failures, self.trials + other.trials)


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
