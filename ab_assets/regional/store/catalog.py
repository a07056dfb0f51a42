"""The catalog: which files a region has read, and which of their rows count on each day."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from copy import deepcopy
from dataclasses import dataclass, field
from datetime import date
from functools import cache
from typing import Literal, NamedTuple

from pydantic import TypeAdapter

from ab_assets.config.calendar import unbroken_runs
from ab_assets.documents import Document

KeyTable = Literal["forgotten", "format_1_units"]  # the lists of keys that go with a catalog
UNDATED = ""  # the one day of a table without times. Other days are written as 2026-03-14
FILE = "\0file"  # stands for the file in a part's view, which may be renamed. No SQL holds a NUL


class Block(NamedTuple):
    """The rows of a chunk that share an experiment."""

    experiment: str | None  # None where the table has no such column
    first_key: int
    stop_key: int
    rows: int
    missing_ids: int


@dataclass
class Chunk:
    """One file of facts: some rows of one day, from one part."""

    part: str
    day: str
    passes: bool  # the table's `where`. Rows that fail it are kept only to be counted and matched
    name: str = ""
    checksum: str = ""
    stamp: str = ""
    blocks: list[Block] = field(default_factory=list)
    earliest: int = 0
    at_midnight: bool = False  # all of its rows are
    labels: int = 0  # how many different texts its columns hold
    damaged: bool = False

    @property
    def rows(self) -> int:
        return sum(block.rows for block in self.blocks)


@dataclass
class Part:
    """What one reading of a file gave. Files with the same content share it."""

    file: str  # the name that it was read under
    content: str
    meaning: str
    options: str  # of `TablePlan`, as is `meaning`
    chunks: list[str] = field(default_factory=list)
    columns: list[str] = field(default_factory=list)  # the ids of the columns in its facts
    faults: dict[str, str] = field(default_factory=dict)  # why a column could not be had
    absent: dict[str, list[str]] = field(default_factory=dict)  # names that a column uses and the file lacks
    header: list[str] = field(default_factory=list)
    view: str | None = None  # SQL for its rows, with `FILE` in place of the file
    types: dict[str, str] = field(default_factory=dict)  # of the view's columns
    definitions: dict[str, str] = field(default_factory=dict)  # of `TablePlan`
    looked_up: str = ""  # a fingerprint of the lookups' rows that it can have matched
    is_copy: bool = False  # it was read from a copy, and there is no file with just those rows

    @property
    def is_format_1(self) -> bool:
        """Format 1 kept no rows that fail `where`."""
        return not self.options


@dataclass
class FileRecord:
    """A data file as the last run found it."""

    stamp: str = ""
    size: int = 0
    modified: int = 0
    content: str = ""
    part: str | None = None  # while a file cannot be read, its last good reading
    failure: str | None = None
    attempt: str = ""  # the plan under which it failed
    changing_from: str | None = None  # it was still being written, and this was its first day
    location: str = ""  # where it is, if not under its name in the region's folder


class Hold(NamedTuple):
    """Why a day is held."""

    cause: str  # follows "On that day it"
    mend: str


@dataclass
class Day:
    """The rows that count on one day of a table."""

    chunks: list[str] = field(default_factory=list)
    rows: int = 0  # before `where`
    peak: int = 0  # the most rows since the last `accept`, so that small losses add up
    version: str = "0"  # changes with the rows
    narrowed: bool = False  # a column was dropped under this version, so equal rows no longer prove equal files
    modified: int = 0  # when the last of its files was written
    judged: str = ""  # a fingerprint of the files and rules that gave this
    hold: Hold | None = None
    lost_at: int | None = None  # when it was first held for a loss
    archived: bool = False
    incomplete: bool = False  # the store has lost or deleted some of its rows
    accepted_repeats: int = 0
    accepted_thin: bool = False
    unneeded_since: int | None = None

    @property
    def kept(self) -> bool:
        """Whether its rows come from the store and not from the files."""
        return self.archived or self.hold is not None


@dataclass
class TableRecord:
    patterns: list[str] = field(default_factory=list)
    files: dict[str, FileRecord] = field(default_factory=dict)  # by name inside the source
    days: dict[str, Day] = field(default_factory=dict)
    judged: str = ""  # like a day's, for all days at once
    unused_since: int | None = None  # when no experiment read it any more
    lookups: dict[str, str] = field(default_factory=dict)  # the SQL of each, by the name that its parts' views use


@dataclass
class Catalog:
    generation: int = 0  # grows whenever its days or forgotten units change
    forgotten: int = 0  # how many units
    tables: dict[str, TableRecord] = field(default_factory=dict)
    parts: dict[str, Part] = field(default_factory=dict)
    chunks: dict[str, Chunk] = field(default_factory=dict)
    archive: dict[str, str] = field(default_factory=dict)  # the archive's table for each chunk that it holds

    @classmethod
    def of(cls, document: Document) -> Catalog:
        return _adapter().validate_python(document)

    def add(self, chunks: Iterable[Chunk]) -> list[str]:
        """Lists chunks, and returns their names."""
        added = {chunk.name: chunk for chunk in chunks}
        self.chunks |= added
        return list(added)

    def chunks_of(self, holder: Day | Part) -> list[Chunk]:
        return [self.chunks[name] for name in holder.chunks]

    def days(self) -> Iterator[Day]:
        return (day for table in self.tables.values() for day in table.days.values())

    def is_stored(self, day: Day) -> bool:
        """Whether the DuckDB file holds the day's rows, since no files do."""
        return day.kept or any(self.parts[chunk.part].is_copy for chunk in self.chunks_of(day))

    def parts_of(self, table: TableRecord) -> dict[str, Part]:
        """The parts of a table's files, by file name. Of files with the same content, only the first."""
        named = {file.part: name for name, file in sorted(table.files.items(), reverse=True) if file.part}
        return {name: self.parts[part] for part, name in reversed(named.items())}

    def take_up(self, name: str, patterns: Collection[str], files: Collection[str]) -> None:
        """Starts or resumes a table, with the days of the one that last read its files, as before it was renamed."""
        own = self.tables.setdefault(name, TableRecord(unused_since=0))
        others = [t for t in self.tables.values() if t is own or t.files.keys() & files or {*t.patterns} & {*patterns}]
        last = max(others, key=lambda t: (t.unused_since is None, t.unused_since, sum(d.kept for d in t.days.values())))
        own.days = deepcopy(last.days) | {key: day for key, day in own.days.items() if day.archived}
        own.unused_since = None

    def prune(self) -> None:
        """Drops the chunks and parts that no file and no day refers to."""
        read = {file.part for table in self.tables.values() for file in table.files.values()}
        for name, part in self.parts.items():
            if name not in read:
                part.chunks, part.view = [], None
        used = {name for holders in (self.parts.values(), self.days()) for holder in holders for name in holder.chunks}
        self.chunks = {name: chunk for name, chunk in self.chunks.items() if name in used}
        read |= {chunk.part for chunk in self.chunks.values()}
        self.parts = {name: part for name, part in self.parts.items() if name in read}


def days_text(days: Iterable[str]) -> str:
    """Days for a message, with those that follow each other as a span."""
    spans = unbroken_runs(date.fromisoformat(day) for day in days if day != UNDATED)
    return ", ".join(str(first) if first == last else f"{first} to {last}" for first, last in spans) or "its one day"


@cache
def _adapter() -> TypeAdapter[Catalog]:
    return TypeAdapter(Catalog)
