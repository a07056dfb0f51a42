"""`kind: percentile`: over rows clustered by unit (`each`), or over units."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ab_assets.metrics.measures import Measure, aggregates_of
from ab_assets.metrics.metric import Labels, Metric, Strata
from ab_assets.metrics.summary import Summary
from ab_assets.stats.estimates import Estimate
from ab_assets.stats.moments import Floats, Moments
from ab_assets.stats.percentiles import estimate_percentiles
from ab_assets.stats.ranks import UnitRows, rank_sums, unit_rank_sums


class Percentile(Metric):
    keys = frozenset({"where", "sum", "count", "distinct", "each", "at"})

    def missing_keys(self) -> Iterator[str]:
        if self.spec.at is None:
            yield "say which percentile, such as at: 95."
        if len(aggregates_of(self.spec)) + bool(self.spec.each) != 1:
            yield "give exactly one of `each` (over rows), or `sum`, `count` and `distinct` (over units)."

    def outcomes(self) -> list[Measure]:
        (measure,) = super().outcomes()
        return [replace(measure, aggregate="each", expression=self.spec.each) if self.spec.each else measure]

    @property
    def has_distribution(self) -> bool:
        return True

    def summarise(self, per_unit: Sequence[Floats | UnitRows], batches: Labels | None) -> Summary:
        (values,) = per_unit
        if isinstance(values, UnitRows):
            return Summary(Moments.counted(len(values.sizes)), rank_sums(values))
        return Summary(Moments.counted(len(values)), unit_rank_sums(values))

    def estimate_strata(
        self, compared: Sequence[Strata], arms: Sequence[Summary], whole: Sequence[Summary]
    ) -> list[Estimate]:
        assert self.spec.at is not None
        ranks = [[part.holding(part.summary.ranks) for part in parts] for parts in compared]
        return estimate_percentiles(ranks, self.spec.at, [arm.ranks for arm in arms])
