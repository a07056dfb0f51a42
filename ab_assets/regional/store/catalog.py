"""Which files a region has read, what each held, and which could not be read."""

from __future__ import annotations

import shutil
from dataclasses import dataclass, field
from pathlib import Path

from ab_assets import documents
from ab_assets.regional.store.facts import Block, BlockPlace, part_path


@dataclass
class Contents:
    blocks: list[Block] = field(default_factory=list)
    columns: list[str] = field(default_factory=list)  # the ids of the columns in its facts
    faults: dict[str, str] = field(default_factory=dict)  # why a column could not be had
    absent: dict[str, list[str]] = field(default_factory=dict)  # names that a column uses and the file lacks
    header: list[str] = field(default_factory=list)
    view: str | None = None


@dataclass
class Entry:
    """One version of one file."""

    version: str  # changes whenever its rows may have
    modified: int
    meaning: str
    forgotten: str  # which list of forgotten units its facts are clear of
    facts: str
    facts_size: int
    contents: Contents
    first_read: int  # the same for files that one run found
    new: bool = True  # until the files that it may replace have been dealt with
    aged: bool = False
    unneeded_since: int | None = None


@dataclass
class Failure:
    attempt: str
    message: str


@dataclass
class Catalog:
    store: Path
    entries: dict[str, dict[str, Entry]] = field(default_factory=dict)  # by table, then by path inside `data`
    failures: dict[str, dict[str, Failure]] = field(default_factory=dict)

    @classmethod
    def load(cls, store: Path) -> Catalog:
        saved = documents.read(store / "catalog.json")
        catalog = cls(store)
        for table, entries in saved.get("entries", {}).items():
            for entry in entries.values():
                blocks = [Block(*block) for block in entry["contents"].pop("blocks")]
                entry["contents"] = Contents(blocks, **entry["contents"])
            catalog.entries[table] = {name: Entry(**entry) for name, entry in entries.items()}
        for table, failures in saved.get("failures", {}).items():
            catalog.failures[table] = {name: Failure(**failure) for name, failure in failures.items()}
        return catalog

    def save(self) -> None:
        documents.write(self.store / "catalog.json", {"entries": self.entries, "failures": self.failures})

    @property
    def facts_folder(self) -> Path:
        return self.store / "facts"

    def place(self, entry: Entry, block: Block) -> BlockPlace:
        return BlockPlace(part_path(self.facts_folder / entry.facts, block.part), block.first_key, block.stop_key)

    def size_on_disk(self, facts: str) -> int:
        return sum(path.stat().st_size for path in (self.facts_folder / facts).glob("*.arrays"))

    def sweep(self) -> None:
        """Deletes the facts that no entry points to."""
        used = {entry.facts for entries in self.entries.values() for entry in entries.values() if entry.facts_size}
        for folder in self.facts_folder.glob("*"):
            if folder.name not in used:
                shutil.rmtree(folder)
