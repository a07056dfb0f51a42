"""Copying a Delta table's file without its deleted rows, and with the names that its columns have now."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import pyarrow
from deltalake import Schema
from pyarrow import parquet

from ab_assets.errors import InputError
from ab_assets.regional.sources.copies import FLEETING

_BATCH_ROWS = 2**17


def write_live_rows(stored: Path, location: str, deleted: bytes, schema: str, path: Path) -> None:
    """`deleted` has a bit for each row, and may stop at the last that is set. `schema` is the table's, as JSON."""
    stored.stat()
    try:
        with parquet.ParquetFile(stored, coerce_int96_timestamp_unit="us") as file:
            physical, logical = (_arrow_schema(schema, physically) for physically in (True, False))
            is_live = np.unpackbits(np.frombuffer(deleted + b"\0", np.uint8), count=file.metadata.num_rows) == 0
            with parquet.ParquetWriter(path, logical, **FLEETING) as writer:
                for batch in _live_batches(file, is_live):
                    columns = [_column(batch, old).view(new.type) for old, new in zip(physical, logical, strict=True)]
                    writer.write_batch(pyarrow.RecordBatch.from_arrays(columns, schema=logical))
    except (pyarrow.ArrowException, OSError) as error:
        if isinstance(error, OSError) and error.errno:
            raise
        raise InputError(f"{location} is damaged, or does not fit its table's schema. Restore it.") from None


def _live_batches(file: Any, is_live: Any) -> Iterator[Any]:
    done = 0
    for batch in file.iter_batches(_BATCH_ROWS, use_threads=False):
        yield batch.filter(is_live[done : done + len(batch)])
        done += len(batch)


def _column(batch: Any, field: Any) -> Any:
    """A cast matches the fields of structs by name, and makes the INT96 times of Spark the instants that they are."""
    has_it = field.name in batch.schema.names
    return batch[field.name].cast(field.type) if has_it else pyarrow.nulls(len(batch), field.type)


def _arrow_schema(schema: str, physically: bool) -> Any:
    """The table's columns under the names that its files have, or under its own."""
    return pyarrow.schema(Schema.from_json(orjson.dumps(_named(orjson.loads(schema), physically)).decode()).to_arrow())


def _named(kind: Any, physically: bool) -> Any:
    if not isinstance(kind, dict):
        return kind
    if "fields" not in kind:  # a list or a map
        return {key: _named(part, physically) for key, part in kind.items()}
    fields = []
    for field in kind["fields"]:
        name = field["metadata"].get("delta.columnMapping.physicalName", field["name"]) if physically else field["name"]
        fields.append({"name": name, "type": _named(field["type"], physically), "nullable": True, "metadata": {}})
    return kind | {"fields": fields}
