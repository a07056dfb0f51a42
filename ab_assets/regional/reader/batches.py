"""A query's rows as NumPy arrays, a batch at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import pyarrow
from numpy.typing import NDArray

from ab_assets.config.values import fold
from ab_assets.metrics.metric import Labels
from ab_assets.regional.keys import NO_NUMBER, Keys, number_keys, text_keys
from ab_assets.regional.reader.plan import Column
from ab_assets.regional.reader.query import TIME, FileQuery
from ab_assets.regional.store.facts import NO_BUCKET, Rows
from ab_assets.stats.buckets import to_buckets
from ab_assets.stats.moments import LARGEST_VALUE

_PIECE = 1 << 16


class UndatedRowError(Exception):
    pass


@dataclass
class HugeValueError(Exception):
    column: Column


def batches(query: FileQuery, columns: list[Column], size: int) -> Iterator[Rows]:
    plan = query.plan
    groups = [
        query.unit_outputs(),
        [f"coalesce({TIME}, {NO_NUMBER})"] if query.time else [],
        [f"coalesce({query.text(plan.experiment)}, '')"] if plan.experiment else [],
        *map(query.outputs, columns),
    ]
    outputs = [f"{sql} as o{place}" for place, sql in enumerate(sql for group in groups for sql in group)]
    # Each piece is converted while it is in the processor's cache, and then the pieces are joined.
    converters: list[Callable[[list[Any]], Any]] = [keys_of, _times, _texts, *(partial(_values, c) for c in columns)]
    with query.connection.sql(query.select(outputs)).to_arrow_reader(_PIECE) as reader:
        pieces = (_converted(piece, groups, converters) for piece in reader)
        while batch := list(islice(pieces, max(size // _PIECE, 1))):
            keys, times, names, *values = map(_joined, zip(*batch, strict=True))
            del batch
            experiments = names and Labels(names.places, [text and fold(text) for text in names.texts])
            yield Rows(keys, times, experiments, dict(zip((column.id for column in columns), values, strict=True)))


def _converted(piece: Any, groups: list[list[str]], converters: list[Callable[[list[Any]], Any]]) -> list[Any]:
    arrays = iter(piece.columns)
    parts = ([next(arrays) for _ in group] for group in groups)
    return [convert(part) if part else None for convert, part in zip(converters, parts, strict=True)]


def _joined(pieces: tuple[Any, ...]) -> Any:
    if isinstance(pieces[0], pyarrow.Array):
        encoded = pyarrow.concat_arrays(pieces).dictionary_encode()
        texts = [text or None for text in encoded.dictionary.to_pylist()]
        return Labels(_array(encoded.indices).astype(np.min_scalar_type(len(texts))), texts)
    return None if pieces[0] is None else np.concatenate(pieces)


def _times(parts: list[Any]) -> NDArray[np.int64]:
    times = _array(parts[0])
    if times.min() == NO_NUMBER:
        raise UndatedRowError
    return times


def _texts(parts: list[Any]) -> Any:
    return parts[0]


def _array(column: Any) -> NDArray[Any]:
    # Not `to_numpy`, which imports pandas.
    return np.from_dlpack(column)


def keys_of(parts: list[Any]) -> Keys:
    """From the outputs of `identity_outputs`."""
    numbers = _array(parts[0])
    keys = number_keys(numbers)
    if len(parts) == 1 or (numbers != NO_NUMBER).all():
        return keys
    _, offsets, content = parts[1].buffers()
    bounds = np.frombuffer(offsets, np.int32, len(numbers) + 1, 4 * parts[1].offset)
    return np.where(numbers == NO_NUMBER, text_keys(bounds, np.frombuffer(content or b"", np.uint8)), keys)


def _values(column: Column, parts: list[Any]) -> Any:
    if column.kind == "label":
        return _texts(parts)
    if column.kind == "identity":
        return keys_of(parts)
    values = _array(parts[0])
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
