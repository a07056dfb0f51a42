"""The comparison of two arms."""

import math
from dataclasses import dataclass
from statistics import NormalDist

import scipy

from ab_assets.stats.estimates import Z_95, Estimate, Sampling

_Z_POWER = NormalDist().inv_cdf(0.8)
_ROUNDING = 1e-13  # of the sd: values that cancel leave a mean below this, in place of 0


@dataclass(frozen=True)
class Comparison:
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


def compare(control: Estimate, treatment: Estimate) -> Comparison:
    """Welch's test and interval for the difference, and Fieller's interval for the lift."""
    a, b = control.sampling, treatment.sampling
    if a is None or b is None:
        return Comparison(note=control.note if a is None else treatment.note)
    diff = b.centre - a.centre
    scale = abs(a.base) if abs(control.value or 0) > _ROUNDING * (control.sd or 0) else 0.0
    lift = diff / scale if scale else None
    if a.variance is None or b.variance is None:
        return Comparison(diff, lift=lift, note=control.note if a.variance is None else treatment.note)
    variance = a.variance + b.variance
    if variance == 0:
        return Comparison(diff, lift=lift, note="No variance in either arm, so there is no test.")
    se = math.sqrt(variance)
    z = diff / se
    spread = (a.variance / variance) ** 2 / a.freedom + (b.variance / variance) ** 2 / b.freedom
    p = 2 * float(scipy.special.stdtr(1 / spread, -abs(z)) if spread else scipy.special.ndtr(-abs(z)))
    critical = float(scipy.special.stdtrit(1 / spread, 0.975)) if spread else Z_95
    all_zero = b.variance == 0 and treatment.value == 0  # Fieller's interval would be the one point -100%
    lift_low, lift_high = _fieller(diff, variance, a, critical) if scale and not all_zero else (None, None)
    note = None
    if lift is None:
        note = "The control's value is 0, so there is no lift."
    elif all_zero:
        note = "The treatment is 0 throughout, so the lift has no interval."
    elif lift_low is None:
        note = "The control's interval holds 0, so the lift has no interval."
    detectable = (critical + _Z_POWER) * se
    return Comparison(
        *(diff, se, z, p, diff - critical * se, diff + critical * se),
        *(lift, lift_low, lift_high, detectable, detectable / scale if scale else None, note),
    )


def _fieller(diff: float, variance: float, control: Sampling, critical: float) -> tuple[float | None, float | None]:
    """The lifts L for which diff - L·|base| is not significant, with everything in units of |base|."""
    scale = abs(control.base)
    lift, weight = diff / scale, (critical / scale) ** 2
    leading = 1 - weight * control.base_variance
    if leading <= 0:
        return None, None
    middle = lift + weight * control.covariance * math.copysign(1, control.base)
    reach = math.sqrt(max(middle**2 - leading * (lift**2 - weight * variance), 0))
    return (middle - reach) / leading, (middle + reach) / leading
