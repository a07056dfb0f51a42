"""The keys of a metric."""

from __future__ import annotations

from typing import Annotated, Literal

from pydantic import Discriminator, Field, Tag

from ab_assets.config import limits
from ab_assets.config.section import Section
from ab_assets.config.values import Cap, Duration, Name, Names, Text, Window, Word


class EventConfig(Section):
    source: Name | None = Field(None, description="The table to read. Default: the unit's assignment rows.")
    where: Text | None = Field(None, description="SQL: only rows that pass count.")


class MeasureConfig(EventConfig):
    sum: Text | None = Field(None, description="SQL: added up over a unit's rows.")
    count: Text | None = Field(None, description='SQL: counted where it is not NULL. "*" counts rows.')
    distinct: Text | None = Field(None, description="SQL: its different values are counted.")
    window: Window | None = Field(None, description="The span after entry, such as 7d or [7d, 14d].")


class DenominatorConfig(MeasureConfig):
    cap: Cap | None = Field(None, description="The upper limit on a unit's denominator, as a number.")


Covariate = Annotated[
    Annotated[Duration, Tag("<span>")] | Annotated[MeasureConfig, Tag("<measure>")],
    Discriminator(lambda value: "<measure>" if isinstance(value, dict | MeasureConfig) else "<span>"),
]


class MetricConfig(MeasureConfig):
    kind: Annotated[str, Word] = Field(description="How units' measures become one value.")
    description: Text | None = Field(None, description="What it measures, in words, for readers of the scorecard.")
    per: DenominatorConfig | None = Field(None, description="A ratio's denominator. It inherits `source` and `window`.")
    steps: tuple[EventConfig, ...] = Field((), max_length=limits.FUNNEL_STEPS, description="A funnel's, in order.")
    each: Text | None = Field(None, description="SQL: the value of a row, for a percentile over rows.")
    at: float | None = Field(None, gt=0, lt=100, description="Which percentile, such as 95.")
    cap: Cap | None = Field(None, description="The upper limit on a unit's measure: a number, or p99.")
    cuped: Covariate | None = Field(None, description="A span before entry such as 14d, or a covariate's measure.")
    covariates: Names = Field(
        (), max_length=limits.COVARIATES, description="Metrics and assignment columns to adjust for, with `cuped`."
    )
    posterior: Name | None = Field(None, description="The batch: unit, day, an assignment column, or none.")
    better: Annotated[Literal["higher", "lower"], Word] = Field("higher", description="Which way is an improvement.")
