"""Frequency distributions: totals for each distinct integer, which merge by addition."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray


@dataclass(frozen=True, eq=False)
class Frequencies:
    """`counts[i]` belongs to `values[i]`, and may be a row of several totals. Values ascend."""

    values: NDArray[np.int64]
    counts: NDArray[np.int64]

    @classmethod
    def of(cls, values: ArrayLike) -> Frequencies:
        distinct, counts = np.unique(np.asarray(values, dtype=np.int64), return_counts=True)
        return cls(distinct, counts.astype(np.int64))

    def __add__(self, other: Frequencies) -> Frequencies:
        values = np.union1d(self.values, other.values)
        counts = np.zeros((len(values), *self.counts.shape[1:]), dtype=np.int64)
        for part in (self, other):
            counts[np.searchsorted(values, part.values)] += part.counts
        return Frequencies(values, counts)
