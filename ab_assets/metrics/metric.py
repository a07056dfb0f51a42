"""What every metric kind provides, and what they share."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from fractions import Fraction
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from ab_assets.config.calendar import microseconds
from ab_assets.config.lookups import definitions, earlier, lookups_mentioned
from ab_assets.config.metrics import MeasureConfig, MetricConfig
from ab_assets.config.models import ASSIGNMENTS, Config
from ab_assets.config.section import Section
from ab_assets.config.values import fold
from ab_assets.fingerprints import fingerprint
from ab_assets.metrics.measures import AT_ASSIGNMENT, Measure, Span, aggregates_of, measure_of, span_of
from ab_assets.metrics.summary import Summary
from ab_assets.stats.averages import Average
from ab_assets.stats.batches import BatchCounts
from ab_assets.stats.estimates import Estimate
from ab_assets.stats.moments import Floats
from ab_assets.stats.strata import Part

BY_UNIT, BY_DAY = "unit", "day"


@dataclass(frozen=True)
class Labels:
    """A text for each unit, as places in a list of texts."""

    places: NDArray[np.integer]
    texts: Sequence[str | None]


Strata = Sequence[Part[Summary]]  # of one arm


@dataclass(frozen=True)
class Metric(ABC):
    """A kind says which measures a unit needs, how units are summarised, and what a summary estimates."""

    name: str
    spec: MetricConfig
    config: Config
    covariate_metrics: tuple[Metric, ...] = ()

    keys: ClassVar[frozenset[str]]  # beyond those that every kind takes
    default_batch: ClassVar[str | None] = None
    is_share: ClassVar[bool] = False  # of units, and so shown as a percentage
    average: ClassVar[Average | None] = None  # which of its `values` it is the mean or the ratio of, if it is one

    @abstractmethod
    def summarise(self, per_unit: Sequence[Any], batches: Labels | None) -> Summary:
        """Summarises units from an array for each measure (`UnitRows` for `each`); with `covariates`, each outcome."""

    @abstractmethod
    def estimate_strata(
        self, compared: Sequence[Strata], arms: Sequence[Summary], whole: Sequence[Summary]
    ) -> list[Estimate]:
        """Estimates the `compared` arms. `arms` are all of them without weights, and `whole` is over all segments."""

    def estimate(self, arms: Sequence[Summary], whole: Sequence[Summary]) -> list[Estimate]:
        """Estimates every arm, where all units share one planned split."""
        return self.estimate_strata([[Part(Fraction(1), arm.moments.count, arm)] for arm in arms], arms, whole)

    def missing_keys(self) -> Iterator[str]:
        """A mend for each thing that the definition lacks."""
        if len(aggregates_of(self.spec)) != 1:
            yield "give exactly one of `sum`, `count` and `distinct`."

    def outcomes(self) -> list[Measure]:
        return [measure_of(self.spec, self.spec.source, span_of(self.spec))]

    def values(self, outcomes: Sequence[Floats]) -> list[Floats]:
        """What each unit's outcomes count as, after any cap."""
        return list(outcomes)

    @property
    def has_distribution(self) -> bool:
        return False

    @cached_property
    def moment_count(self) -> int:
        """How many measures its moments describe, apart from dummies."""
        if self.has_distribution:
            return 0
        if not self.spec.covariates:
            return len(self.measures)
        histories = len(self.histories([np.zeros(0)] * (len(self.measures) - len(self.outcomes()))))
        return len(self.outcomes()) + 3 * histories + 1 + len(self.covariate_columns)

    @property
    def fits_summaries(self) -> bool:
        """Whether the means and spreads in a CSV of summaries say all that it needs."""
        return self.average is not None and self.moment_count == len(self.average.measures)

    def batch_counts(self, arm: Summary) -> BatchCounts | None:
        if arm.named_batches is None:
            return arm.unit_batches
        totals = np.array([own[:3] for own in arm.named_batches.values()]).reshape(-1, 3)
        return BatchCounts.of(totals[:, 1], totals[:, 2])

    @cached_property
    def measures(self) -> list[Measure]:
        """The outcomes, then the covariates."""
        outcomes, cuped = self.outcomes(), self.spec.cuped
        if isinstance(cuped, timedelta):
            span = -microseconds(cuped), 0
            return outcomes + [
                each.over(span) for metric in (self, *self.covariate_metrics) for each in metric.outcomes()
            ]
        return [*outcomes, measure_of(cuped, cuped.source, self._covariate_span(cuped))] if cuped else outcomes

    def _covariate_span(self, covariate: MeasureConfig) -> Span:
        """Never later than the assignment, so that the treatment cannot have touched it."""
        if covariate.source is None or not self.config.sources[covariate.source].time:
            return AT_ASSIGNMENT
        nearest, farthest = span_of(covariate)
        return farthest and -farthest, -(nearest or 0)

    def histories(self, per_unit: Sequence[Floats]) -> list[Floats]:
        """Its own and its covariate metrics' values before assignment, from the measures that are not outcomes."""
        if not isinstance(self.spec.cuped, timedelta):
            return list(per_unit)
        histories, measures = [], iter(per_unit)
        for metric in (self, *self.covariate_metrics):
            values = metric.values([next(measures) for _ in metric.outcomes()])
            histories += [values[place] for place in (metric.average or Average(0)).measures]
        return histories

    @cached_property
    def covariate_columns(self) -> list[str]:
        """A lookup's is read as it was before the day of assignment."""
        names = dict.fromkeys(fold(name) for name in self.spec.covariates if name not in self.config.metrics)
        return [earlier(name) if lookups_mentioned(self.config, ASSIGNMENTS, name) else name for name in names]

    @cached_property
    def batch(self) -> str | None:
        batch = fold(self.spec.posterior) if self.spec.posterior else self.default_batch
        return None if batch == "none" else batch

    @cached_property
    def unbatched(self) -> Self:
        """For segments, which have no posterior."""
        return replace(self, spec=self.spec.model_copy(update={"posterior": "none"}))

    @property
    def batch_column(self) -> str | None:
        return None if self.batch in (BY_UNIT, BY_DAY) else self.batch

    @property
    def label_columns(self) -> list[str]:
        """The assignment columns that it reads as a unit's labels."""
        return [*filter(None, [self.batch_column]), *self.covariate_columns]

    @cached_property
    def closes_after(self) -> int | None:
        """How long after entry a unit's window closes."""
        return max((measure.span[1] for measure in self.outcomes() if measure.span[1]), default=None)

    @cached_property
    def description(self) -> str:
        """Its definition on one line, much as `ab.yaml` has it."""
        return _written(self.spec)

    @cached_property
    def fingerprint(self) -> str:
        """Of all that decides the summary. Metrics that differ only in how it is read, as p50 and p95 do, share it."""
        sources = {
            measure.table: (source.unit, source.time, source.where)
            for measure in self.measures
            if measure.table != ASSIGNMENTS and (source := self.config.sources.get(measure.table))
        }
        measures = [measure.fingerprint for measure in self.measures]
        cap = "percentile" if isinstance(self.spec.cap, str) else self.spec.cap
        # A metric that is only a kind, as summaries allow, is told from its like by name.
        bare = not self.spec.model_fields_set & {"source", "where", "sum", "count", "distinct", "each", "steps"}
        # Only where they are set, so that other systems' parcels stay valid.
        per_cap = self.spec.per and self.spec.per.cap
        covariates = self.spec.covariates and (self.covariate_columns, [m.fingerprint for m in self.covariate_metrics])
        named = [definitions(self.config, own.table, own.expression, own.where) for own in self.measures]
        named += [definitions(self.config, ASSIGNMENTS, column) for column in self.label_columns]
        optional = filter(None, [per_cap, covariates, any(named) and named])
        return fingerprint(self.spec.kind, measures, sources, cap, self.batch, bare and self.name, *optional)


def _written(value: object) -> str:
    if isinstance(value, Section):
        given = value.model_fields_set - {"description"}
        keys = sorted((key for key in type(value).model_fields if key in given), key="kind".__ne__)
        return "{" + ", ".join(f"{key}: {_written(getattr(value, key))}" for key in keys) + "}"
    if isinstance(value, tuple):
        return f"[{', '.join(map(_written, value))}]"
    if isinstance(value, timedelta):
        return f"{value / timedelta(hours=1):g}h" if value.seconds else f"{value.days}d"
    return f"{value:g}" if isinstance(value, float) else str(value)


def name_batches(successes: Floats, trials: Floats, batches: Labels) -> dict[str, tuple[int, ...]]:
    """Each batch's units, successes and trials, then its units with a success and with a trial."""
    counted = None, successes, trials, successes != 0, trials != 0
    totals = [np.bincount(batches.places, weights, len(batches.texts)) for weights in counted]
    used = np.flatnonzero(totals[0]).tolist()
    return {batches.texts[place] or "": tuple(int(total[place]) for total in totals) for place in used}
