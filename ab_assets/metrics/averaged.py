"""What the kinds share that are a mean, or a ratio of two means: CUPED, and regression on `covariates`."""

from collections.abc import Callable, Sequence
from datetime import timedelta
from typing import ClassVar

import numpy as np

from ab_assets.metrics.metric import Metric, Strata
from ab_assets.metrics.summary import Summary, dummies_of
from ab_assets.stats.averages import Average, estimate_averages
from ab_assets.stats.estimates import Estimate
from ab_assets.stats.moments import Floats, Moments


class Averaged(Metric):
    average: ClassVar[Average] = Average(0)

    def columns(self, per_unit: Sequence[Floats]) -> list[Floats]:
        """What its moments describe: the outcomes' values, then any covariate of CUPED."""
        count = len(self.outcomes())
        outcomes, before = per_unit[:count], per_unit[count:]
        is_history = before and isinstance(self.spec.cuped, timedelta)
        return [*self.values(outcomes), *(self.values(before) if is_history else before)]

    def moments_reader(self, arms: Sequence[Summary], whole: Sequence[Summary]) -> Callable[[Summary], Moments]:
        """Gives the moments of any part of `arms`, all over the same measures."""
        dummies = dummies_of(arms)
        return lambda summary: summary.with_dummies(dummies).moments

    def estimate_strata(
        self, compared: Sequence[Strata], arms: Sequence[Summary], whole: Sequence[Summary]
    ) -> list[Estimate]:
        moments_of = self.moments_reader(arms, whole)
        fitted = [moments_of(arm) for arm in arms] if self.spec.cuped or self.spec.covariates else []
        weighted = [[part.holding(moments_of(part.summary)) for part in parts] for parts in compared]
        return estimate_averages(weighted, self.average, self._covariates(fitted[0]) if fitted else [], fitted)

    def _covariates(self, moments: Moments) -> list[Average]:
        outcomes = len(self.outcomes())
        if isinstance(self.spec.cuped, timedelta) and not self.spec.covariates:
            return [self.average.shifted(outcomes)]
        return [Average(place) for place in range(outcomes, len(moments.means))]


def capped(measure: Floats, cap: float | str | None) -> Floats:
    """A percentile cap is known only at the merge."""
    return np.minimum(measure, cap) if isinstance(cap, float) else measure
