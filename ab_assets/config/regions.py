"""The keys of a region."""

from __future__ import annotations

import re
from datetime import timedelta
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from ab_assets.config.section import Section
from ab_assets.config.values import (
    Duration,
    Text,
    Word,
)


def _public_key(text: str) -> str:
    if not re.fullmatch(r"MCowBQYDK2VwAyEA[A-Za-z0-9+/]{43}=", text):  # Ed25519, as DER in Base64
        raise ValueError("write the whole line that `ab-assets keygen` prints, which starts with MCowBQYDK2Vw")
    return text


class SparkConfig(Section):
    master: Annotated[Text, Field(description="Spark's master URL.")] = "local[*]"
    settings: dict[Text, Text] = Field({}, description="Spark properties, such as spark.executor.memory.")


class RegionConfig(Section):
    data: Text | None = Field(None, description="The folder that holds this region's files.")
    store: Text | None = Field(None, description="Where the region keeps its state. Default: .ab/store in `data`.")
    due: Duration = Field(timedelta(hours=24), description="How long after a day ends its data is expected.")
    engine: Annotated[Literal["duckdb", "spark"], Word] = Field("duckdb", description="What runs the region's jobs.")
    spark: SparkConfig | None = Field(None, description="For `engine: spark`. Default: a local session.")
    summaries: Text | None = Field(None, description="In place of `data`: a CSV of statistics from another system.")
    public_key: Annotated[Text, AfterValidator(_public_key)] | None = Field(
        None, description="From `keygen`. The merge then refuses what this region did not sign."
    )
