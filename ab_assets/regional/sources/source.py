"""The seam between the store and the places that hold rows."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Protocol

from ab_assets.config.tables import FilesConfig
from ab_assets.errors import InputError


@dataclass(frozen=True)
class Origin:
    """Where the rows of a file come from, when that is not a file in the region's folder."""

    table: str  # its key in `ab.yaml`
    location: str  # for messages
    is_plain: bool  # DuckDB would find those very rows at `location`, so a view can read them there
    columns: tuple[str, ...] = ()  # those of the whole table, where it declares them
    copy_to: Callable[[Path], None] | None = None  # makes the file that the reader opens. It may run on Spark


@dataclass(frozen=True)
class SourceFile:
    """One piece of a table that is read as a whole."""

    path: Path  # with `origin.copy_to`, there is a file there only while it is being read
    stamp: str  # cheap to get, and changes whenever the content may have
    size: int
    modified: int
    origin: Origin | None = None

    @property
    def location(self) -> str:
        """Empty for a file that is where its name says, in the region's folder."""
        return self.origin.location if self.origin else ""


class FetchError(InputError):
    """A file that was listed could not be had. That says nothing about its rows."""

    def __init__(self, message: str, table: str) -> None:
        super().__init__(message, table)
        self.message, self.table = message, table

    def __str__(self) -> str:
        return self.message


class Source(Protocol):
    @property
    def is_listed(self) -> bool:
        """False until a run has asked the server, for a source that only a run may ask."""

    def files(self, table: FilesConfig) -> dict[str, SourceFile]:
        """All of a table's files, by name. A listing that may be partial raises `InputError`."""

    def checksum(self, file: SourceFile) -> str:
        """A name for the file's content: the same for the same bytes."""

    def still_changing(self, files: Mapping[str, SourceFile]) -> set[str]:
        """Of files that were just read, the names of those that someone is still writing."""

    def absence(self, table: FilesConfig) -> str:
        """A clause that says that the table has no files."""

    def prepare(self, unread: Collection[str]) -> None:
        """Does what must be done before those files can be read. That may change `files`."""


class LookupFiles(NamedTuple):
    source: Source
    files: dict[str, SourceFile]  # each is at its path
