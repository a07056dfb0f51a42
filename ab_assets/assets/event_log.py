"""A faster event log for `ab-assets run`. It rests on private names of Dagster, whose version is bounded for it."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import dagster as dg
import sqlalchemy
from dagster._core.storage.event_log import SqliteEventLogStorage
from dagster._core.storage.event_log.schema import SqlEventLogStorageTable
from dagster._core.storage.sqlite import SQLITE_BUSY_TIMEOUT_SECONDS


class PooledEventLogStorage(SqliteEventLogStorage):
    """The stock SQLite storage, in its own format, less the connections and transactions that it makes for each event.

    Those take several milliseconds each, which is most of the time of a small run.
    """

    def __init__(self, *arguments: Any, **options: Any) -> None:
        self._engines: dict[str, sqlalchemy.Engine] = {}
        self._tables: set[str] = set()
        self._pending: list[dg.EventLogEntry] = []
        super().__init__(*arguments, **options)

    @classmethod
    def from_config_value(cls, inst_data: Any, config_value: Any) -> "PooledEventLogStorage":
        return cls(inst_data=inst_data, **config_value)

    @contextmanager
    def _connect(self, shard: str) -> Iterator[sqlalchemy.Connection]:
        self._store_pending()
        with self._db_lock:
            if shard not in self._engines:
                self._engines[shard] = sqlalchemy.create_engine(
                    self.conn_string_for_shard(shard), connect_args={"timeout": SQLITE_BUSY_TIMEOUT_SECONDS}
                )
                sqlalchemy.event.listen(self._engines[shard], "connect", _sync_at_checkpoints)
                self._initdb(self._engines[shard])
            with self._engines[shard].begin() as connection:
                yield connection

    def store_event(self, event: dg.EventLogEntry) -> None:
        """Materialisations wait until anything else is read or written, such as the end of their step."""
        if event.dagster_event_type != dg.DagsterEventType.ASSET_MATERIALIZATION:
            super().store_event(event)
            return
        if self._pending and self._pending[0].run_id != event.run_id:
            self._store_pending()
        self._pending.append(event)

    def _store_pending(self) -> None:
        events, self._pending = self._pending, []
        if not events:
            return
        rows, insert = list(map(self._event_to_row, events)), SqlEventLogStorageTable.insert()
        with self.run_connection(events[0].run_id) as connection:
            connection.execute(insert, rows)
        with self.index_transaction() as connection:
            ids = [connection.execute(insert, row).lastrowid for row in rows]
            self._store_asset_event_tags(connection, events, ids)
            for place in {row["asset_key"]: place for place, row in enumerate(rows)}.values():  # each asset's last
                self._store_asset_event(connection, events[place], ids[place])

    def has_table(self, table_name: str) -> bool:
        if table_name not in self._tables and super().has_table(table_name):
            self._tables.add(table_name)
        return table_name in self._tables

    def dispose(self) -> None:
        self._store_pending()
        super().dispose()
        for engine in self._engines.values():
            engine.dispose()


def _sync_at_checkpoints(connection: sqlite3.Connection, _: object) -> None:
    # In WAL mode a power cut may then lose the last events, but cannot damage the file.
    connection.execute("pragma synchronous = normal")
