"""`kind: mean`: the measure, averaged over units."""

from collections.abc import Iterator, Sequence
from datetime import timedelta

import numpy as np

from ab_assets.metrics.metric import Labels, Metric
from ab_assets.metrics.summary import Summary
from ab_assets.stats.averages import Average, estimate_averages
from ab_assets.stats.buckets import to_values
from ab_assets.stats.estimates import Estimate
from ab_assets.stats.moments import Floats, Moments
from ab_assets.stats.percentiles import percentile
from ab_assets.stats.ranks import unit_rank_sums


class Mean(Metric):
    keys = frozenset({"sum", "count", "distinct", "cap", "cuped"})

    def missing_keys(self) -> Iterator[str]:
        yield from super().missing_keys()
        if self.has_distribution and self.spec.cuped:
            yield "a percentile `cap` cannot be combined with `cuped`. Write the cap as a number."

    @property
    def has_distribution(self) -> bool:
        """A percentile cap is known only at the merge, so the values travel as a distribution."""
        return isinstance(self.spec.cap, str)

    @property
    def moment_count(self) -> int:
        return 0 if self.has_distribution else len(self.measures)

    def summarise(self, per_unit: Sequence[Floats], batches: Labels | None) -> Summary:
        if self.has_distribution:
            return Summary(Moments.counted(len(per_unit[0])), unit_rank_sums(per_unit[0]))
        if isinstance(self.spec.cap, float):
            capped = len(per_unit) if isinstance(self.spec.cuped, timedelta) else 1
            per_unit = [*(np.minimum(measure, self.spec.cap) for measure in per_unit[:capped]), *per_unit[capped:]]
        return Summary(Moments.of(per_unit))

    def estimate(self, arms: Sequence[Summary], whole: Sequence[Summary]) -> list[Estimate]:
        if not isinstance(self.spec.cap, str):
            return estimate_averages([arm.moments for arm in arms], Average(0), Average(1) if self.spec.cuped else None)
        pooled = sum(whole[1:], whole[0]).ranks
        buckets, counts = pooled.values[pooled.values != 0], pooled.counts[pooled.values != 0, 0]
        cap = percentile(buckets, counts, float(self.spec.cap[1:])) if len(buckets) else 0.0
        capped = [
            Moments.of_repeated(np.minimum(to_values(arm.ranks.values), cap), arm.ranks.counts[:, 0]) for arm in arms
        ]
        return estimate_averages(capped, Average(0))
