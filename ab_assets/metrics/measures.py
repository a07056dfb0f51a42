"""What a metric asks a region to keep for each unit."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from ab_assets.config.calendar import microseconds
from ab_assets.config.metrics import MeasureConfig
from ab_assets.config.models import ASSIGNMENTS
from ab_assets.fingerprints import fingerprint

# `first` is when a unit first had such a row, and `trigger` when it entered by one. `matches` is kept for a whole
# table: how many of its rows belong to a unit.
Aggregate = Literal["sum", "count", "distinct", "each", "first", "trigger", "matches"]
Span = tuple[int | None, int | None]  # half-open, in microseconds from the unit's entry; None is unbounded

AGGREGATES: tuple[Aggregate, ...] = ("sum", "count", "distinct")
FROM_ENTRY: Span = (0, None)
AT_ASSIGNMENT: Span = (0, 1)


@dataclass(frozen=True)
class Measure:
    table: str
    aggregate: Aggregate
    expression: str | None  # None counts rows
    where: str | None
    span: Span
    after: Measure | None = None  # for `first`: rows count only at or after the time of this earlier step

    @cached_property
    def fingerprint(self) -> str:
        earlier = [self.after.fingerprint] if self.after else []
        return fingerprint(self.table, self.aggregate, self.expression, self.where, self.span, *earlier)

    @property
    def chain(self) -> list[Measure]:
        """The steps that it comes after, in order, and then itself."""
        return [*self.after.chain, self] if self.after else [self]

    def over(self, span: Span) -> Measure:
        return replace(self, span=span, after=self.after and self.after.over(span))

    @property
    def is_covariate(self) -> bool:
        """Such a span counts from the assignment and ends there, so the treatment cannot have touched its rows."""
        return self.span[1] is not None and self.span[1] <= 1


def aggregates_of(spec: MeasureConfig) -> list[Aggregate]:
    return [aggregate for aggregate in AGGREGATES if getattr(spec, aggregate) is not None]


def measure_of(spec: MeasureConfig, source: str | None, span: Span) -> Measure:
    aggregate: Aggregate = next(iter(aggregates_of(spec)), "count")
    expression = getattr(spec, aggregate)
    counts_rows = aggregate == "count" and expression == "*"
    return Measure(source or ASSIGNMENTS, aggregate, None if counts_rows else expression, spec.where, span)


def span_of(spec: MeasureConfig) -> Span:
    return (microseconds(spec.window[0]), microseconds(spec.window[1])) if spec.window else FROM_ENTRY
