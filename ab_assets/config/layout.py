"""Where a workspace keeps what."""

from dataclasses import dataclass
from pathlib import Path

from ab_assets.config.models import Config

SCHEMA_FILE = "ab.schema.json"
DECISIONS = "decisions"


@dataclass(frozen=True)
class Layout:
    root: Path
    config: Config

    @property
    def exchange(self) -> Path:
        return self.root / self.config.exchange

    @property
    def global_store(self) -> Path:
        return self.root / ".ab" / "global"

    @property
    def dagster_home(self) -> Path:
        return self.root / ".ab" / "dagster"

    @property
    def pages(self) -> Path:
        return self.global_store / "pages"

    @property
    def decisions(self) -> Path:
        return self.global_store / DECISIONS

    @property
    def results(self) -> Path:
        return self.global_store / "results"

    def data(self, region: str) -> Path:
        """A region's folder, or its file of summaries. For a bucket, a folder with copies of its markers."""
        config = self.config.regions[region]
        if config.bucket and config.store:
            return self.store(region) / "sources" / "data"
        return self.root / (config.data or config.summaries or f".ab/regions/{region}")

    def store(self, region: str) -> Path:
        config = self.config.regions[region]
        if config.store:
            return self.root / config.store
        return self.data(region) / ".ab" / "store" if config.holds_rows else self.global_store / "summaries" / region
