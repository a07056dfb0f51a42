"""Reading files into facts. The job returns its errors as text that is safe to show, and raises none."""

import csv
import re
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import duckdb
import numpy as np

from ab_assets.config.calendar import Calendar
from ab_assets.config.values import fold
from ab_assets.errors import InputError
from ab_assets.regional.keys import Keys
from ab_assets.regional.reader.batches import HugeValueError, UndatedRowError, batches
from ab_assets.regional.reader.connection import Allowance, Connection, sandbox
from ab_assets.regional.reader.formats import ROW, OpenFile, open_file
from ab_assets.regional.reader.plan import Column, TablePlan
from ab_assets.regional.reader.query import TIME, FileQuery, names_in
from ab_assets.regional.reader.sql import identifier
from ab_assets.regional.store.catalog import Contents
from ab_assets.regional.store.facts import Block, write_facts

_ENCODING = "Save it as UTF-8, or set `encoding` on the table to utf-16 or latin-1."
UNREADABLE = (duckdb.Error, OSError, EOFError, UnicodeError, csv.Error, zlib.error)


@dataclass(frozen=True)
class ReadJob:
    plan: TablePlan
    path: Path
    name: str  # the path inside the region's data
    facts: Path | None  # None: only look
    allowance: Allowance
    forgotten: Keys = field(default_factory=lambda: np.zeros(0, np.uint64))


def read_files(jobs: Sequence[ReadJob]) -> list[Contents | str]:
    """They share a database, which takes longer to open than a small file does to read."""
    with sandbox([job.path for job in jobs], jobs[0].plan.timezone, jobs[0].allowance) as database:
        return [_read_file(job, database) for job in jobs]


def _read_file(job: ReadJob, database: Connection) -> Contents | str:
    try:
        return _read(job, database)
    except InputError as error:
        return str(error)
    except UNREADABLE as error:
        return unreadable(job.path, error)


def unreadable(path: Path, error: Exception) -> str:
    """DuckDB's errors quote values and whole lines, so only a line number is taken from them."""
    line = re.search(r"CSV Error on Line: (\d+)", str(error))
    place = f"{path}, line {line[1]}" if line else str(path)
    if isinstance(error, UnicodeError) or re.search(r"Invalid unicode|not \S+ encoded", str(error)):
        return f"{place} is not in the expected encoding. {_ENCODING}"
    if isinstance(error, duckdb.OutOfMemoryException):
        return f"{place} needs more memory than `memory` allows. Raise it, or split the file."
    if isinstance(error, OSError) and error.strerror:
        return f"{place} cannot be read or stored: {error.strerror}."
    if line:
        return f"{place}: this row is too long or cannot be parsed. Mend or remove it."
    return f"{place} is damaged, still being copied, or not what its extension says. Copy it again."


def _read(job: ReadJob, database: Connection) -> Contents:
    plan = job.plan
    faults: dict[str, str] = {}
    names: dict[str, list[str]] = {}
    for column in plan.columns:
        try:
            names[column.id] = names_in(column)
        except InputError as error:
            faults[column.id] = str(error)
    if plan.table.where:
        try:
            names["where"] = names_in(Column("passes", plan.table.where))
        except InputError as error:
            raise InputError(f"{plan.key}.where: {error}") from None
    wanted = {fold(name) for group in (plan.structure, *names.values()) for name in group}
    with database.cursor() as connection:
        file = open_file(connection, job.path, plan.table, wanted)
        if not file.header:
            return Contents(columns=[column.id for column in plan.columns])
        query = FileQuery(connection, file, plan, job.name)
        _refuse_junk_last_line(query)
        blocks, columns = _take_what_works(job, query, faults)
        absent = {key: [name for name in used if fold(name) not in file.types] for key, used in names.items()}
        absent = {key: missing for key, missing in absent.items() if missing}
        if "where" in absent and not blocks and file.first_row(connection, "true") is not None:
            name = absent["where"][0]
            raise InputError(
                f"{plan.key}.where: {job.path} has no column `{name}`, so none of its rows passes."
                f"{file.column_hint(name)} If only later files have it, give it a default with coalesce."
            )
        return Contents(blocks, [column.id for column in columns], faults, absent, file.sure_header, query.view())


def _take_what_works(job: ReadJob, query: FileQuery, faults: dict[str, str]) -> tuple[list[Block], list[Column]]:
    """One metric's broken SQL must not cost the other experiments their columns."""
    columns = [column for column in job.plan.columns if column.id not in faults]
    try:
        return _take(job, query, columns, job.facts), columns
    except (duckdb.Error, OSError, InputError, HugeValueError):
        pass
    if fault := _fault(job, query, None):
        raise InputError(fault)
    faults |= {column.id: fault for column in columns if (fault := _fault(job, query, column))}
    columns = [column for column in columns if column.id not in faults]
    return _take(job, query, columns, job.facts), columns


def _fault(job: ReadJob, query: FileQuery, column: Column | None) -> str | None:
    try:
        _take(job, query, [column] if column else [], None)
    except InputError as error:
        return str(error)
    except HugeValueError as error:
        return (
            f"{job.path}: `{error.column.expression}` is infinite or beyond 1e100 in some row. "
            "Mend the file, or guard a division with nullif(divisor, 0)."
        )
    except (duckdb.Error, OSError) as error:
        of_users_sql = column or (job.plan.table.where and not _is_bad_format(query, error))
        if isinstance(error, duckdb.OutOfMemoryException) or not of_users_sql:
            return _table_fault(query, error)
        if column:
            return query.explain(column, error)
        return f"{job.plan.key}.where: {query.explain(Column('passes', job.plan.table.where or ''), error)}"
    return None


def _is_bad_format(query: FileQuery, error: Exception) -> bool:
    return "format specifier" in str(error) and query.plan.table.time_format is not None


def _table_fault(query: FileQuery, error: Exception) -> str:
    if _is_bad_format(query, error):
        return f'`{query.plan.key}.time_format` is not a strptime format. Write one such as "%d/%m/%Y %H:%M".'
    return unreadable(query.file.path, error)


def _take(job: ReadJob, query: FileQuery, columns: list[Column], facts: Path | None) -> list[Block]:
    def parts() -> Iterator[Block]:
        size = min(max(job.allowance.memory // (40 * (len(columns) + 4)), 2**15), 2**22)
        for part, rows in enumerate(batches(query, columns, size)):
            yield from write_facts(facts, part, rows, Calendar(job.plan.timezone), job.forgotten)

    with suppress(UndatedRowError):
        return list(parts())
    row = query.connection.sql(query.select([f"min({ROW}) filter ({TIME} is null)"])).fetchall()[0][0]
    table = job.plan.table
    raise InputError(
        f"{query.file.place(row)}: column `{table.time}` is empty or is not a time. "
        f"Mend or remove that line, or {'correct' if table.time_format else 'set'} `time_format` on the table."
    )


def _refuse_junk_last_line(query: FileQuery) -> None:
    """In a table without times, nothing else would tell a padded footer from an assignment."""
    file: OpenFile = query.file
    if query.time or not query.plan.variant or not file.delimiter:
        return
    last = f"{ROW} = (select max({ROW}) from {file.rows})"
    others = [name for name in file.types if name != fold(file.header[0])]
    empty = " and ".join(f"{identifier(name)} is null" for name in others)
    row = file.first_row(query.connection, f"{last} and {empty}") if fold(query.plan.variant) in others else None
    if row is not None:
        raise InputError(f"{file.place(row)}: this last line is not an assignment. Mend or remove it.")
