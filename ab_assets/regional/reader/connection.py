"""DuckDB connections that stay inside their region."""

import glob
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import duckdb

from ab_assets.regional.reader.sql import literal, literals, statement

Connection = duckdb.DuckDBPyConnection

_TABLE_NUMBERS = count()


@dataclass(frozen=True)
class Allowance:
    """What one job may use."""

    scratch: Path | None  # None: nothing may spill to disk
    threads: int = 1
    memory: int = 10**9


def path_literal(path: Path | str) -> str:
    """DuckDB reads a path as a pattern, which a name such as `a[1].csv` must not be."""
    return literal(glob.escape(str(path)))


def temporary_table(connection: Connection, query: str) -> str:
    """Keeps a query's rows until the cursor closes, and returns the name that they have."""
    name = f"cells_{next(_TABLE_NUMBERS)}"
    connection.execute(f"create temp table {name} as {query}")
    return name


@contextmanager
def sandbox(files: Iterable[Path], timezone: str, allowance: Allowance) -> Iterator[Connection]:
    """A database in memory that can read those files and no others."""
    settings: dict[str, str | bool | int | float | list[str]] = {
        "threads": allowance.threads,
        "memory_limit": f"{allowance.memory}B",
        "autoinstall_known_extensions": False,
    }
    with _spill_folder(allowance.scratch) as scratch, duckdb.connect(config=settings) as connection:
        paths = literals({form for path in files for form in (path, path.resolve(), glob.escape(str(path)))})
        connection.execute(statement("sandbox", timezone=literal(timezone), scratch=literal(scratch), paths=paths))
        yield connection


@contextmanager
def _spill_folder(scratch: Path | None) -> Iterator[str]:
    if scratch is None:
        yield ""
        return
    scratch.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        yield folder
