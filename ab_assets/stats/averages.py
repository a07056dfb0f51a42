"""Means and ratios from merged moments: the delta method, and regression on covariates."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import NamedTuple

import numpy as np

from ab_assets.stats.estimates import Estimate, Sampling
from ab_assets.stats.moments import Floats, Moments
from ab_assets.stats.strata import Part, effective_units, weighted_moments

NO_UNITS = "An arm has no units for this metric yet."
ONE_UNIT = "An arm has one unit, so there is no test."
_COLLINEAR = 1e-10  # of the largest eigenvalue of the covariates' correlations: below it, only rounding is left


@dataclass(frozen=True)
class Average:
    """The mean of one measure, or the ratio of two measures' means, named by their places in the moments."""

    of: int
    per: int | None = None

    @property
    def measures(self) -> list[int]:
        return [self.of] if self.per is None else [self.of, self.per]

    def shifted(self, places: int) -> Average:
        return Average(*(measure + places for measure in self.measures))

    def defined(self, moments: Moments) -> bool:
        return moments.count > 0 and (self.per is None or moments.means[self.per] != 0)

    def value(self, moments: Moments) -> float:
        return float(moments.means[self.of] / (1 if self.per is None else moments.means[self.per]))

    def gap(self, moments: Moments, reference: Moments) -> float:
        if self.per is None:
            return float(moments.gap_from(reference)[self.of])
        return self.value(moments) - self.value(reference)

    def gradient(self, moments: Moments) -> Floats:
        gradient = np.zeros(len(moments.means))
        if self.per is None:
            gradient[self.of] = 1
        else:
            gradient[self.of] = 1 / moments.means[self.per]
            gradient[self.per] = -self.value(moments) / moments.means[self.per]
        return gradient


class _Regression(NamedTuple):
    """The outcome's least-squares fit to the covariates."""

    covariates: Sequence[Average]
    theta: Floats
    inflation: float  # of a variance, for having fitted θ to the same units


def estimate_averages(
    arms: Sequence[Sequence[Part[Moments]]], outcome: Average, covariates: Sequence[Average], fitted: Sequence[Moments]
) -> list[Estimate]:
    """Estimates each arm from its strata. All are adjusted by one θ, fitted to the units of `fitted` together."""
    merged = [weighted_moments(parts) for parts in arms]
    usable = [arm for arm in merged if outcome.defined(arm)]
    fitted = [arm for arm in fitted if outcome.defined(arm)]
    covariates = [each for each in covariates if all(each.defined(arm) for arm in (*usable, *fitted))]
    regression = _regression(reduce(add, fitted), outcome, covariates) if covariates and fitted else None
    return [
        _estimate(arm, usable[0], outcome, regression, effective_units(parts))
        if outcome.defined(arm)
        else Estimate(arm.count, note="An arm's `per` total is 0." if arm.count else NO_UNITS)
        for arm, parts in zip(merged, arms, strict=True)
    ]


def _estimate(
    arm: Moments, reference: Moments, outcome: Average, regression: _Regression | None, effective: float | None
) -> Estimate:
    value, centre = outcome.value(arm), outcome.gap(arm, reference)
    plain = adjusted = outcome.gradient(arm)
    if regression:
        centre -= float(regression.theta @ [each.gap(arm, reference) for each in regression.covariates])
        adjusted = plain - regression.theta @ [each.gradient(arm) for each in regression.covariates]
    if arm.count == 1:
        return Estimate(1, value, None, Sampling(centre, value), ONE_UNIT)
    variance = covariance = plain_variance = _variance(arm, plain)
    if regression:
        variance, covariance = _variance(arm, adjusted) * regression.inflation, _covariance(arm, adjusted, plain)
    sampling = Sampling(centre, value, variance, plain_variance, covariance, arm.count - 1, effective)
    return Estimate(arm.count, value, math.sqrt(plain_variance), sampling)


def _regression(pooled: Moments, outcome: Average, covariates: Sequence[Average]) -> _Regression | None:
    """None where no covariate varies, or where there are so few units that fitting them would only add noise."""
    if pooled.count < 2 or not outcome.defined(pooled):
        return None
    varying = [each for each in covariates if each.defined(pooled) and _variance(pooled, each.gradient(pooled))]
    if not varying:
        return None
    gradients = np.array([each.gradient(pooled) for each in varying])
    products = gradients @ pooled.comoments
    squares = products @ gradients.T
    scales = np.sqrt(squares.diagonal())
    sizes, directions = np.linalg.eigh(squares / scales / scales[:, None])
    independent = sizes > _COLLINEAR * sizes[-1]
    sizes, directions, rank = sizes[independent], directions[:, independent], int(independent.sum())
    if rank > 1 and pooled.count <= 2 * (rank + 1):
        return None
    theta = directions @ (products @ outcome.gradient(pooled) / scales @ directions / sizes) / scales
    return _Regression(varying, theta, ((pooled.count - 2) / (pooled.count - 1 - rank)) ** 2 if rank > 1 else 1.0)


def _covariance(moments: Moments, left: Floats, right: Floats) -> float:
    """Of the means of two linear combinations of the measures."""
    return float(left @ moments.comoments @ right) / (moments.count * (moments.count - 1))


def _variance(moments: Moments, weights: Floats) -> float:
    """Exactly 0 where all that is left is rounding, which would otherwise pass for a huge z."""
    squares = float(weights @ moments.comoments @ weights)
    sizes = np.abs(weights)
    cancellation = 1e-13 * float(sizes @ np.abs(moments.comoments) @ sizes)
    last_digits = moments.count * (1e-15 * float(sizes @ np.abs(moments.means))) ** 2
    return squares / (moments.count * (moments.count - 1)) if squares > cancellation + last_digits else 0.0
