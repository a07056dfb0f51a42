"""`kind: funnel`: the share of units that did every step, each at or after the one before."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ab_assets.config.metrics import EventConfig
from ab_assets.config.models import ASSIGNMENTS
from ab_assets.metrics.measures import Measure, span_of
from ab_assets.metrics.metric import Strata
from ab_assets.metrics.proportion import Proportion
from ab_assets.metrics.summary import Summary
from ab_assets.stats.estimates import Estimate


class Funnel(Proportion):
    keys = frozenset({"steps", "cuped", "covariates", "posterior"})

    def missing_keys(self) -> Iterator[str]:
        if len(self.spec.steps) < 2:
            yield "give two or more `steps`, such as [{source: views}, {source: orders}]."
        elif not all(step.source or self.spec.source or step.where for step in self.spec.steps):
            yield "say which rows each step counts, with `source` or `where`."

    def outcomes(self) -> list[Measure]:
        """The last step, which is what a proportion reads first, and then the others in order."""
        last, span = None, span_of(self.spec)
        for step in self.spec.steps or [EventConfig.model_validate({})]:  # none, where every region sends summaries
            last = Measure(step.source or self.spec.source or ASSIGNMENTS, "first", None, step.where, span, after=last)
        assert last
        return [last, *last.chain[:-1]]

    def estimate_strata(
        self, compared: Sequence[Strata], arms: Sequence[Summary], whole: Sequence[Summary]
    ) -> list[Estimate]:
        estimates = super().estimate_strata(compared, arms, whole)
        return [
            replace(estimate, steps=self._shares(parts)) if estimate.units else estimate
            for estimate, parts in zip(estimates, compared, strict=True)
        ]

    def _shares(self, parts: Strata) -> tuple[float, ...]:
        means = [part.summary.moments.means[: len(self.outcomes())] for part in parts]
        last, *earlier = np.average(means, axis=0, weights=[float(part.weight * part.units) for part in parts]).tolist()
        return *earlier, last
