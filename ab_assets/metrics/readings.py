"""What a metric asks a region to keep for each unit."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from ab_assets.config.calendar import microseconds
from ab_assets.config.models import ASSIGNMENTS, MeasureConfig
from ab_assets.digests import fingerprint

Aggregate = Literal["sum", "count", "distinct", "each"]
Span = tuple[int | None, int | None]  # half-open, in microseconds from the unit's entry; None is unbounded

AGGREGATES: tuple[Aggregate, ...] = ("sum", "count", "distinct")
FROM_ENTRY: Span = (0, None)


@dataclass(frozen=True)
class Reading:
    table: str
    aggregate: Aggregate
    expression: str | None  # None counts rows
    where: str | None
    span: Span

    @cached_property
    def fingerprint(self) -> str:
        return fingerprint(self.table, self.aggregate, self.expression, self.where, self.span)

    @property
    def before_entry(self) -> bool:
        return self.span[1] is not None and self.span[1] <= 0


def aggregates_of(measure: MeasureConfig) -> list[Aggregate]:
    return [aggregate for aggregate in AGGREGATES if getattr(measure, aggregate) is not None]


def reading_of(measure: MeasureConfig, source: str | None, span: Span) -> Reading:
    aggregate: Aggregate = next(iter(aggregates_of(measure)), "count")
    expression = getattr(measure, aggregate)
    counts_rows = aggregate == "count" and expression == "*"
    return Reading(source or ASSIGNMENTS, aggregate, None if counts_rows else expression, measure.where, span)


def span_of(measure: MeasureConfig) -> Span:
    return (microseconds(measure.window[0]), microseconds(measure.window[1])) if measure.window else FROM_ENTRY
