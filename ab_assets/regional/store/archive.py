"""The rows of archived and held days, as ordinary tables in the store's DuckDB file.

Chunks with the same columns share a table, whose columns are named by their ids.
"""

from typing import Any

import numpy as np
import pyarrow

from ab_assets.fingerprints import fingerprint
from ab_assets.metrics.metric import Labels
from ab_assets.regional.reader.connection import Connection
from ab_assets.regional.reader.sql import identifier, literal, literals
from ab_assets.regional.store.arrays import to_arrow, to_numpy
from ab_assets.regional.store.catalog import Chunk
from ab_assets.regional.store.facts import KEYS, NO_BUCKET, TIME, Rows, Values, arrow_column, labels_of
from ab_assets.stats.buckets import to_buckets, to_values

ROUNDED = " rounded"  # ends the name of a percentile's column
EXPERIMENT, NUMBER = "experiment", "id"
_PLACE = ("chunk", "row")


def insert(connection: Connection, chunk: Chunk, rows: Rows, number: Values | None) -> str:
    """Adds a chunk's rows, with their ids where those are whole numbers. Returns the name of their table."""
    parts = {KEYS: rows.keys, NUMBER: number, TIME: rows.times, EXPERIMENT: rows.experiments, **rows.columns}
    columns = dict(_archived(name, values) for name, values in sorted(parts.items()) if values is not None)
    table = f"rows_{fingerprint(list(columns))[:8]}"
    connection.register("incoming", pyarrow.table({"row": to_arrow(np.arange(len(rows.keys))), **columns}))
    select = f"select {literal(chunk.name)} as chunk, * from incoming"
    connection.execute(f"create table if not exists archive.{table} as {select} limit 0")
    connection.execute(f"insert into archive.{table} {select}")
    connection.unregister("incoming")
    return table


def _archived(name: str, values: Values) -> tuple[str, Any]:
    if isinstance(values, Labels) or values.dtype in (bool, np.uint64, np.int64):
        return name, arrow_column(values)
    if values.dtype == np.int32:
        missing = values == NO_BUCKET
        return name + ROUNDED, to_arrow(np.where(missing, np.nan, to_values(np.where(missing, 0, values))))
    return name, to_arrow(values.astype(float))


def fetch(connection: Connection, chunk: Chunk, table: str) -> Rows:
    """The rows that `insert` added."""
    query = f"select * exclude ({', '.join(_PLACE)}) from archive.{table} where chunk = {literal(chunk.name)}"
    found = connection.sql(f"{query} order by row").to_arrow_table()
    columns: dict[str, Any] = dict(_restored(name, found[name].combine_chunks()) for name in found.column_names)
    columns.pop(NUMBER, None)
    return Rows(columns.pop(KEYS), columns.pop(TIME, None), columns.pop(EXPERIMENT, None), columns)


def _restored(name: str, array: Any) -> tuple[str, Values]:
    if pyarrow.types.is_string(array.type):
        return name, labels_of(array)
    values = to_numpy(array)
    if name.endswith(ROUNDED):
        return name.removesuffix(ROUNDED), np.where(np.isnan(values), NO_BUCKET, to_buckets(np.nan_to_num(values)))
    return name, values


def delete(connection: Connection, table: str, chunks: list[str]) -> None:
    connection.execute(f"delete from archive.{table} where chunk in {literals(chunks)}")


def columns_of(connection: Connection, table: str) -> dict[str, str]:
    """The SQL for each column of a table, by its name in the facts."""
    relation = connection.sql(f"select * exclude ({', '.join(_PLACE)}) from archive.{table}")
    nothing = {"DOUBLE": "'nan'", "VARCHAR": "''", "UBIGINT": "0"}
    return {
        name.removesuffix(ROUNDED): f"nullif({identifier(name)}, {nothing.get(str(kind), 'null')})"
        for name, kind in zip(relation.columns, relation.types, strict=True)
    }
