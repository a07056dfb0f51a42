"""Reading files into facts. A file that cannot be read gives an error that is safe to show, and stops no other."""

import csv
import re
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import duckdb

from ab_assets.config.values import fold
from ab_assets.errors import InputError
from ab_assets.regional.keys import Keys
from ab_assets.regional.reader.batches import HugeValueError, UndatedRowError, batches
from ab_assets.regional.reader.connection import Allowance, Connection, sandbox
from ab_assets.regional.reader.file_views import file_view
from ab_assets.regional.reader.formats import ROW, OpenFile, open_file
from ab_assets.regional.reader.ids import Ids, InexactIdError
from ab_assets.regional.reader.plan import WHOLE_ROW, Column, TablePlan
from ab_assets.regional.reader.query import TIME, FileQuery, names_in
from ab_assets.regional.reader.sql import identifier
from ab_assets.regional.store.arrays import StoreWriteError
from ab_assets.regional.store.catalog import Chunk, Part
from ab_assets.regional.store.facts import Facts

_ENCODING = "Save it as UTF-8, or set `encoding` on the table to utf-16 or latin-1."
UNREADABLE = (duckdb.Error, OSError, EOFError, UnicodeError, csv.Error, zlib.error)


@dataclass(frozen=True)
class ReadJob:
    plan: TablePlan
    path: Path
    name: str  # the path inside the region's data
    content: str
    part: str  # the name for this reading of it
    facts: Facts
    allowance: Allowance
    ids: Ids
    forgotten: Keys


class Read(NamedTuple):
    part: Part
    chunks: list[Chunk]


def read_files(jobs: Sequence[ReadJob]) -> list[Read | InputError]:
    """Reads files in one DuckDB database, which takes longer to open than a small file does to read."""
    with sandbox([job.path for job in jobs], jobs[0].plan.timezone, jobs[0].allowance) as database:
        return [_read_file(job, database) for job in jobs]


def _read_file(job: ReadJob, database: Connection) -> Read | InputError:
    try:
        return _read(job, database)
    except StoreWriteError:
        raise
    except InputError as error:
        return InputError(str(error))
    except UNREADABLE as error:
        return InputError(unreadable(job.path, error))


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


def _read(job: ReadJob, database: Connection) -> Read:
    plan = job.plan
    faults: dict[str, str] = {}
    names: dict[str, list[str]] = {}
    for column in plan.columns:
        try:
            names[column.id] = _names(column)
        except InputError as error:
            faults[column.id] = str(error)
    if plan.table.where:
        try:
            names["where"] = names_in(Column("passes", plan.table.where))
        except InputError as error:
            raise InputError(f"{plan.key}.where: {error}") from None
    wanted = {fold(name) for group in (plan.structure, *names.values()) for name in group}
    part = Part(job.name, job.content, plan.meaning, plan.options, columns=[column.id for column in plan.columns])
    with database.cursor() as connection:
        file = open_file(connection, job.path, plan.table, None if WHOLE_ROW in plan.columns else wanted)
        if not file.header:
            return Read(part, [])
        query = FileQuery(connection, file, plan, job.content)
        _refuse_junk_last_line(query)
        chunks, columns = _take_what_works(job, query, faults)
        absent = {key: [name for name in used if fold(name) not in file.types] for key, used in names.items()}
        absent = {key: missing for key, missing in absent.items() if missing}
        if "where" in absent and not chunks and file.first_row(connection, "true") is not None:
            name = absent["where"][0]
            raise InputError(
                f"{plan.key}.where: {job.path} has no column `{name}`, so none of its rows passes."
                f"{file.column_hint(name)} If only later files have it, give it a default with coalesce."
            )
        if plan.table.where and query.time:  # losses are counted before `where`
            failing = f"not coalesce({query.filter}::boolean, false) and {TIME} is not null"
            chunks += _take(job, query, [column for column in columns if column.kind == "key"], job.facts, failing)
        part.columns, part.faults, part.absent = [column.id for column in columns], faults, absent
        part.header, (part.view, part.types) = file.sure_header, file_view(query, columns, job.ids)
        return Read(part, chunks)


def _names(column: Column) -> list[str]:
    return [] if column == WHOLE_ROW else [column.expression] if column.kind == "key" else names_in(column)


def _take_what_works(job: ReadJob, query: FileQuery, faults: dict[str, str]) -> tuple[list[Chunk], list[Column]]:
    """One metric's broken SQL must not cost the other experiments their columns."""
    columns = [column for column in job.plan.columns if column.id not in faults]
    try:
        return _take(job, query, columns, job.facts), columns
    except StoreWriteError:
        raise
    except (duckdb.Error, OSError, InputError, HugeValueError):
        pass
    if fault := _fault(job, query, None):
        raise InputError(fault)
    faults |= {column.id: fault for column in columns if (fault := _fault(job, query, column))}
    columns = [column for column in columns if column.id not in faults]
    return _take(job, query, columns, job.facts), columns


def _fault(job: ReadJob, query: FileQuery, column: Column | None) -> str | None:
    try:
        _take(job, query, [column] if column else [], replace(job.facts, folder=None))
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


def _take(
    job: ReadJob, query: FileQuery, columns: list[Column], facts: Facts, failing: str | None = None
) -> list[Chunk]:
    """Stores the rows that pass `where`, or with `failing` those that do not, less the forgotten units'."""

    def chunks() -> Iterator[Chunk]:
        size = min(max(job.allowance.memory // (40 * (len(columns) + 4)), 2**15), 2**22)
        for rows in batches(query, columns, size, job.ids, failing):
            yield from facts.add(rows.without(job.forgotten), job.part, passes=not failing)

    with suppress(UndatedRowError):
        try:
            return list(chunks())
        except InexactIdError:
            ids = [job.plan.unit, *(column.expression for column in columns if column.kind == "key")]
            names = " or ".join(f"`{name}`" for name in ids if name)
            raise InputError(
                f"{job.path}: an id in column {names} is written as a float, too large to be exact. "
                "Export the ids as text or whole numbers."
            ) from None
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
