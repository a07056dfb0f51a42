"""The comparison of two arms: Welch's test, made safe for unequal arms, and the lift."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import NamedTuple

import scipy

from ab_assets.stats.estimates import Estimate

LEVEL = 0.05  # of every interval on a scorecard, whatever the experiment's `alpha`
POWER = 0.8
Z_POWER = NormalDist().inv_cdf(POWER)
_UNEQUAL = 1.25  # times the units of the other arm
_ROUNDING = 1e-13  # of the sd: values that cancel leave a mean below this, in place of 0
_NO_DIFFERENCE = 1e-11  # of the se: equal values, summed in another order, differ by less
_LAST_DIGITS = 1e-15


class Effect(NamedTuple):
    size: float
    se: float


@dataclass(frozen=True)
class Contrast:
    """The difference of two arms and the control's value, with their joint sampling error."""

    diff: float
    base: float  # the control's value, or 0 where only rounding keeps it from that
    own_variance: float  # of `diff`, from each arm's own variance
    pooled_variance: float  # of `diff`, from the variance of both arms; 0 where they are of about one size
    base_variance: float
    covariance: float  # of the control's share of `diff` with its value
    freedom: float

    @property
    def variance(self) -> float:
        """A small arm's own variance is lowest just when that arm is unlucky, so it is not trusted alone."""
        return max(self.own_variance, self.pooled_variance)

    def _variance_from_base(self, change: float) -> float:
        """What the control's error adds to the variance of `diff - change·base`."""
        return 2 * change * self.covariance + change**2 * self.base_variance

    def p(self, t: float) -> float:
        """Two-sided."""
        return 2 * float(scipy.special.stdtr(self.freedom, -abs(t)))

    def z_against(self, lift: float) -> float:
        """The evidence that the true lift is above `lift`, as the normal z with the p-value of Welch's t."""
        change = math.copysign(1, self.base) * lift
        own = self.own_variance + self._variance_from_base(change)
        variance = max(own, max(1, (1 + change) ** 2) * self.pooled_variance)
        t = (self.diff - change * self.base) / math.sqrt(variance) if variance > 0 else 0.0
        return math.copysign(min(-float(scipy.special.ndtri(self.p(t) / 2)), abs(t)), t)

    def lift_interval(self, critical: float) -> tuple[float, float] | None:
        """Fieller's: the lifts L for which diff - L·|base| is not significant. None if the base may be 0."""
        scale = abs(self.base)
        lift, weight = self.diff / scale, (critical / scale) ** 2
        leading = 1 - weight * self.base_variance
        if leading <= 0:
            return None
        middle = lift + weight * self.covariance * math.copysign(1, self.base)
        half_width = math.sqrt(max(middle**2 - leading * (lift**2 - weight * self.variance), 0))
        return (middle - half_width) / leading, (middle + half_width) / leading

    @property
    def log_ratio(self) -> Effect | None:
        """The log of treatment over control, with its delta-method error. None unless that ratio is positive."""
        change = self.diff / self.base if self.base else -1
        variance = self.variance + self._variance_from_base(change)
        if 1 + change <= _NO_DIFFERENCE or variance <= 0:
            return None
        return Effect(math.log1p(change), math.sqrt(variance) / abs(self.base + self.diff))


@dataclass(frozen=True)
class Comparison:
    """A treatment against the control, at a single look. `note` says why a figure is missing."""

    diff: float | None = None
    se: float | None = None
    z: float | None = None
    p: float | None = None
    low: float | None = None
    high: float | None = None
    lift: float | None = None
    lift_low: float | None = None
    lift_high: float | None = None
    detectable: float | None = None  # the smallest difference found 80% of the time at the 5% level
    detectable_lift: float | None = None
    note: str | None = None
    contrast: Contrast | None = None  # None where there is no test


def compare(control: Estimate, treatment: Estimate) -> Comparison:
    """Tests the difference, and gives 95% intervals for it and for the lift."""
    a, b = control.sampling, treatment.sampling
    if a is None or b is None:
        return Comparison(note=control.note if a is None else treatment.note)
    base = a.base if abs(control.value or 0) > _ROUNDING * (control.sd or 0) else 0.0
    variance = (a.variance or 0) + (b.variance or 0)
    diff = b.centre - a.centre
    if abs(diff) <= (_NO_DIFFERENCE * math.sqrt(variance) if variance else _LAST_DIGITS * abs(base)):
        diff = 0.0
    lift = diff / abs(base) if base else None
    if a.variance is None or b.variance is None:
        return Comparison(diff, lift=lift, note=control.note if a.variance is None else treatment.note)
    if variance == 0:
        return Comparison(diff, lift=lift, note="No variance in either arm, so there is no test.")
    pooled = _pooled_variance(a.variance, a.units or control.units, b.variance, b.units or treatment.units)
    spread = (a.variance / variance) ** 2 / a.freedom + (b.variance / variance) ** 2 / b.freedom
    contrast = Contrast(diff, base, variance, pooled, a.base_variance, a.covariance, 1 / spread if spread else math.inf)
    return _tested(contrast, lift, all_zero=b.variance == 0 and treatment.value == 0)


def _pooled_variance(a_variance: float, a_units: float, b_variance: float, b_units: float) -> float:
    """Of the difference, if units varied alike in both arms. Each variance given is that of an arm's estimate."""
    if max(a_units, b_units) <= _UNEQUAL * min(a_units, b_units):
        return 0.0
    squares = a_variance * a_units * (a_units - 1) + b_variance * b_units * (b_units - 1)
    return squares / (a_units + b_units - 2) * (1 / a_units + 1 / b_units)


def _tested(contrast: Contrast, lift: float | None, *, all_zero: bool) -> Comparison:
    diff, se = contrast.diff, math.sqrt(contrast.variance)
    critical = float(scipy.special.stdtrit(contrast.freedom, 1 - LEVEL / 2))
    interval, note = None, None
    if lift is None:
        note = "The control's value is 0, so there is no lift."
    elif all_zero:  # Fieller's interval would be the one point -100%
        note = "The treatment is 0 throughout, so the lift has no interval."
    elif not (interval := contrast.lift_interval(critical)):
        note = "The control's interval holds 0, so the lift has no interval."
    detectable = (critical + Z_POWER) * se
    return Comparison(
        diff=diff,
        se=se,
        z=diff / se,
        p=contrast.p(diff / se),
        low=diff - critical * se,
        high=diff + critical * se,
        lift=lift,
        lift_low=interval[0] if interval else None,
        lift_high=interval[1] if interval else None,
        detectable=detectable,
        detectable_lift=detectable / abs(contrast.base) if contrast.base else None,
        note=note,
        contrast=contrast,
    )


def heterogeneity_p(effects: Sequence[Effect]) -> float | None:
    """Tests whether the effects share one true size, by Cochran's Q."""
    if len(effects) < 2:
        return None
    common = sum(size / se**2 for size, se in effects) / sum(1 / se**2 for _, se in effects)
    return float(scipy.special.chdtrc(len(effects) - 1, sum(((size - common) / se) ** 2 for size, se in effects)))
