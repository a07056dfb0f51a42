"""What one arm says about a metric."""

from __future__ import annotations

import math
from dataclasses import dataclass
from statistics import NormalDist

Z_95 = NormalDist().inv_cdf(0.975)


@dataclass(frozen=True)
class Sampling:
    """The figure that arms are compared on, and the one that a lift divides by. CUPED makes them differ."""

    centre: float  # only differences between arms mean anything
    base: float
    variance: float | None = None
    base_variance: float = 0.0
    covariance: float = 0.0
    freedom: float = math.inf
    units: float | None = None  # where units are weighted: how many of equal weight would be as precise


@dataclass(frozen=True)
class Estimate:
    units: int
    value: float | None = None
    se: float | None = None
    sampling: Sampling | None = None
    note: str | None = None
    interval: tuple[float, float] | None = None  # a percentile's own, which is not symmetric about its value
    steps: tuple[float, ...] | None = None  # a funnel's: the share of units that reached each step

    @property
    def sd(self) -> float | None:
        effective = self.sampling.units if self.sampling else None
        return None if self.se is None else self.se * math.sqrt(effective or self.units)
