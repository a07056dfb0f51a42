"""Opening Parquet files, with the names and the instants that their writers meant."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

from duckdb.sqltypes import DuckDBPyType

from ab_assets.config.tables import FilesConfig
from ab_assets.regional.reader.connection import Connection, path_literal
from ab_assets.regional.reader.open_files import ROW, OpenFile, places_of
from ab_assets.regional.reader.sql import aliased, identifier, literal


def open_parquet(connection: Connection, path: Path, table: FilesConfig, wanted: Collection[str] | None) -> OpenFile:
    def scan(options: str = "") -> str:
        # Left to itself, DuckDB lets a folder such as `ts=2026-03-01`, even above the workspace, overwrite a column,
        # and concludes from a column's least and greatest values that it has no NaN.
        return f"read_parquet({path_literal(path)}, hive_partitioning = false, can_have_nan = true{options})"

    relation = connection.sql(f"from {scan()}")
    names, stored, source = relation.columns, relation.types, scan()
    header = _names_as_written(connection, path) if any(re.search(r"_\d+$", name) for name in names) else names
    places = places_of(path, header, wanted)
    if "file_row_number" in map(str.lower, names):  # it would hide DuckDB's own column of that name
        names = [f"c{place}" for place in range(len(names))]
        source += f" as file({', '.join(names)})"
    columns = {name: identifier(names[place]) for name, place in places.items()}
    types = {name: stored[place] for name, place in places.items()}
    has_times = any("TIMESTAMP" in str(kind) for kind in types.values())
    marked = connection.sql("from " + scan(", int96_as = 'timestamp_ns'")).types if has_times else stored
    if marked != stored:
        columns = {name: _as_instants(columns[name], types[name], marked[place]) for name, place in places.items()}
        types = dict(zip(columns, connection.sql(f"select {aliased(columns)} from {source}").types, strict=True))
    return OpenFile(
        *(path, table, header, {name: str(kind) for name, kind in types.items()}),
        rows=f"(select {aliased(columns)}, file_row_number as {ROW} from {source})",
        lasting_rows=f"(select {aliased(columns)} from {source})",
    )


def _names_as_written(connection: Connection, path: Path) -> list[str]:
    """The top-level names. Elsewhere DuckDB gives the second of two columns `a` the name `a_1`."""
    names, nested = [], 0
    schema = connection.sql(f"select name, num_children from parquet_schema({path_literal(path)})").fetchall()
    for name, children in schema[1:]:
        names += [] if nested else [name]
        nested = max(nested - 1, 0) + (children or 0)
    return names


def _as_instants(sql: str, usual: DuckDBPyType, marked: DuckDBPyType) -> str:
    """Gives each INT96 time in a value its zone. Spark writes them in UTC, and DuckDB reads them as local times.

    They are the parts whose type in `marked`, which was read with another `int96_as`, is not the `usual` one.
    """
    if usual == marked:
        return sql
    if usual.id == "timestamp":
        return f"make_timestamptz(epoch_us({sql}))"
    parts: dict[str, Any] = {
        name: (own, other) for (name, own), (_, other) in zip(usual.children, marked.children, strict=True)
    }
    if usual.id == "list":
        return f"list_transform({sql}, lambda item: {_as_instants('item', *parts['child'])})"
    if usual.id == "map":
        values = f"list_transform(map_values({sql}), lambda item: {_as_instants('item', *parts['value'])})"
        return f"map(map_keys({sql}), {values})"
    fields = (f"{literal(name)}: {_as_instants(f'({sql})[{literal(name)}]', *pair)}" for name, pair in parts.items())
    return f"case when {sql} is not null then {{{', '.join(fields)}}} end"
