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
        values = np.concatenate([self.values, other.values])
        order = np.argsort(values, kind="stable")  # merges the two sorted runs in one pass
        values = values[order]
        lasts = np.flatnonzero(np.diff(values, append=values[-1:] + 1))
        running = np.concatenate([self.counts, other.counts]).take(order, axis=0).cumsum(axis=0)
        return Frequencies(values[lasts], np.diff(running.take(lasts, axis=0), axis=0, prepend=0))
