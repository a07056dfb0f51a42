"""`kind: mean`: the measure, averaged over units."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from ab_assets.metrics.averaged import Averaged, capped
from ab_assets.metrics.metric import Labels
from ab_assets.metrics.summary import Summary
from ab_assets.stats.buckets import to_values
from ab_assets.stats.moments import Floats, Moments
from ab_assets.stats.percentiles import percentile
from ab_assets.stats.ranks import unit_rank_sums


class Mean(Averaged):
    keys = frozenset({"where", "sum", "count", "distinct", "cap", "cuped", "covariates"})

    def missing_keys(self) -> Iterator[str]:
        yield from super().missing_keys()
        if self.has_distribution and (self.spec.cuped or self.spec.covariates):
            yield "a percentile `cap` cannot be combined with `cuped` or `covariates`. Write the cap as a number."

    @property
    def has_distribution(self) -> bool:
        """A percentile cap is known only at the merge, so the values travel as a distribution."""
        return isinstance(self.spec.cap, str)

    def values(self, outcomes: Sequence[Floats]) -> list[Floats]:
        return [capped(outcomes[0], self.spec.cap)]

    def summarise(self, per_unit: Sequence[Floats], batches: Labels | None) -> Summary:
        if self.has_distribution:
            return Summary(Moments.counted(len(per_unit[0])), unit_rank_sums(per_unit[0]))
        return Summary(Moments.of(self.columns(per_unit)))

    def moments_reader(self, arms: Sequence[Summary], whole: Sequence[Summary]) -> Callable[[Summary], Moments]:
        if not isinstance(self.spec.cap, str):
            return super().moments_reader(arms, whole)
        cap = self.cap_of(whole)
        return lambda arm: Moments.of_repeated(np.minimum(to_values(arm.ranks.values), cap), arm.ranks.counts[:, 0])

    def cap_of(self, whole: Sequence[Summary]) -> float:
        """The value of a percentile `cap`, among the non-zero measures of all arms."""
        pooled = sum(whole[1:], whole[0]).ranks
        buckets, counts = pooled.values[pooled.values != 0], pooled.counts[pooled.values != 0, 0]
        return percentile(buckets, counts, float(str(self.spec.cap)[1:])) if len(buckets) else 0.0
