"""`kind: ratio`: the total of the measure over the total of `per`."""

from collections.abc import Iterator, Sequence

import numpy as np

from ab_assets.metrics.averaged import Averaged, capped
from ab_assets.metrics.measures import Measure, aggregates_of, measure_of, span_of
from ab_assets.metrics.metric import Labels, name_batches
from ab_assets.metrics.summary import Summary
from ab_assets.stats.averages import Average
from ab_assets.stats.batches import BatchCounts
from ab_assets.stats.moments import Floats, Moments


class Ratio(Averaged):
    keys = frozenset({"where", "sum", "count", "distinct", "per", "cap", "cuped", "covariates", "posterior"})
    average = Average(0, per=1)

    def missing_keys(self) -> Iterator[str]:
        yield from super().missing_keys()
        if not self.spec.per or len(aggregates_of(self.spec.per)) != 1:
            yield 'give `per` exactly one of `sum`, `count` and `distinct`, such as per: {count: "*"}.'
        if any(isinstance(cap, str) for cap in self._caps):
            yield "a percentile `cap` would have to export each unit's two measures together. Write it as a number."

    @property
    def _caps(self) -> tuple[float | str | None, ...]:
        return self.spec.cap, self.spec.per.cap if self.spec.per else None

    def values(self, outcomes: Sequence[Floats]) -> list[Floats]:
        return [capped(measure, cap) for measure, cap in zip(outcomes, self._caps, strict=True)]

    def outcomes(self) -> list[Measure]:
        per = self.spec.per or self.spec  # it may be left out where every region sends summaries
        span = span_of(per if per.window else self.spec)
        return [*super().outcomes(), measure_of(per, per.source or self.spec.source, span)]

    def summarise(self, per_unit: Sequence[Floats], batches: Labels | None) -> Summary:
        columns = self.columns(per_unit)
        moments, (successes, trials) = Moments.of(columns), columns[:2]
        if not self.batch or not _are_counts(successes, trials):
            return Summary(moments)
        if batches:
            return Summary(moments, named_batches=name_batches(successes, trials, batches))
        return Summary(moments, unit_batches=BatchCounts.of(successes, trials))


def _are_counts(successes: Floats, trials: Floats) -> bool:
    whole = (successes == np.rint(successes)) & (trials == np.rint(trials))
    return bool((whole & (successes >= 0) & (successes <= trials)).all())
