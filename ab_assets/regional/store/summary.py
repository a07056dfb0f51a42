"""What a region tells the exchange of its store, so that a lost store or an older backup is noticed."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from ab_assets.documents import Document
from ab_assets.regional.store.catalog import UNDATED, Catalog, Day, TableRecord, days_text


class DaySummary(NamedTuple):
    rows: int
    version: str
    archived: bool


@dataclass(frozen=True)
class StoreSummary:
    """Counts and versions, and no row or id."""

    generation: int = 0
    forgotten: int = 0
    tables: dict[str, dict[str, DaySummary]] = field(default_factory=dict)
    of_format_1: bool = False  # which only said that it held aged-out rows or forgotten units

    @classmethod
    def of(cls, catalog: Catalog) -> StoreSummary:
        tables = {
            name: {key: DaySummary(d.rows, d.version, d.archived) for key, d in table.days.items() if key != UNDATED}
            for name, table in catalog.tables.items()
        }
        return cls(catalog.generation, catalog.forgotten, tables)

    @classmethod
    def in_manifest(cls, manifest: Document) -> StoreSummary:
        if manifest.get("irreplaceable"):
            return cls(1, of_format_1=True)
        written = manifest.get("store", {})
        tables = written.get("tables", {})
        days = {name: {key: DaySummary(*day) for key, day in table.items()} for name, table in tables.items()}
        return cls(written.get("generation", 0), written.get("forgotten", 0), days)

    def for_manifest(self) -> Document:
        tables = {name: {key: list(day) for key, day in table.items()} for name, table in self.tables.items()}
        return {"generation": self.generation, "forgotten": self.forgotten, "tables": tables}

    def lacking_in(self, catalog: Catalog) -> list[str]:
        """What a store with that catalog lacks, and no file can bring back."""
        if catalog.generation >= self.generation:
            return []
        lacking = ["the aged-out rows or forgotten units of an earlier release"] * self.of_format_1
        own = StoreSummary.of(catalog)
        for name, days in self.tables.items():
            has = own.tables.get(name, {})
            if missing := [key for key, day in days.items() if day.archived and has.get(key) != day]:
                lacking.append(f"the archived days {days_text(missing)} of `{name}`")
        if self.forgotten > catalog.forgotten:
            lacking.append(f"{self.forgotten - catalog.forgotten:,} forgotten units")
        return lacking

    def catch_up(self, catalog: Catalog) -> None:
        """Tells an older catalog how many rows each day has had since, so that a loss is still noticed."""
        for name, days in self.tables.items():
            table = catalog.tables.setdefault(name, TableRecord())
            table.judged = ""
            for key, then in days.items():
                day = table.days.get(key, Day())
                # Of an archived day it has all, or else the operator has accepted what it has.
                if not then.archived and (day.rows, day.version, day.archived) != then:
                    table.days[key] = Day(rows=then.rows, peak=then.rows, incomplete=True)
        catalog.generation = self.generation
