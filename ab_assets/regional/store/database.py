"""The store's DuckDB file: the catalog, the forgotten units and the archive, which change together or not at all."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import duckdb
import numpy as np
import pyarrow

from ab_assets import documents
from ab_assets.documents import DamagedError
from ab_assets.errors import InputError
from ab_assets.regional.keys import NO_KEY, NO_NUMBER, Keys, numbers_of
from ab_assets.regional.reader.plan import TablePlan
from ab_assets.regional.reader.sql import identifier, literal, statement
from ab_assets.regional.store import archive
from ab_assets.regional.store.arrays import to_arrow, to_numpy
from ab_assets.regional.store.catalog import Catalog, Chunk, KeyTable
from ab_assets.regional.store.facts import Facts, Rows
from ab_assets.regional.store.views import table_view

_SETTINGS: dict[str, str | bool | int | float | list[str]] = {
    "storage_compatibility_version": "v1.4.0",  # so that a newer DuckDB leaves a file that this release still opens
    "autoinstall_known_extensions": False,
    "default_block_size": 2**16,
}
_LARGEST_ID = 2**53  # the key of a text gives a number beyond this, 999 times in 1,000


class Database:
    def __init__(self, path: Path, memory: int) -> None:
        """Opens the file, or makes it. Raises `DamagedError` if it is not a DuckDB file, or not whole."""
        self.path = path
        with self._explained():
            self._connection = duckdb.connect(path, config=_SETTINGS | {"memory_limit": f"{memory // 2}B"})

    def close(self) -> None:
        with suppress(duckdb.Error):  # what was committed is in its log, which the next opening replays
            self._connection.close()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        """DuckDB's own messages may quote rows."""
        try:
            yield
        except duckdb.Error as error:
            said = str(error)
            if "lock" in said.partition(str(self.path))[0].split() or isinstance(error, duckdb.ConnectionException):
                holder = re.search(r"held in (.*?\(PID \d+\))", said)
                raise InputError(
                    f"{self.path} is open in {holder[1] if holder else 'another connection'}. Close it, and run again."
                ) from None
            if cause := re.search("No space left|quota exceeded|File too large|Permission denied|Read-only file", said):
                raise InputError(f"Cannot write {self.path}: {cause[0]}. Mend that, and run again.") from None
            if isinstance(error, duckdb.OutOfMemoryException):
                raise InputError(f"{self.path} needs more memory than `memory` allows. Raise it.") from None
            raise DamagedError(f"{self.path} is damaged.") from None

    def create(self, keys: Mapping[KeyTable, Keys]) -> None:
        """Lays out a new file."""
        with self._explained():
            self._connection.execute(statement("store") + statement("keys", no_number=NO_NUMBER))
            for table, values in keys.items():
                self._connection.from_arrow(pyarrow.table({"key": to_arrow(values)})).insert_into(f"catalog.{table}")

    def checkpoint(self) -> None:
        """Moves all that is committed from the log into the file itself."""
        with self._explained():
            self._connection.execute("checkpoint")

    def catalog(self) -> Catalog:
        with self._explained():
            found = self._connection.sql("select document from catalog.state").fetchall()
        if not found:
            raise DamagedError(f"{self.path} has no catalog.")
        return Catalog.of(documents.decode(found[0][0].encode(), self.path))

    def keys(self, table: KeyTable) -> Keys:
        with self._explained():
            found = self._connection.sql(f"from catalog.{table}").to_arrow_table()
        return np.sort(np.concatenate([np.zeros(0, np.uint64), *map(to_numpy, found[0].chunks)]))

    def archived_rows(self, chunk: Chunk, table: str) -> Rows:
        with self._explained():
            rows = archive.fetch(self._connection, chunk, table)
        if len(rows.keys) != chunk.rows:
            raise DamagedError(f"{self.path} lacks some archived rows.")
        return rows

    def archive_is_whole(self, catalog: Catalog) -> bool:
        """Reads all of it, which makes DuckDB test each block's checksum."""
        rows: dict[str, int] = {}
        try:
            for table in set(catalog.archive.values()):
                query = f"select chunk, count(*), max(hash(rows)) from archive.{table} as rows group by chunk"
                rows |= {chunk: count for chunk, count, _ in self._connection.sql(query).fetchall()}
        except duckdb.Error:
            return False
        return rows == {name: catalog.chunks[name].rows for name in catalog.archive}

    def save(self, catalog: Catalog, facts: Facts, views: Mapping[TablePlan, Path]) -> None:
        """Commits the catalog with the rows of its archived and held days. `views` has the folder of tables' files."""
        with self._explained():
            self._connection.begin()
            self._update_archive(catalog, facts)
            self._connection.execute("delete from catalog.state")
            document = literal(documents.encode(vars(catalog)).decode())
            self._connection.execute(
                f"insert into catalog.state values ({documents.FORMAT}, {catalog.generation}, {document})"
            )
            self._connection.commit()
            for plan, folder in views.items():
                is_remote = any("://" in file.location for file in catalog.tables[plan.name].files.values())
                self._update_view(plan, table_view(self._connection, plan, catalog, folder), binds=not is_remote)

    def _update_archive(self, catalog: Catalog, facts: Facts) -> None:
        kept = {
            chunk.name: chunk for day in filter(catalog.is_stored, catalog.days()) for chunk in catalog.chunks_of(day)
        }
        gone: dict[str, list[str]] = {}
        for name in catalog.archive.keys() - kept.keys():
            gone.setdefault(catalog.archive.pop(name), []).append(name)
        for table, names in gone.items():
            archive.delete(self._connection, table, names)
        for name, chunk in kept.items():
            if name not in catalog.archive and not chunk.damaged:
                rows = facts.rows(chunk)
                numbers = numbers_of(rows.keys)
                are_ids = (np.abs(numbers[rows.keys != NO_KEY]) < _LARGEST_ID).all()
                catalog.archive[name] = archive.insert(self._connection, chunk, rows, numbers if are_ids else None)

    def _update_view(self, plan: TablePlan, view: str | None, *, binds: bool) -> None:
        """A view of URLs is bound only in the session that reads it, which has the means to."""
        self._connection.execute(f"drop view if exists main.{identifier(plan.name)}")
        # A file that has changed since it was read may not bind. The next run reads it, and makes the view.
        with suppress(duckdb.BinderException, duckdb.IOException, duckdb.InvalidInputException):
            if view:
                options = "" if binds else "with (defer_binding)"
                self._connection.execute(f"create view main.{identifier(plan.name)} {options} as {view}")
