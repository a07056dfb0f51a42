"""`kind: proportion`: the share of units with at least one row that passes `where`."""

from collections.abc import Iterator, Sequence

import numpy as np

from ab_assets.metrics.averaged import Averaged
from ab_assets.metrics.metric import BY_UNIT, Labels, name_batches
from ab_assets.metrics.summary import Summary
from ab_assets.stats.batches import BatchCounts
from ab_assets.stats.frequencies import Frequencies
from ab_assets.stats.moments import Floats, Moments


class Proportion(Averaged):
    keys = frozenset({"where", "cuped", "covariates", "posterior"})
    default_batch = BY_UNIT
    is_share = True

    def missing_keys(self) -> Iterator[str]:
        if not self.spec.source and not self.spec.where:
            yield "every unit has an assignment row. Say which rows count, with `where` or `source`."

    def values(self, outcomes: Sequence[Floats]) -> list[Floats]:
        return [np.minimum(rows, 1) for rows in outcomes]

    def summarise(self, per_unit: Sequence[Floats], batches: Labels | None) -> Summary:
        columns = self.columns(per_unit)
        named = name_batches(columns[0], np.ones(len(columns[0])), batches) if batches else None
        return Summary(Moments.of(columns), named_batches=named)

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
