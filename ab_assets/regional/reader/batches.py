"""A query's rows as NumPy arrays, a batch at a time."""

from collections.abc import Callable, Iterator
from copy import copy
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import pyarrow
from numpy.typing import NDArray

from ab_assets.config.values import fold
from ab_assets.metrics.metric import Labels
from ab_assets.regional.keys import NO_NUMBER
from ab_assets.regional.reader.ids import Ids, id_outputs, keys_of
from ab_assets.regional.reader.plan import Column
from ab_assets.regional.reader.query import TIME, FileQuery
from ab_assets.regional.reader.sql import literal, statement
from ab_assets.regional.store.arrays import to_numpy
from ab_assets.regional.store.facts import NO_BUCKET, Rows, labels_of
from ab_assets.stats.buckets import to_buckets
from ab_assets.stats.moments import LARGEST_VALUE

_PIECE = 1 << 16


class UndatedRowError(Exception):
    pass


@dataclass
class HugeValueError(Exception):
    column: Column


def batches(
    query: FileQuery, columns: list[Column], size: int, ids: Ids | None = None, filter_sql: str | None = None
) -> Iterator[Rows]:
    """The rows that pass the table's `where`, or `filter_sql` in its place."""
    plan, ids = query.plan, ids or Ids()
    groups = [
        ids.outputs(query),
        [f"coalesce({TIME}, {NO_NUMBER})"] if query.time else [],
        [f"coalesce({query.text(plan.experiment)}, '')"] if plan.experiment else [],
        *(outputs_of(query, column) for column in columns),
    ]
    outputs = [f"{sql} as o{place}" for place, sql in enumerate(sql for group in groups for sql in group)]
    # Each piece is converted while it is in the processor's cache, and then the pieces are joined.
    converters: list[Callable[[list[Any]], Any]] = [ids.keys, _times, _texts, *(partial(_values, c) for c in columns)]
    query = copy(query)
    query.filter = filter_sql or query.filter
    with query.connection.sql(query.select(outputs)).to_arrow_reader(_PIECE) as reader:
        pieces = (_converted(piece, groups, converters) for piece in reader)
        while batch := list(islice(pieces, max(size // _PIECE, 1))):
            keys, times, names, *values = map(_joined, zip(*batch, strict=True))
            del batch
            experiments = names and _folded(names)
            yield Rows(keys, times, experiments, dict(zip((column.id for column in columns), values, strict=True)))


def outputs_of(query: FileQuery, column: Column) -> list[str]:
    """The SQL for one column of the facts."""
    if column.kind == "key":
        return id_outputs(*query.stored(column.expression))
    return [str(NO_NUMBER) + "::bigint", _whole_row(query)] if column.kind == "row" else query.outputs(column)


def _whole_row(query: FileQuery) -> str:
    """A row as one text, which is the same whichever format and order of columns its file has."""
    cells = []
    for name in sorted(query.file.types.keys() & map(fold, query.file.header)):
        if name == fold(query.plan.table.time or ""):
            cell = f"{TIME}::varchar"
        else:
            cell = statement("plain_cell", text=query.text(name), is_id=name == fold(query.plan.unit or ""))
        cells.append(f"{literal(name + '=')} || {cell}")
    return f"concat_ws(chr(0), 'row', {', '.join(cells)})"


def _folded(names: Labels) -> Labels:
    """Experiments' names match whatever their case."""
    folded = [fold(text or "") for text in names.texts]
    texts = sorted(set(folded))
    place_of = {text: place for place, text in enumerate(texts)}
    return Labels(np.array([place_of[text] for text in folded], names.places.dtype)[names.places], texts)


def _converted(piece: Any, groups: list[list[str]], converters: list[Callable[[list[Any]], Any]]) -> list[Any]:
    arrays = iter(piece.columns)
    parts = ([next(arrays) for _ in group] for group in groups)
    return [convert(part) if part else None for convert, part in zip(converters, parts, strict=True)]


def _joined(pieces: tuple[Any, ...]) -> Any:
    if isinstance(pieces[0], pyarrow.Array):
        return labels_of(pyarrow.concat_arrays(pieces))
    return None if pieces[0] is None else np.concatenate(pieces)


def _times(parts: list[Any]) -> NDArray[np.int64]:
    times = to_numpy(parts[0])
    if times.min() == NO_NUMBER:
        raise UndatedRowError
    return times


def _texts(parts: list[Any]) -> Any:
    return parts[0]


def _values(column: Column, parts: list[Any]) -> Any:
    if column.kind == "label":
        return _texts(parts)
    if column.kind in ("identity", "key", "row"):
        return keys_of(parts)
    values = to_numpy(parts[0])
    if column.kind == "passes":
        return values.view(bool)
    least, most = np.fmin.reduce(values), np.fmax.reduce(values)
    if least < -LARGEST_VALUE or most > LARGEST_VALUE:
        raise HugeValueError(column)
    if column.kind == "bucket":
        missing = np.isnan(values)
        if not missing.any():
            return to_buckets(values)
        return np.where(missing, NO_BUCKET, to_buckets(np.where(missing, 0, values)))
    if 0 <= least <= most < 2**32:
        with np.errstate(invalid="ignore"):
            narrow = values.astype(np.min_scalar_type(int(most)))
        if (narrow == values).all():
            return narrow
    return values
