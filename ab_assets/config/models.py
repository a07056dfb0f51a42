"""The keys of `ab.yaml`. Their descriptions are the help text of the JSON Schema."""

from __future__ import annotations

from datetime import timedelta
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Discriminator, Field, Tag

from ab_assets.config import limits
from ab_assets.config.values import (
    Cap,
    Day,
    Duration,
    Key,
    Memory,
    Name,
    Names,
    Patterns,
    Shards,
    Text,
    Weight,
    Window,
    Word,
    Zone,
)

ASSIGNMENTS = "assignments"
GLOBAL = "global"


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


class SparkConfig(Section):
    master: Annotated[Text, Field(description="Spark's master URL.")] = "local[*]"
    settings: Annotated[dict[Text, Text], Field(description="Spark properties, such as spark.executor.memory.")] = {}


class RegionConfig(Section):
    data: Text | None = Field(None, description="The folder that holds this region's files.")
    store: Text | None = Field(None, description="Where the region keeps its state. Default: .ab/store in `data`.")
    due: Duration = Field(timedelta(hours=24), description="How long after a day ends its data is expected.")
    engine: Annotated[Literal["duckdb", "spark"], Word] = Field("duckdb", description="What runs the region's jobs.")
    spark: SparkConfig | None = Field(None, description="For `engine: spark`. Default: a local session.")
    summaries: Text | None = Field(None, description="In place of `data`: a CSV of statistics from another system.")


class TableConfig(Section):
    files: Patterns = Field(description="Parquet, CSV, TSV or JSON Lines files, as patterns inside a region's `data`.")
    unit: Name | None = Field(None, description="The id column, where this table calls it something else.")
    time: Name | None = Field(None, description="The column that dates a row.")
    time_format: Text | None = Field(None, description="A strptime format such as %m/%d/%Y, epoch_s or epoch_ms.")
    where: Text | None = Field(None, description="SQL: only rows that pass are read.")
    encoding: Annotated[Literal["utf-8", "utf-16", "latin-1"], Word] = Field("utf-8", description="Of CSV files.")
    delimiter: str | None = Field(None, min_length=1, max_length=1, description="Of CSV files. Default: sniffed.")
    decimal: Literal[".", ","] | None = Field(None, description="The decimal mark. The other mark groups thousands.")
    nulls: Names = Field((), description="Texts that mean no value, such as NA. An empty cell always does.")
    text: Names = Field((), description="Columns that SQL should see as text, whatever they look like.")


class AssignmentsConfig(TableConfig):
    experiment: Name | None = Field(None, description="The column that names the experiment. Default: all of them.")
    variant: Name = Field(description="The column that names the variant.")


class MeasureConfig(Section):
    source: Name | None = Field(None, description="The table to read. Default: the unit's assignment rows.")
    where: Text | None = Field(None, description="SQL: only rows that pass count.")
    sum: Text | None = Field(None, description="SQL: added up over a unit's rows.")
    count: Text | None = Field(None, description='SQL: counted where it is not NULL. "*" counts rows.')
    distinct: Text | None = Field(None, description="SQL: its different values are counted.")
    window: Window | None = Field(None, description="The span after entry, such as 7d or [7d, 14d].")


Covariate = Annotated[
    Annotated[Duration, Tag("<span>")] | Annotated[MeasureConfig, Tag("<measure>")],
    Discriminator(lambda value: "<measure>" if isinstance(value, dict | MeasureConfig) else "<span>"),
]


class MetricConfig(MeasureConfig):
    kind: Annotated[str, Word] = Field(description="How units' measures become one value.")
    per: MeasureConfig | None = Field(None, description="A ratio's denominator. It inherits `source` and `window`.")
    each: Text | None = Field(None, description="SQL: the value of a row, for a percentile over rows.")
    at: float | None = Field(None, gt=0, lt=100, description="Which percentile, such as 95.")
    cap: Cap | None = Field(None, description="The upper limit on a unit's measure: a number, or p99.")
    cuped: Covariate | None = Field(None, description="A span before entry such as 14d, or a covariate's measure.")
    posterior: Name | None = Field(None, description="The batch: unit, day, an assignment column, or none.")
    better: Annotated[Literal["higher", "lower"], Word] = Field("higher", description="Which way is an improvement.")


class ExperimentConfig(Section):
    start: Day = Field(description="The first day.")
    end: Day | None = Field(None, description="The last day. Default: still running.")
    variants: dict[Name, Annotated[Weight, Field(ge=0)]] = Field(
        min_length=2, max_length=limits.ARMS, description="Planned weights. The first variant is the control."
    )
    goals: Names = Field((), description="Metrics that must improve for `ship`.")
    guardrails: Names = Field((), description="Metrics that must not get worse.")
    metrics: Names | None = Field(None, description="Metrics that are also shown. Default: all.")
    segments: Names = Field((), max_length=limits.SEGMENT_COLUMNS, description="Assignment columns to break down by.")
    regions: Names | None = Field(None, min_length=1, description="Default: all regions.")
    planned_units: int = Field(10_000, ge=1, description="The size at which the sequential test is sharpest.")


class Config(Section):
    unit: Name | None = Field(None, description="The id column. Default: each assignment row is a unit.")
    timezone: Zone = Field("UTC", description="Where days begin, and the zone of times without an offset.")
    min_units: int = Field(5, ge=1, description="The smallest group whose statistics may leave a region.")
    hold: Duration = Field(timedelta(days=7), description="How long merged distributions stay in the exchange.")
    exchange: Text = Field(".ab/exchange", description="The only folder that regions and the merge share.")
    shards: Shards = Field("auto", description="Into how many disjoint sets a region's units are split.")
    memory: Memory = Field(3 * 10**9, description="The memory that a region's work aims to stay within.")
    regions: dict[Key, RegionConfig] = Field(
        default_factory=lambda: {"all": RegionConfig.model_validate({"data": "."})},
        min_length=1,
        max_length=limits.REGIONS,
        description="Default: one region, `all`, whose data is the workspace.",
    )
    assignments: AssignmentsConfig | None = Field(None, description="Who was put in which variant.")
    sources: dict[Key, TableConfig] = Field({}, max_length=limits.SOURCES, description="Tables of events.")
    metrics: dict[Name, MetricConfig] = Field(min_length=1, max_length=limits.METRICS, description="By name.")
    experiments: dict[Name, ExperimentConfig] = Field(max_length=limits.EXPERIMENTS, description="By name.")

    @property
    def tables(self) -> dict[str, TableConfig]:
        return {ASSIGNMENTS: self.assignments, **self.sources} if self.assignments else {}

    @property
    def reads_rows(self) -> bool:
        return any(region.data for region in self.regions.values())
