"""`kind: ratio`: the total of the measure over the total of `per`."""

from collections.abc import Iterator, Sequence

import numpy as np

from ab_assets.metrics.measures import Measure, aggregates_of, measure_of, span_of
from ab_assets.metrics.metric import Labels, Metric, name_batches
from ab_assets.metrics.summary import Summary
from ab_assets.stats.averages import Average, estimate_averages
from ab_assets.stats.batches import BatchCounts
from ab_assets.stats.estimates import Estimate
from ab_assets.stats.moments import Floats, Moments

_COVARIATES = {2: None, 3: Average(2), 4: Average(2, per=3)}  # by the number of measures


class Ratio(Metric):
    keys = frozenset({"sum", "count", "distinct", "per", "cuped", "posterior"})

    def missing_keys(self) -> Iterator[str]:
        yield from super().missing_keys()
        if not self.spec.per or len(aggregates_of(self.spec.per)) != 1:
            yield 'give `per` exactly one of `sum`, `count` and `distinct`, such as per: {count: "*"}.'

    def outcomes(self) -> list[Measure]:
        per = self.spec.per or self.spec  # it may be left out where every region sends summaries
        span = span_of(per if per.window else self.spec)
        return [*super().outcomes(), measure_of(per, per.source or self.spec.source, span)]

    def summarise(self, per_unit: Sequence[Floats], batches: Labels | None) -> Summary:
        moments, (successes, trials) = Moments.of(per_unit), per_unit[:2]
        if not self.batch or not _are_counts(successes, trials):
            return Summary(moments)
        if batches:
            return Summary(moments, named_batches=name_batches(successes, trials, batches))
        return Summary(moments, unit_batches=BatchCounts.of(successes, trials))

    def estimate(self, arms: Sequence[Summary], whole: Sequence[Summary]) -> list[Estimate]:
        return estimate_averages([arm.moments for arm in arms], Average(0, per=1), _COVARIATES[len(self.measures)])


def _are_counts(successes: Floats, trials: Floats) -> bool:
    whole = (successes == np.rint(successes)) & (trials == np.rint(trials))
    return bool((whole & (successes >= 0) & (successes <= trials)).all())
