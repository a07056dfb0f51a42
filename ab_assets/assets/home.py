"""Dagster's own storage for a workspace, which `run` and `ui` share."""

import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import dagster as dg
import sqlalchemy
from dagster._core.instance.ref import InstanceRef
from dagster._core.storage.event_log import SqliteEventLogStorage
from dagster._core.storage.sqlite import SQLITE_BUSY_TIMEOUT_SECONDS

from ab_assets.assets.sensors import UNFINISHED
from ab_assets.atomic import write_bytes
from ab_assets.locks import locked
from ab_assets.shipped import shipped


class PooledEventLogStorage(SqliteEventLogStorage):
    """The stock storage, in its own format, less the new engine and connection that it makes for every event.

    Those take several milliseconds each, which is most of the time of a small run.
    """

    def __init__(self, *arguments: Any, **options: Any) -> None:
        self._engines: dict[str, sqlalchemy.Engine] = {}
        self._tables: set[str] = set()
        super().__init__(*arguments, **options)

    @classmethod
    def from_config_value(cls, inst_data: Any, config_value: Any) -> "PooledEventLogStorage":
        return cls(inst_data=inst_data, **config_value)

    @contextmanager
    def _connect(self, shard: str) -> Iterator[sqlalchemy.Connection]:
        with self._db_lock:
            if shard not in self._engines:
                self._engines[shard] = sqlalchemy.create_engine(
                    self.conn_string_for_shard(shard), connect_args={"timeout": SQLITE_BUSY_TIMEOUT_SECONDS}
                )
                sqlalchemy.event.listen(self._engines[shard], "connect", _sync_at_checkpoints)
                self._initdb(self._engines[shard])
            with self._engines[shard].begin() as connection:
                yield connection

    def has_table(self, table_name: str) -> bool:
        if table_name not in self._tables and super().has_table(table_name):
            self._tables.add(table_name)
        return table_name in self._tables

    def dispose(self) -> None:
        super().dispose()
        for engine in self._engines.values():
            engine.dispose()


def _sync_at_checkpoints(connection: sqlite3.Connection, _: object) -> None:
    # In WAL mode a power cut may then lose the last events, but cannot damage the file.
    connection.execute("pragma synchronous = normal")


def _open(home: Path) -> dg.DagsterInstance:
    pooled = {"module": __name__, "class": "PooledEventLogStorage", "config": {"base_dir": str(home / "history/runs")}}
    return dg.DagsterInstance.from_ref(InstanceRef.from_dir(str(home), overrides={"event_log_storage": pooled}))


@contextmanager
def open_home(home: Path) -> Iterator[dg.DagsterInstance]:
    with locked(home):
        # Dagster makes its databases in several steps, and cannot open them if it was killed between two.
        making = home / "unfinished"
        if making.exists():
            for folder in ("history", "schedules"):
                shutil.rmtree(home / folder, ignore_errors=True)
        if not (home / "history").exists():
            making.touch()
        if not (home / "dagster.yaml").exists():
            write_bytes(home / "dagster.yaml", shipped("dagster.yaml").read_bytes())
        instance = _open(home)
        instance.get_runs(limit=1)
        making.unlink(missing_ok=True)
    with instance:
        yield instance


def fail_orphans(instance: dg.DagsterInstance, tag: str, value: str | None = None) -> None:
    """Runs whose process was killed would show as running for ever, and fill the queue's slots."""
    for run in instance.get_runs(dg.RunsFilter(statuses=UNFINISHED)):
        if tag in run.tags and value in (None, run.tags[tag]) and run.status != dg.DagsterRunStatus.QUEUED:
            instance.report_run_failed(run, "The run's process is gone.")
