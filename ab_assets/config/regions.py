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


class StorageConfig(Section):
    """How to reach a bucket. What is left out comes from the AWS_* variables, or else from the files in ~/.aws."""

    endpoint_url: Text | None = Field(None, repr=False, description="The server, where it is not Amazon's.")
    region: Text | None = Field(None, description="The bucket's AWS region. Default: us-east-1.")
    profile: Text | None = Field(None, description="The section of the files in ~/.aws to use.")
    access_key_id: Text | None = Field(None, repr=False, description="Write it as ${NAME}.")
    secret_access_key: Text | None = Field(None, repr=False, description="Write it as ${NAME}.")
    timeout: Duration = Field(timedelta(seconds=10), description="How long the server may stay silent.")


class RegionConfig(Section):
    data: Text | None = Field(None, description="The folder, or the s3://bucket/prefix, that holds its files.")
    storage: StorageConfig | None = Field(None, description="How to reach the bucket in `data`.")
    database: Text | None = Field(None, repr=False, description="The URL for tables with a `query`, as ${NAME}.")
    database_timeout: Duration = Field(timedelta(minutes=15), description="How long a query may give no rows.")
    store: Text | None = Field(None, description="Where the region keeps its state. Default: .ab/store in `data`.")
    due: Duration = Field(timedelta(hours=24), description="How long after a day ends its data is expected.")
    engine: Annotated[Literal["duckdb", "spark"], Word] = Field("duckdb", description="What runs the region's jobs.")
    spark: SparkConfig | None = Field(None, description="For `engine: spark`. Default: a local session.")
    summaries: Text | None = Field(None, description="In place of `data`: a CSV of statistics from another system.")
    public_key: Annotated[Text, AfterValidator(_public_key)] | None = Field(
        None, description="From `keygen`. The merge then refuses what this region did not sign."
    )

    @property
    def bucket(self) -> str | None:
        """`data`, where that is a URL."""
        return self.data.rstrip("/") if self.data and "://" in self.data else None

    @property
    def holds_rows(self) -> bool:
        return bool(self.data or self.database)
