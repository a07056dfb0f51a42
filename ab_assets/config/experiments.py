"""The keys of an experiment."""

from __future__ import annotations

from typing import Annotated

from pydantic import Field

from ab_assets.config import limits
from ab_assets.config.decision import DecisionConfig
from ab_assets.config.values import (
    Day,
    Name,
    Names,
    Text,
    Weight,
)


class ExperimentConfig(DecisionConfig):
    owner: Text | None = Field(None, description="Who answers for it, such as a team.")
    hypothesis: Text | None = Field(None, description="What it is expected to show.")
    tags: Names = Field((), description="Words to find it by.")
    start: Day = Field(description="The first day.")
    end: Day | None = Field(None, description="The last day. Default: still running.")
    enrol_until: Day | None = Field(None, description="The last day on which units enter. Default: `end`.")
    variants: dict[Name, Annotated[Weight, Field(ge=0)]] = Field(
        min_length=2, max_length=limits.ARMS, description="Planned weights. The first variant is the control."
    )
    metrics: Names | None = Field(None, description="Metrics that are also shown. Default: all.")
    segments: Names = Field((), max_length=limits.SEGMENT_COLUMNS, description="Assignment columns to break down by.")
    regions: Names | None = Field(None, min_length=1, description="Default: all regions.")
