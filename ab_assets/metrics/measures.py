"""What a metric asks a region to keep for each unit."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from ab_assets.config.calendar import microseconds
from ab_assets.config.metrics import MeasureConfig
from ab_assets.config.models import ASSIGNMENTS
from ab_assets.fingerprints import fingerprint

Aggregate = Literal["sum", "count", "distinct", "each"]
Span = tuple[int | None, int | None]  # half-open, in microseconds from the unit's entry; None is unbounded

AGGREGATES: tuple[Aggregate, ...] = ("sum", "count", "distinct")
FROM_ENTRY: Span = (0, None)


@dataclass(frozen=True)
class Measure:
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


def aggregates_of(spec: MeasureConfig) -> list[Aggregate]:
    return [aggregate for aggregate in AGGREGATES if getattr(spec, aggregate) is not None]


def measure_of(spec: MeasureConfig, source: str | None, span: Span) -> Measure:
    aggregate: Aggregate = next(iter(aggregates_of(spec)), "count")
    expression = getattr(spec, aggregate)
    counts_rows = aggregate == "count" and expression == "*"
    return Measure(source or ASSIGNMENTS, aggregate, None if counts_rows else expression, spec.where, span)


def span_of(spec: MeasureConfig) -> Span:
    return (microseconds(spec.window[0]), microseconds(spec.window[1])) if spec.window else FROM_ENTRY
