"""The keys of an experiment."""

from __future__ import annotations

import re
from datetime import datetime
from typing import Annotated

from pydantic import Field, PlainValidator, WithJsonSchema

from ab_assets.config import limits
from ab_assets.config.decision import DecisionConfig
from ab_assets.config.metrics import EventConfig
from ab_assets.config.section import Section
from ab_assets.config.values import Day, Name, Names, Text, Weight


def _moment(text: object) -> datetime:
    mend = "write a day from 1970 to 2199, or a day and a time, such as 2026-03-08 or 2026-03-08 14:00"
    if not re.match(r"(19[7-9]\d|2[01]\d\d)-\d\d-\d\d", str(text).strip()):
        raise ValueError(mend)
    try:
        return datetime.fromisoformat(str(text).strip())
    except ValueError:
        raise ValueError(mend) from None


Moment = Annotated[datetime, PlainValidator(_moment), WithJsonSchema({"type": "string"})]
Weights = dict[Name, Annotated[Weight, Field(ge=0)]]


class PhaseConfig(Section):
    since: Moment = Field(alias="from", description="The day or time from which assignments follow this split.")
    variants: Weights = Field(min_length=1, description="Planned weights. A variant that is left out has 0.")
    regions: Names | None = Field(None, min_length=1, description="Default: all regions.")


class ExperimentConfig(DecisionConfig):
    owner: Text | None = Field(None, description="Who answers for it, such as a team.")
    hypothesis: Text | None = Field(None, description="What it is expected to show.")
    tags: Names = Field((), description="Words to find it by.")
    start: Day = Field(description="The first day.")
    end: Day | None = Field(None, description="The last day. Default: still running.")
    enrol_until: Day | None = Field(None, description="The last day on which units enter. Default: `end`.")
    variants: Weights = Field(
        min_length=2, max_length=limits.ARMS, description="Planned weights. The first variant is the control."
    )
    phases: tuple[PhaseConfig, ...] = Field(
        (), max_length=limits.PHASES, description="Other planned splits. The last that covers an assignment holds."
    )
    where: Text | None = Field(None, description="SQL: only units whose first assignment passes are counted.")
    trigger: EventConfig | None = Field(None, description="The row at which an assigned unit enters.")
    unit: Name | None = Field(None, description="Another id column, which each table in use must have.")
    metrics: Names | None = Field(None, description="Metrics that are also shown. Default: all.")
    segments: Names = Field((), max_length=limits.SEGMENT_COLUMNS, description="Assignment columns to break down by.")
    regions: Names | None = Field(None, min_length=1, description="Default: all regions.")
