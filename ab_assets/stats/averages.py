"""Means and ratios from merged moments: the delta method, and CUPED."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from operator import add

import numpy as np

from ab_assets.stats.estimates import Estimate, Sampling
from ab_assets.stats.moments import Floats, Moments

NO_UNITS = "An arm has no units for this metric yet."
ONE_UNIT = "An arm has one unit, so there is no test."


@dataclass(frozen=True)
class Average:
    """The mean of one measure, or the ratio of two measures' means, named by their places in the moments."""

    of: int
    per: int | None = None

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


def estimate_averages(arms: Sequence[Moments], outcome: Average, covariate: Average | None = None) -> list[Estimate]:
    """With a covariate, all arms are adjusted by one θ, fitted to all their units together."""
    usable = [arm for arm in arms if outcome.defined(arm)]
    theta = _theta(usable, outcome, covariate) if covariate and usable else 0.0
    estimates = []
    for arm in arms:
        if not outcome.defined(arm):
            estimates.append(Estimate(arm.count, note="An arm's `per` total is 0." if arm.count else NO_UNITS))
            continue
        value, centre = outcome.value(arm), outcome.gap(arm, usable[0])
        plain = adjusted = outcome.gradient(arm)
        if covariate and theta:
            centre -= theta * covariate.gap(arm, usable[0])
            adjusted = plain - theta * covariate.gradient(arm)
        if arm.count == 1:
            estimates.append(Estimate(1, value, None, Sampling(centre, value), ONE_UNIT))
            continue
        variance = covariance = plain_variance = _variance(arm, plain)
        if theta:
            variance, covariance = _variance(arm, adjusted), _covariance(arm, adjusted, plain)
        sampling = Sampling(centre, value, variance, plain_variance, covariance, arm.count - 1)
        estimates.append(Estimate(arm.count, value, math.sqrt(plain_variance), sampling))
    return estimates


def _theta(arms: Sequence[Moments], outcome: Average, covariate: Average) -> float:
    pooled = reduce(add, arms)
    if pooled.count < 2 or not all(covariate.defined(arm) and outcome.defined(arm) for arm in (*arms, pooled)):
        return 0.0
    before = covariate.gradient(pooled)
    variance = _variance(pooled, before)
    return _covariance(pooled, outcome.gradient(pooled), before) / variance if variance else 0.0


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
