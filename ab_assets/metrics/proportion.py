"""`kind: proportion`: the share of units with at least one row that passes `where`."""

from collections.abc import Iterator, Sequence
from datetime import timedelta

import numpy as np

from ab_assets.metrics.metric import BY_UNIT, Labels, Metric, name_batches
from ab_assets.metrics.summary import Summary
from ab_assets.stats.averages import Average, estimate_averages
from ab_assets.stats.batches import BatchCounts
from ab_assets.stats.estimates import Estimate
from ab_assets.stats.frequencies import Frequencies
from ab_assets.stats.moments import Floats, Moments


class Proportion(Metric):
    keys = frozenset({"cuped", "posterior"})
    default_batch = BY_UNIT

    def missing_keys(self) -> Iterator[str]:
        if not self.spec.source and not self.spec.where:
            yield "every unit has an assignment row. Say which rows count, with `where` or `source`."

    def summarise(self, per_unit: Sequence[Floats], batches: Labels | None) -> Summary:
        counted = len(per_unit) if isinstance(self.spec.cuped, timedelta) else 1
        per_unit = [*(np.minimum(rows, 1) for rows in per_unit[:counted]), *per_unit[counted:]]
        named = name_batches(per_unit[0], np.ones(len(per_unit[0])), batches) if batches else None
        return Summary(Moments.of(per_unit), named_batches=named)

    def estimate(self, arms: Sequence[Summary], whole: Sequence[Summary]) -> list[Estimate]:
        return estimate_averages([arm.moments for arm in arms], Average(0), Average(1) if self.spec.cuped else None)

    def batch_counts(self, arm: Summary) -> BatchCounts | None:
        """With units as batches, the count and the mean say it all."""
        if self.batch != BY_UNIT:
            return super().batch_counts(arm)
        units = arm.moments.count
        successes = round(units * float(arm.moments.means[0]))
        failures = units - successes
        return BatchCounts(_of_0_and_1(failures, successes), _of_0_and_1(successes, failures), _of_0_and_1(0, units))


def _of_0_and_1(zeros: int, ones: int) -> Frequencies:
    counts = np.array([zeros, ones])
    return Frequencies(np.flatnonzero(counts), counts[counts > 0])
