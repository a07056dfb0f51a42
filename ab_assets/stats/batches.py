"""What the Beta-Binomial model needs to know of an arm's batches."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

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
