"""A region's store, opened for a change: its catalog, its facts and its DuckDB file, kept in step.

Facts are on disk before the catalog names them, and are deleted only after it has stopped. So a kill loses no row.
"""

import logging
import shutil
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from ab_assets.atomic import replacing, sync
from ab_assets.documents import DamagedError
from ab_assets.regional.keys import Keys
from ab_assets.regional.reader.plan import TablePlan
from ab_assets.regional.store import format_1
from ab_assets.regional.store.arrays import intact_checksum
from ab_assets.regional.store.catalog import Catalog, Chunk, KeyTable
from ab_assets.regional.store.database import Database
from ab_assets.regional.store.facts import Facts
from ab_assets.regional.store.snapshot import DATABASE, Snapshot, database_stamp
from ab_assets.regional.store.summary import StoreSummary

log = logging.getLogger(__name__)
Views = Mapping[TablePlan, Path]  # the tables whose views to make anew, with the folder of their files


class Store:
    def __init__(self, folder: Path, facts: Facts, memory: int) -> None:
        self.folder, self.facts, self.memory = folder, facts, memory
        self.catalog = Catalog()
        self.keys: dict[KeyTable, Keys] = {name: np.zeros(0, np.uint64) for name in ("forgotten", "format_1_units")}
        self.needs_new_file = True  # in place of one that is missing or damaged, or holds what must be erased
        self.is_migrating = False
        self._summary: StoreSummary | None = None  # as last saved
        self._database: Database | None = None
        self._lasting: set[Path] = set()  # the facts that a catalog on disk may name
        self._synced: set[str] = set()
        self._syncing = ThreadPoolExecutor(1)
        self._syncs: list[Future[None]] = []

    @contextmanager
    def opened(self) -> Iterator[None]:
        """Opens the store. A DuckDB file that is missing or damaged opens as an empty one, and stays until `save`."""
        snapshot, self._lasting = Snapshot.load(self.folder), set(self.folder.glob("facts/*"))
        self.is_migrating = snapshot.is_format_1
        try:
            if self.is_migrating:
                log.info("Migrating %s to format 2.", self.folder)
                self.catalog, self.keys = format_1.migrated(self.folder, self.facts)
            elif (self.folder / DATABASE).exists():
                with suppress(DamagedError):
                    self._load(is_untouched=snapshot.database == database_stamp(self.folder))
                self._synced = set(self.catalog.chunks)
            yield
        finally:
            self._syncing.shutdown()
            self._close_database()
            _remove(set(self.folder.glob("facts/*")) - self._lasting)

    def _close_database(self) -> None:
        if self._database:
            self._database.close()
        self._database = None

    def _load(self, *, is_untouched: bool) -> None:
        self._database = database = Database(self.folder / DATABASE, self.memory)
        self.catalog, self.keys = database.catalog(), {table: database.keys(table) for table in self.keys}
        self._summary = StoreSummary.of(self.catalog)
        if len(self.keys["forgotten"]) != self.catalog.forgotten:
            self.catalog.generation, self.catalog.forgotten = 0, len(self.keys["forgotten"])
        self.needs_new_file = not is_untouched and not database.archive_is_whole(self.catalog)

    def sync_soon(self, chunks: Iterable[Chunk]) -> None:
        """Starts writing new chunks through to the disk, while the cores go on reading."""
        for chunk in chunks:
            if chunk.name not in self._synced and not chunk.damaged:
                self._synced.add(chunk.name)
                self._syncs.append(self._syncing.submit(sync, self.facts.path(chunk)))

    def repair(self, *, every_chunk: bool) -> None:
        """Makes damaged chunks again from the archive, or marks them so that their files are read again."""
        for chunk in list(self.catalog.chunks.values()):
            stamp = self.facts.stamp(chunk)
            if stamp == chunk.stamp and (chunk.damaged or not every_chunk):
                continue
            was_damaged = chunk.damaged
            chunk.stamp, chunk.damaged = stamp, intact_checksum(self.facts.path(chunk)) != chunk.checksum
            if not chunk.damaged and not was_damaged:
                continue
            if chunk.damaged and self._database and chunk.name in self.catalog.archive:
                with suppress(DamagedError):
                    self._restore(chunk, self._database)
            for table in self.catalog.tables.values():
                if (day := table.days.get(chunk.day)) and chunk.name in day.chunks:
                    day.judged = table.judged = ""

    def _restore(self, chunk: Chunk, database: Database) -> None:
        made = self.facts.write(database.archived_rows(chunk, self.catalog.archive[chunk.name]), chunk)
        self.facts.path(made).replace(self.facts.path(chunk))
        self.catalog.chunks[chunk.name] = replace(made, name=chunk.name)
        self._synced.discard(chunk.name)
        self._lasting.add(self.facts.path(chunk))

    def save(self, views: Views) -> None:
        """Commits the catalog. It is a new generation if the exchange would be told anything else of it."""
        self.catalog.prune()
        if StoreSummary.of(self.catalog) != self._summary:
            self.catalog.generation += 1
            self._summary = StoreSummary.of(self.catalog)
        self.sync_soon(self.catalog.chunks.values())
        if self._syncs:
            while self._syncs:
                self._syncs.pop().result()
            sync(self.folder / "facts")
        self._lasting |= set(map(self.facts.path, self.catalog.chunks.values()))
        if self.needs_new_file:
            self._save_to_new_file(views)
            return
        self._database = self._database or Database(self.folder / DATABASE, self.memory)
        self._database.save(self.catalog, self.facts, views)

    def _save_to_new_file(self, views: Views) -> None:
        self._close_database()
        self.catalog.archive = {}
        with replacing(self.folder / DATABASE) as scratch:
            with closing(Database(scratch, self.memory)) as database:
                database.create(self.keys)
                database.save(self.catalog, self.facts, views)
                database.checkpoint()
            (self.folder / f"{DATABASE}.wal").unlink(missing_ok=True)
        sync(self.folder)
        self.needs_new_file = False

    def save_snapshot(self) -> Snapshot:
        self._close_database()
        snapshot = Snapshot(self.catalog, database_stamp(self.folder))
        snapshot.save(self.folder)
        return snapshot

    def finish(self, views: Views) -> Snapshot:
        """Saves, and then deletes what the catalog does not name: old facts, and what a kill or format 1 left."""
        self.save(views)
        snapshot = self.save_snapshot()
        self._lasting = set(map(self.facts.path, self.catalog.chunks.values()))
        _remove(path for pattern in (".*.part*", "scratch", "forgotten.json") for path in self.folder.glob(pattern))
        return snapshot


def _remove(paths: Iterable[Path]) -> None:
    for path in list(paths):
        shutil.rmtree(path) if path.is_dir() else path.unlink()
