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
        both = np.concatenate([self.values, other.values])
        both.sort(kind="stable")  # merges the two sorted runs in one pass
        values = both[np.diff(both, prepend=both[:1] - 1) > 0]
        # Column by column, which is several times quicker than indexing rows.
        counts = np.zeros((len(values), *self.counts.shape[1:]), np.int64, order="F")
        for part in (self, other):
            places = values.searchsorted(part.values)
            for total, column in zip(np.atleast_2d(counts.T), np.atleast_2d(part.counts.T), strict=True):
                total[places] += column
        return Frequencies(values, counts)
