"""Each raw table as a view of the rows that count: those in its files, and those of the days that the store holds."""

from collections.abc import Iterable, Mapping
from datetime import date
from pathlib import Path

from ab_assets.config.calendar import Calendar, unbroken_runs
from ab_assets.config.values import fold
from ab_assets.regional.files import format_of
from ab_assets.regional.reader.connection import Connection, path_literal
from ab_assets.regional.reader.ids import key_sql
from ab_assets.regional.reader.plan import Column, TablePlan
from ab_assets.regional.reader.sql import identifier, literal, literals, union
from ab_assets.regional.store import archive
from ab_assets.regional.store.catalog import FILE, UNDATED, Catalog, Part
from ab_assets.regional.store.facts import KEYS, TIME

_KEYS, _TIME = identifier(f"#{KEYS}"), identifier(f"#{TIME}")
_BY_PRIORITY = ["number", "label", "passes", "bucket", "present", "identity", "key"]  # where two have one name


def table_view(connection: Connection, plan: TablePlan, catalog: Catalog, folder: Path) -> str | None:
    """The view's SQL, or None for a table without rows. It shows only the columns that all its rows can have."""
    record = catalog.tables[plan.name]
    read = catalog.parts_of(record).items()
    parts = {name: part for name, part in read if not record.files[name].failure and not part.is_copy}
    files = _file_views(parts, {name: record.files[name].location or folder / name for name in parts})
    kept = [name for name, day in record.days.items() if catalog.is_stored(day)]
    lookups = ", ".join(f"{identifier(name)} as ({sql})" for name, sql in record.lookups.items())
    rows = files and _from_files(plan, _with_keys(connection, plan, union(files), parts.values()), kept)
    selects = [f"{'with ' * bool(lookups)}{lookups} {rows}"] if rows else []
    own = dict.fromkeys(name for part in parts.values() for name in part.types)
    had = [{*part.columns} for part in parts.values() if part.view]

    tables: dict[str, list[str]] = {}
    for chunk in (chunk for name in kept for chunk in catalog.chunks_of(record.days[name])):
        if chunk.passes and chunk.name in catalog.archive:
            tables.setdefault(catalog.archive[chunk.name], []).append(chunk.name)
    for table, chunks in tables.items():
        columns = archive.columns_of(connection, table)
        named = _own_columns(plan, columns)
        outputs = [f"{sql} as {identifier(name)}" for name, sql in named.items()]
        outputs += [f"{sql} as {identifier('#' + name)}" for name, sql in columns.items()]
        selects.append(f"select {', '.join(outputs)} from archive.{table} where chunk in {literals(chunks)}")
        own = {name: None for name in (own if had else named) if name in named}
        had.append({*columns})
    if not selects:
        return None

    shown = {name: identifier(name) for name in own}
    for column in sorted(plan.columns, key=lambda column: _BY_PRIORITY.index(column.kind)):
        if all(column.id in columns for columns in had) and fold(_name(column)) not in map(fold, shown):
            shown[_name(column)] = identifier(f"#{column.id}")
    shown |= {KEYS: _KEYS} if plan.unit and KEYS not in shown else {}
    return f"select {', '.join(f'{sql} as {identifier(name)}' for name, sql in shown.items())} from {union(selects)}"


def _file_views(parts: Mapping[str, Part], places: Mapping[str, Path | str]) -> list[str]:
    """Parquet files that are read alike share one scan, since DuckDB takes milliseconds to bind each."""
    alike: dict[tuple[str, object], list[str]] = {}
    for name, part in parts.items():
        if part.view:
            group = tuple(part.header) if format_of(Path(name)) == "parquet" else name
            alike.setdefault((part.view, group), []).append(path_literal(places[name]))
    return [view.replace(FILE, f"[{', '.join(paths)}]") for (view, _), paths in alike.items()]


def _with_keys(connection: Connection, plan: TablePlan, files: str, parts: Iterable[Part]) -> str:
    """The files' rows with keys in place of the ids' spellings."""
    had = {column for part in parts if part.view for column in part.columns}
    names = [identifier(f"#{each.id}") for each in plan.columns if each.kind in ("identity", "key") and each.id in had]
    format_1 = bool(connection.sql("from catalog.format_1_units limit 1").fetchall())
    keys = [f"{key_sql(_KEYS, format_1=format_1)} as {_KEYS}", *(f"{key_sql(name)} as {name}" for name in names)]
    return f"(select * replace ({', '.join(keys)}) from {files})"


def _from_files(plan: TablePlan, files: str, kept: list[str]) -> str:
    calendar = Calendar(plan.timezone)
    spans = unbroken_runs(date.fromisoformat(day) for day in kept if day != UNDATED)
    left_out = [f"{_TIME} between {calendar.start_of(first)} and {calendar.end_of(last) - 1}" for first, last in spans]
    left_out += [f"coalesce({_KEYS} in (from catalog.forgotten), false)", str(UNDATED in kept)]
    select = f"from {files} where not ({' or '.join(left_out)})"
    if not plan.key_column:
        return select
    key, day = (
        identifier(f"#{plan.key_column.id}"),
        f"timezone({literal(plan.timezone)}, make_timestamptz({_TIME}))::date",
    )
    within = [day, key, *([f"lower({identifier(fold(plan.experiment))}::varchar)"] if plan.experiment else [])]
    return (
        f"{select} qualify {key} is null or row_number() over (partition by {', '.join(within)} order by {_TIME}) = 1"
    )


def _own_columns(plan: TablePlan, columns: dict[str, str]) -> dict[str, str]:
    """Those of the file's own columns that an archive's table can give."""
    named = {plan.unit: archive.NUMBER, plan.experiment: archive.EXPERIMENT}
    own = {fold(name): f"{columns[column]}::varchar" for name, column in named.items() if name and column in columns}
    if plan.table.time and TIME in columns:
        own[fold(plan.table.time)] = f"make_timestamptz({columns[TIME]})"
    return own


def _name(column: Column) -> str:
    """A column of the facts, named by its SQL."""
    expression = column.expression.strip('"') if column.expression.count('"') == 2 else column.expression
    opening = {"present": "count ", "identity": "distinct ", "key": "key "}.get(column.kind, "")
    return opening + expression + (f" where {column.where}" if column.where else "")
