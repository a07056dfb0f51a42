"""A copy of the catalog as JSON. `status` and the sensors read it, since only one process can open the DuckDB file."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path

from ab_assets import documents
from ab_assets.regional.store.catalog import Catalog

DATABASE, SNAPSHOT = "raw.duckdb", "catalog.json"


def database_stamp(store: Path) -> str:
    """Changes when the DuckDB file is written to or replaced. Empty when there is none."""
    paths = (store / DATABASE, store / f"{DATABASE}.wal")
    return " ".join(f"{path.stat().st_size}-{path.stat().st_mtime_ns}" for path in paths if path.exists())


@dataclass
class Snapshot:
    catalog: Catalog = field(default_factory=Catalog)
    database: str = ""  # the stamp of the DuckDB file that it is a copy of
    is_format_1: bool = False

    @classmethod
    def load(cls, store: Path) -> Snapshot:
        saved = documents.read_if_whole(store / SNAPSHOT)
        if "entries" in saved:
            return cls(is_format_1=True)
        if not saved or not (store / DATABASE).exists():
            return cls()
        return cls(Catalog.of(saved["catalog"]), saved["database"])

    def save(self, store: Path) -> None:
        documents.write(store / SNAPSHOT, {"database": self.database, "catalog": self.catalog})
