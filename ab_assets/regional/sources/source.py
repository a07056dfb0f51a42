"""The seam between the store and the places that hold rows."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from ab_assets.config.tables import FilesConfig


@dataclass(frozen=True)
class SourceFile:
    """One piece of a table that is read as a whole."""

    path: Path
    stamp: str  # cheap to get, and changes whenever the content may have
    size: int
    modified: int


class Source(Protocol):
    def files(self, table: FilesConfig) -> dict[str, SourceFile]:
        """All of a table's files, by name. A listing that may be partial raises `InputError`."""

    def checksum(self, file: SourceFile) -> str:
        """A name for the file's content: the same for the same bytes."""

    def still_changing(self, files: Mapping[str, SourceFile]) -> set[str]:
        """Of files that were just read, the names of those that someone is still writing."""
