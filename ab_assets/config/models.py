"""The top-level keys of `ab.yaml`."""

from __future__ import annotations

from datetime import timedelta

from pydantic import Field

from ab_assets.config import limits
from ab_assets.config.experiments import ExperimentConfig
from ab_assets.config.lookups import LookupConfig
from ab_assets.config.metrics import MetricConfig
from ab_assets.config.regions import RegionConfig
from ab_assets.config.section import Section
from ab_assets.config.tables import AssignmentsConfig, TableConfig
from ab_assets.config.values import (
    Duration,
    Key,
    Memory,
    Name,
    Shards,
    Share,
    Text,
    Texts,
    Zone,
)

ASSIGNMENTS = "assignments"
GLOBAL = "global"


class Config(Section):
    include: Texts = Field((), description="Files with more sources, lookups, metrics and experiments: teams/*.yaml.")
    unit: Name | None = Field(None, description="The id column. Default: each assignment row is a unit.")
    timezone: Zone = Field("UTC", description="Where days begin, and the zone of times without an offset.")
    min_units: int = Field(5, ge=1, description="The smallest group whose statistics may leave a region.")
    min_segment_units: int = Field(
        50, ge=1, description="The units that a segment needs in every arm to leave a region."
    )
    hold: Duration = Field(timedelta(days=7), description="How long merged distributions stay in the exchange.")
    retention: Duration | None = Field(None, description="How long files keep a day's rows. Older days are archived.")
    tolerance: Share = Field(0.01, description="The share of a day's rows that may go or repeat unasked.")
    exchange: Text = Field(".ab/exchange", description="All that regions and the merge share: a folder, or s3://….")
    notify: Texts = Field((), max_length=limits.NOTIFY_URLS, description="Apprise URLs that get alerts. Default: none.")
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
    lookups: dict[Key, LookupConfig] = Field(
        {}, max_length=limits.SOURCES, description="Tables that are joined inside a region."
    )
    metrics: dict[Name, MetricConfig] = Field(min_length=1, max_length=limits.METRICS, description="By name.")
    experiments: dict[Name, ExperimentConfig] = Field(max_length=limits.EXPERIMENTS, description="By name.")

    @property
    def tables(self) -> dict[str, TableConfig]:
        return {ASSIGNMENTS: self.assignments, **self.sources} if self.assignments else {}

    @property
    def exchange_is_url(self) -> bool:
        return "://" in self.exchange

    @property
    def reads_rows(self) -> bool:
        return any(region.holds_rows for region in self.regions.values())
