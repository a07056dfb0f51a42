"""Dagster's own storage for a workspace, which `run` and `ui` share."""

import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import dagster as dg
import sqlalchemy
from dagster._check import CheckError
from dagster._core.instance.config import dagster_instance_config
from dagster._core.instance.ref import InstanceRef
from dagster._core.storage.event_log import SqliteEventLogStorage
from dagster._core.storage.sqlite import SQLITE_BUSY_TIMEOUT_SECONDS
from yaml import YAMLError  # type: ignore[import-untyped]

from ab_assets.atomic import write_bytes
from ab_assets.errors import InputError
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
    overrides = {}
    settings, _ = dagster_instance_config(str(home))
    if not settings.keys() & {"storage", "event_log_storage", "instance_class"}:  # a team's own storage stays as it is
        config = {"base_dir": str(home / "history/runs")}
        overrides["event_log_storage"] = {"module": __name__, "class": "PooledEventLogStorage", "config": config}
    return dg.DagsterInstance.from_ref(InstanceRef.from_dir(str(home), overrides=overrides))


@contextmanager
def open_home(home: Path) -> Iterator[dg.DagsterInstance]:
    """Raises `InputError` if Dagster's settings are wrong, or its storage fails, as on a full disk."""
    try:
        with _made(home) as instance:
            yield instance
    except (sqlalchemy.exc.DBAPIError, sqlite3.Error) as error:
        raise InputError(
            f"Dagster's storage failed: {getattr(error, 'orig', error)}. Free some disk space, or mend {home}. "
            "Deleting its folder `history` loses no result."
        ) from None


def _made(home: Path) -> dg.DagsterInstance:
    with locked(home):
        # Dagster makes its databases in several steps, and cannot open them if it was killed between two.
        making = home / "unfinished"
        if making.exists():
            for folder in ("history", "schedules"):
                shutil.rmtree(home / folder, ignore_errors=True)
        if not (home / "history").exists():
            making.touch()
            (home / "history").mkdir()
        if not (home / "dagster.yaml").exists():
            write_bytes(home / "dagster.yaml", shipped("dagster.yaml").read_bytes())
        try:
            instance = _open(home)
        except (dg.DagsterError, CheckError, YAMLError) as error:
            raise InputError(f"{home / 'dagster.yaml'}: {error}") from None
        instance.get_runs(limit=1)
        making.unlink(missing_ok=True)
    return instance
