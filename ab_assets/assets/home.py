"""Dagster's own storage for a workspace, which `run` and `ui` share."""

import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import dagster as dg
import sqlalchemy
from dagster._check import CheckError
from dagster._core.instance.config import dagster_instance_config
from dagster._core.instance.ref import InstanceRef
from yaml import YAMLError  # type: ignore[import-untyped]

from ab_assets.assets.event_log import PooledEventLogStorage
from ab_assets.atomic import write_bytes
from ab_assets.errors import InputError
from ab_assets.locks import locked
from ab_assets.shipped import shipped


def _open(home: Path) -> dg.DagsterInstance:
    overrides = {}
    settings, _ = dagster_instance_config(str(home))
    if not settings.keys() & {"storage", "event_log_storage", "instance_class"}:  # a team's own storage stays as it is
        config = {"base_dir": str(home / "history/runs")}
        module, name = PooledEventLogStorage.__module__, PooledEventLogStorage.__name__
        overrides["event_log_storage"] = {"module": module, "class": name, "config": config}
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
