"""Reading files into facts. A file that cannot be read gives an error that is safe to show, and stops no other."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import duckdb

from ab_assets.config.values import fold
from ab_assets.errors import InputError
from ab_assets.regional.keys import Keys
from ab_assets.regional.reader.batches import HugeValueError, UndatedRowError, batches
from ab_assets.regional.reader.connection import Allowance, Connection, sandbox
from ab_assets.regional.reader.derived import TableFiles
from ab_assets.regional.reader.faults import UNREADABLE, unreadable
from ab_assets.regional.reader.file_views import file_view
from ab_assets.regional.reader.ids import Ids, InexactIdError
from ab_assets.regional.reader.open_files import ROW
from ab_assets.regional.reader.plan import WHOLE_ROW, Column, TablePlan
from ab_assets.regional.reader.query import TIME, FileQuery, names_in
from ab_assets.regional.reader.sql import identifier
from ab_assets.regional.reader.table_lookups import TableLookups
from ab_assets.regional.reader.times import not_a_time
from ab_assets.regional.store.arrays import StoreWriteError
from ab_assets.regional.store.catalog import Chunk, Part
from ab_assets.regional.store.facts import Facts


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
    lookups: TableLookups = field(default_factory=TableLookups)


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
        return InputError(str(unreadable(job.path, error)))


def _read(job: ReadJob, database: Connection) -> Read:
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
    part = Part(job.name, job.content, plan.meaning, plan.options, columns=[column.id for column in plan.columns])
    part.definitions = dict(plan.definitions)
    files = TableFiles(plan.table, plan.key, plan.timezone, job.lookups.usable())
    with database.cursor() as connection:
        file = files.open(connection, job.path, job.name, wanted, whole=WHOLE_ROW in plan.columns)
        if not file.header:
            return Read(part, [])
        query = FileQuery(connection, file, plan, job.content)
        _refuse_junk_last_line(query)
        chunks, columns = _take_what_works(job, query, faults)
        absent = {key: lacking for key, used in names.items() if (lacking := file.lacks(used))}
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
        part.looked_up = job.lookups.version(plan, chunks)
        return Read(part, chunks)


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
        return _explain(query, column, error)
    return None


def _explain(query: FileQuery, column: Column | None, error: Exception) -> str:
    plan = query.plan
    if "format specifier" in str(error) and plan.table.time_format and not column:
        return f'`{plan.key}.time_format` is not a strptime format. Write one such as "%d/%m/%Y %H:%M".'
    if not isinstance(error, duckdb.OutOfMemoryException):
        if said := query.explain(column):
            return said
        if plan.table.where:
            return f"{plan.key}.where: {query.explain(Column('passes', plan.table.where))}"
    return str(unreadable(query.file.path, error))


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
    raise not_a_time(query.connection, query.file, job.plan.table.time or "", row, job.plan.timezone)


def _refuse_junk_last_line(query: FileQuery) -> None:
    """In a table without times, nothing else would tell a padded footer from an assignment."""
    file = query.file
    if query.time or not query.plan.variant or not file.delimiter:
        return
    last = f"{ROW} = (select max({ROW}) from {file.rows})"
    others = [name for name in map(fold, file.header[1:]) if name in file.types]
    empty = " and ".join(f"{identifier(name)} is null" for name in others)
    row = file.first_row(query.connection, f"{last} and {empty}") if fold(query.plan.variant) in others else None
    if row is not None:
        raise InputError(f"{file.place(row)}: this last line is not an assignment. Mend or remove it.")
