"""Facts: all that the experiments need of a file's rows, so that it is read once.

A chunk is one Arrow file with some rows of one day, ordered by experiment and unit key. Its keys are run-end encoded:
each stands once for each experiment, beside the place where its rows end.
"""

from __future__ import annotations

import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from ab_assets.config.calendar import Calendar, days_from
from ab_assets.documents import DamagedError
from ab_assets.metrics.metric import Labels
from ab_assets.regional.key_arrays import Places, run_starts, stable_order
from ab_assets.regional.keys import NO_KEY, Keys, scrambled, shard_bounds
from ab_assets.regional.store.arrays import read_batch, to_arrow, to_numpy, write_batch
from ab_assets.regional.store.catalog import UNDATED, Block, Chunk

NO_BUCKET = np.iinfo(np.int32).min
KEYS, TIME = "unit_key", "time"
_EARLIEST, _LATEST = -(10**15), 73 * 10**14  # 1938 and 2201: any time beyond is as good as these

Values = NDArray[Any] | Labels


class DamagedFactsError(DamagedError):
    """A chunk does not match its checksum. The store can often make it again."""


@dataclass(frozen=True)
class Rows:
    """Some rows of a table in memory."""

    keys: Keys
    times: NDArray[np.int64] | None
    experiments: Labels | None
    columns: dict[str, Values]  # by column id

    def take(self, places: Places, keys: Keys | None = None) -> Rows:
        """Those rows, in that order. `keys` spares looking up theirs, where they are at hand."""

        def taken(values: Any) -> Any:
            return Labels(values.places[places], values.texts) if isinstance(values, Labels) else values[places]

        return Rows(
            self.keys[places] if keys is None else keys,
            None if self.times is None else self.times[places],
            self.experiments and taken(self.experiments),
            {name: taken(values) for name, values in self.columns.items()},
        )

    def without(self, units: Keys) -> Rows:
        """The rows with no trace of those units. Where one's id is a value in another's row, a hash of it stands in."""
        if not len(units):
            return self
        is_gone = np.isin(self.keys, units)
        rows = self.take(np.flatnonzero(~is_gone)) if is_gone.any() else self
        for name, values in rows.columns.items():
            if not isinstance(values, Labels) and values.dtype == np.uint64 and (named := np.isin(values, units)).any():
                rows = replace(rows, columns=rows.columns | {name: np.where(named, scrambled(values), values)})
        return rows


@dataclass(frozen=True)
class Facts:
    """A folder of chunks. Without a folder, chunks are only described."""

    folder: Path | None
    calendar: Calendar

    def path(self, chunk: Chunk) -> Path:
        assert self.folder
        return self.folder / f"{chunk.name}.arrows"

    def stamp(self, chunk: Chunk) -> str:
        """Changes when the chunk's file is written to, copied or deleted."""
        try:
            status = self.path(chunk).stat()
        except FileNotFoundError:
            return "gone"
        return f"{status.st_size}-{status.st_mtime_ns}"

    def add(self, rows: Rows, part: str, *, passes: bool = True) -> list[Chunk]:
        """Stores rows that were read from a part, as one chunk for each of their days."""
        if rows.times is not None and len(rows.keys):
            rows = replace(rows, times=np.clip(rows.times, _EARLIEST, _LATEST))
        return [self.write(ordered, Chunk(part, day, passes)) for day, ordered in self._by_day(rows)]

    def _by_day(self, rows: Rows) -> Iterator[tuple[str, Rows]]:
        if not len(rows.keys):
            return
        order, keys = stable_order(rows.keys)
        days: list[date] = []
        if rows.times is not None:
            days = days_from(*(self.calendar.day_of(int(edge)) for edge in (rows.times.min(), rows.times.max())))
        width = len(rows.experiments.texts) if rows.experiments else 1
        if len(days) <= 1 and width == 1:
            yield str(days[0]) if days else UNDATED, rows.take(order, keys)
            return
        day_of = np.zeros(len(order), np.intp)
        if rows.times is not None and len(days) > 1:
            day_of = np.array([self.calendar.end_of(day) for day in days]).searchsorted(rows.times, side="right")
        groups = day_of * width + rows.experiments.places if rows.experiments else day_of
        by_group = np.argsort(groups.astype(np.min_scalar_type(int(groups.max())))[order], kind="stable")
        sizes = np.bincount(day_of)
        for place, (first, stop) in zip(
            np.flatnonzero(sizes), pairwise([0, *np.cumsum(sizes[sizes > 0])]), strict=True
        ):
            chosen = by_group[first:stop]
            yield str(days[place]) if days else UNDATED, rows.take(order[chosen], keys[chosen])

    def write(self, rows: Rows, like: Chunk) -> Chunk:
        """Stores rows that are already in a chunk's order, as a new chunk of the same part and day."""
        is_start = run_starts(rows.keys)
        firsts = np.flatnonzero(run_starts(rows.experiments.places)) if rows.experiments else np.zeros(1, np.intp)
        is_start[firsts] = True
        starts = np.flatnonzero(np.append(is_start, True))
        blocks = []
        for first, stop in pairwise([*starts.searchsorted(firsts).tolist(), len(starts) - 1]):
            name = (rows.experiments.texts[rows.experiments.places[starts[first]]] or "") if rows.experiments else None
            with_id = first + int(rows.keys[starts[first]] == NO_KEY)  # rows without an id sort first
            size, missing = (int(starts[edge] - starts[first]) for edge in (stop, with_id))
            blocks.append(Block(name, with_id, stop, size, missing))
        columns = {name: _used(values) for name, values in rows.columns.items()}
        earliest = 0 if rows.times is None else int(rows.times.min())
        at_midnight = rows.times is not None and self.calendar.start_of(date.fromisoformat(like.day)) == earliest
        chunk = replace(
            like,
            name=uuid.uuid4().hex,
            blocks=blocks,
            earliest=earliest,
            at_midnight=at_midnight and bool(np.all(rows.times == earliest)),
            labels=sum(len(values.texts) for values in columns.values() if isinstance(values, Labels)),
            damaged=False,
        )
        if self.folder:
            timed = {} if rows.times is None else {TIME: rows.times}
            batch = _batch(rows.keys[starts[:-1]], starts[1:], timed | columns, [block.experiment for block in blocks])
            chunk.checksum = write_batch(self.path(chunk), batch)
            chunk.stamp = self.stamp(chunk)
        return chunk

    def rows(self, chunk: Chunk) -> Rows:
        """All of a chunk's rows. Their columns are views of its file."""
        whole = Slice(BlockPlace(self.path(chunk), 0, chunk.blocks[-1].stop_key))
        experiments = None
        if chunk.blocks[0].experiment is not None:
            places = np.repeat(np.arange(len(chunk.blocks)), [block.rows for block in chunk.blocks])
            experiments = Labels(places, [block.experiment for block in chunk.blocks])
        columns = whole.columns()
        return Rows(whole.row_keys, whole.column(TIME) if whole.dated else None, experiments, columns)

    def keep(self, chunk: Chunk, kept: NDArray[np.bool_]) -> list[Chunk]:
        """The chunk with only some of its rows: itself, a copy, or nothing."""
        if kept.all():
            return [chunk]
        return [self.write(self.rows(chunk).take(np.flatnonzero(kept)), chunk)] if kept.any() else []


def _used(values: Values) -> Values:
    """Labels without the texts that no row has, which may be a forgotten unit's."""
    if not isinstance(values, Labels):
        return values
    is_used = np.bincount(values.places, minlength=len(values.texts)) > 0
    if is_used.all():
        return values
    places = (np.cumsum(is_used) - 1).astype(values.places.dtype)[values.places]
    return Labels(places, [values.texts[place] for place in np.flatnonzero(is_used).tolist()])


def text_bytes(texts: Sequence[str | None]) -> tuple[NDArray[np.int64], NDArray[np.uint8]]:
    """Where each text starts and ends, and all their bytes. None is the empty text."""
    encoded = [(text or "").encode() for text in texts]
    return np.cumsum([0, *map(len, encoded)]), np.frombuffer(b"".join(encoded), np.uint8)


def arrow_column(values: Values) -> Any:
    import pyarrow

    if not isinstance(values, Labels):
        return to_arrow(values)
    buffers = map(pyarrow.py_buffer, text_bytes(values.texts))
    texts = pyarrow.Array.from_buffers(pyarrow.large_string(), len(values.texts), [None, *buffers])
    return pyarrow.DictionaryArray.from_arrays(to_arrow(values.places), texts, safe=False)


def labels_of(texts: Any) -> Labels:
    """The labels for an Arrow array of texts, in which the empty text stands for none."""
    encoded = texts.dictionary_encode()
    distinct = [text or None for text in encoded.dictionary.to_pylist()]
    return Labels(to_numpy(encoded.indices).astype(np.min_scalar_type(len(distinct))), distinct)


def _batch(keys: Keys, ends: Places, columns: dict[str, Values], experiments: list[str | None]) -> Any:
    import pyarrow

    kind, children = pyarrow.run_end_encoded("int32", "uint64"), [to_arrow(ends.astype(np.int32)), to_arrow(keys)]
    # Not `from_arrays`, which imports pandas.
    runs = pyarrow.RunEndEncodedArray.from_buffers(kind, int(ends[-1]), [None], children=children)
    arrays = [runs, *map(arrow_column, columns.values())]
    return pyarrow.RecordBatch.from_arrays(
        arrays, [KEYS, *columns], metadata={"experiments": orjson.dumps(experiments)}
    )


@dataclass(frozen=True)
class BlockPlace:
    """Where one experiment's rows of a chunk lie."""

    path: Path
    first_key: int
    stop_key: int
    missing_ids: int = 0  # rows without an id, which lie just before the first key's
    dates_only: bool = False


class Slice:
    """One shard's rows of a block. Its arrays are views of the mapped file."""

    def __init__(self, place: BlockPlace, shard: int = 0, shards: int = 1) -> None:
        try:
            self._batch = read_batch(place.path)
        except DamagedError as error:
            raise DamagedFactsError(f"{error} Run `ab-assets run`, which makes it again if it can.") from None
        self._arrays: dict[str, NDArray[Any]] = {}
        runs = self._batch.column(KEYS)
        keys, ends = to_numpy(runs.values), to_numpy(runs.run_ends)
        bounds = shard_bounds(keys[place.first_key : place.stop_key], shard, shards)
        first, stop = (place.first_key + bound for bound in bounds)
        self.keys: Keys = keys[first:stop]
        self.starts: NDArray[np.int32] = ends[first - 1 : stop] if first else np.insert(ends[:stop], 0, 0)
        self.dates_only = place.dates_only  # its table's times are dates, so each row stands for its whole day

    def whole(self, name: str) -> NDArray[Any]:
        """A column of the whole chunk, which `starts` points into."""
        if name not in self._arrays:
            column = self._batch.column(name)
            self._arrays[name] = to_numpy(getattr(column, "indices", column))
        return self._arrays[name]

    def column(self, name: str) -> NDArray[Any]:
        return self.whole(name)[self.starts[0] : self.starts[-1]]

    def labels(self, name: str) -> Labels:
        return Labels(self.column(name), [text or None for text in self._batch.column(name).dictionary.to_pylist()])

    def columns(self) -> dict[str, Values]:
        """Every column but the keys and times."""
        fields = (field for field in self._batch.schema if field.name not in (KEYS, TIME))
        return {f.name: self.labels(f.name) if hasattr(f.type, "index_type") else self.column(f.name) for f in fields}

    @property
    def row_keys(self) -> Keys:
        return np.repeat(self.keys, np.diff(self.starts))

    @cached_property
    def dated(self) -> bool:
        return TIME in self._batch.schema.names
