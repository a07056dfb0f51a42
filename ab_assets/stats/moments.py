"""Count, means and centred second moments of a few measures over a set of units."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

LARGEST_VALUE = 1e100  # the squares of sums of such values still fit a float


@dataclass(frozen=True, eq=False)
class Moments:
    """Each mean is `means + residuals`: the second part keeps differences exact when values share a huge offset."""

    count: int
    means: Floats
    residuals: Floats
    comoments: Floats  # sums of products of deviations from the means

    @classmethod
    def counted(cls, count: int, measures: int = 0) -> Moments:
        return cls(count, np.zeros(measures), np.zeros(measures), np.zeros((measures, measures)))

    @classmethod
    def of(cls, columns: Sequence[Floats]) -> Moments:
        count = len(columns[0])
        if count == 0:
            return cls.counted(0, len(columns))
        means = np.array([column.sum() for column in columns]) / count
        deviations = [column - mean for column, mean in zip(columns, means, strict=True)]
        residuals = np.array([deviation.sum() for deviation in deviations]) / count
        products = np.empty((len(columns), len(columns)))
        for i, left in enumerate(deviations):
            for j, right in enumerate(deviations[: i + 1]):
                # Not BLAS, whose own threads would fight the shards' for the cores.
                products[i, j] = products[j, i] = np.einsum("i,i", left, right)
        return cls(count, means, residuals, products - count * residuals[:, None] * residuals)

    @classmethod
    def of_matrix(cls, columns: Floats) -> Moments:
        """Like `of`, for many measures (the first axis) of a few thousand units, where one matrix product wins."""
        count = columns.shape[1]
        means = columns.sum(axis=1) / count
        deviations = columns - means[:, None]
        residuals = deviations.sum(axis=1) / count
        return cls(count, means, residuals, deviations @ deviations.T - count * residuals[:, None] * residuals)

    @classmethod
    def of_repeated(cls, values: Floats, counts: NDArray[np.int64]) -> Moments:
        """One measure, given as how many units have each value."""
        count = int(counts.sum())
        if count == 0:
            return cls.counted(0, 1)
        mean = (values * counts).sum() / count
        return cls(count, np.array([mean]), np.zeros(1), np.array([[((values - mean) ** 2 * counts).sum()]]))

    def __add__(self, other: Moments) -> Moments:
        """The pairwise merge of Chan, Golub and LeVeque."""
        if other.count == 0:
            return self
        if self.count == 0:
            return other
        count = self.count + other.count
        gap = other.gap_from(self)
        shift = self.residuals + gap * (other.count / count)
        means = self.means + shift
        between = gap[:, None] * gap * (self.count * other.count / count)
        return Moments(count, means, shift - (means - self.means), self.comoments + other.comoments + between)

    def combined(self, weights: Floats) -> Moments:
        """The moments of new measures, each a row of `weights` times the present ones."""
        return Moments(self.count, weights @ self.means, weights @ self.residuals, weights @ self.comoments @ weights.T)

    def gap_from(self, other: Moments) -> Floats:
        return (self.means - other.means) + (self.residuals - other.residuals)
