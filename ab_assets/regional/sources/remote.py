"""Tables that only a run lists, since that costs a request or a query. All else uses the listing that it saves."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from datetime import timedelta
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from ab_assets import documents
from ab_assets.config.calendar import now
from ab_assets.config.tables import FilesConfig
from ab_assets.errors import InputError
from ab_assets.fingerprints import fingerprint
from ab_assets.regional.sources.copies import copy_all
from ab_assets.regional.sources.source import Origin, SourceFile


class Entry(NamedTuple):
    """A file in a saved listing."""

    stamp: str
    size: int
    modified: int
    key: str = ""  # its name at the source
    version: str = ""  # an object's ETag, a Delta file's deletion vector, or the number of a query's rows


@dataclass(frozen=True)
class SavedListing:
    definition: str = ""  # of the table that was listed
    taken: int = 0  # when the source was last asked
    complete: str = ""  # what `_COMPLETE` said just before
    version: str = ""  # of the source as a whole
    entries: dict[str, Entry] = field(default_factory=dict)
    columns: list[str] = field(default_factory=list)
    schema: str = ""  # of a Delta table's files
    is_mapped: bool = False  # those files have other names for its columns
    fetched: dict[str, int] = field(default_factory=dict)  # when each day of a query was
    failure: str | None = None  # of the last attempt. The entries are those from before


@dataclass(frozen=True)
class Site:
    """Where a table's listing and its copies are kept."""

    key: str  # the table's place in `ab.yaml`
    listing: Path
    copies: Path
    keeps_copies: bool  # as for a lookup, which is needed whenever a table's file is read


class _Probe(NamedTuple):
    taken: int
    outcome: str  # a version, or a failure


_PROBES: dict[tuple[Path, str], _Probe] = {}  # in memory, since a sensor writes nothing


class RemoteTable(ABC):
    usual_poll = timedelta(minutes=1)

    def __init__(self, table: FilesConfig, site: Site, *definition: object) -> None:
        self.table, self.site = table, site
        self.definition = fingerprint(table.places, definition)

    @property
    def poll(self) -> timedelta:
        return self.usual_poll if self.table.poll is None else self.table.poll

    @abstractmethod
    def _list(self, before: SavedListing) -> SavedListing:
        """Asks the source."""

    @abstractmethod
    def _probe(self) -> str:
        """The source's version, at little cost. It differs from the saved one when a run has something to do."""

    @abstractmethod
    def _origin(self, name: str, entry: Entry) -> Origin: ...

    @abstractmethod
    def absence(self, table: FilesConfig) -> str: ...

    @cached_property
    def saved(self) -> SavedListing:
        document = documents.read_if_whole(self.site.listing)
        if document.get("definition") != self.definition:
            return SavedListing()
        document["entries"] = {name: Entry(*entry) for name, entry in document["entries"].items()}
        return SavedListing(**document)

    def _save(self, listing: SavedListing) -> None:
        self.saved = listing
        documents.write(self.site.listing, vars(listing), durable=False)

    @property
    def is_listed(self) -> bool:
        return bool(self.saved.definition) and (bool(self.saved.failure) or not self._lacks_copies)

    @property
    def _lacks_copies(self) -> bool:
        return self.site.keeps_copies and not all(file.path.exists() for file in self._files().values())

    def files(self, table: FilesConfig) -> dict[str, SourceFile]:
        if self.saved.failure:
            raise InputError(self.saved.failure)
        if not self.site.keeps_copies:
            return self._files()
        files = self._files() if self.is_listed else {}
        return {name: replace(f, origin=f.origin and replace(f.origin, copy_to=None)) for name, f in files.items()}

    def _files(self) -> dict[str, SourceFile]:
        files = {}
        for name, entry in sorted(self.saved.entries.items()):
            origin = self._origin(name, entry)
            path = Path(origin.location) if origin.is_plain and not origin.copy_to else self.site.copies / name
            files[name] = SourceFile(path, entry.stamp, entry.size, entry.modified, origin)
        return files

    def checksum(self, file: SourceFile) -> str:
        return file.stamp

    def still_changing(self, files: Mapping[str, SourceFile]) -> set[str]:
        return set()

    def news(self, since: int, complete: str) -> str | None:
        """A fingerprint of why a run should `update` it, if one should. What was learnt after `since` still holds."""
        saved, key = self.saved, (self.site.listing, self.definition)
        if not self.is_listed or saved.complete != complete:
            return fingerprint(self.definition, saved.taken, complete)
        if saved.taken >= since:
            return None
        if key not in _PROBES or _PROBES[key].taken < max(since, saved.taken):
            started = now()
            try:
                _PROBES[key] = _Probe(started, self._probe())
            except InputError as error:
                _PROBES[key] = _Probe(started, self._failure(error))
        outcome = _PROBES[key].outcome
        return fingerprint(outcome, saved.taken) if outcome != (saved.failure or saved.version) else None

    def update(self, complete: str) -> None:
        """Lists the source anew. A failure is saved as the table's problem, and takes no file from the listing."""
        before, started = self.saved, now()
        try:
            found = self._list(before)
            self.saved = replace(found, definition=self.definition, taken=started, complete=complete, failure=None)
            if self.site.keeps_copies:
                self._keep_copies(before)
        except InputError as error:
            self.saved = before
            self.fail(error, complete)
        else:
            self._save(self.saved)

    def prepare(self, unread: Collection[str]) -> None:  # noqa: B027
        """Most files can be fetched as they are listed."""

    def fail(self, error: InputError, complete: str) -> None:
        failure = self._failure(error)
        self._save(replace(self.saved, definition=self.definition, taken=now(), complete=complete, failure=failure))

    def _failure(self, error: InputError) -> str:
        return f"`{self.site.key}`: {error} Nothing was changed."

    def _keep_copies(self, before: SavedListing) -> None:
        known = {name: entry.stamp for name, entry in before.entries.items() if not before.failure}
        files = self._files()
        copy_all([file for name, file in files.items() if known.get(name) != file.stamp or not file.path.exists()])
        for path in set(self.site.copies.rglob("*")) - {file.path for file in files.values()}:
            if path.is_file():
                path.unlink()
