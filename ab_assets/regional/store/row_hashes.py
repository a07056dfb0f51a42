"""Comparing the rows of chunks, through 64-bit hashes of who they are about and what they say."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ab_assets.metrics.metric import Labels
from ab_assets.regional.key_arrays import Places, run_starts, stable_order
from ab_assets.regional.keys import NO_KEY, Keys, scrambled, text_keys
from ab_assets.regional.store.catalog import Chunk
from ab_assets.regional.store.facts import Facts, Rows, Values, text_bytes

Mask = NDArray[np.bool_]
_ROWS_AT_ONCE = 2**20  # sorting takes some 70 bytes for each


@dataclass(frozen=True)
class DayRows:
    """The rows of some chunks of one day. Each array has an item for each row, one chunk after another."""

    facts: Facts
    chunks: Sequence[Chunk]
    has_unit: bool  # without a `unit`, keys only number the rows of a file

    def _each(self) -> Iterator[tuple[Chunk, Rows]]:
        return ((chunk, self.facts.rows(chunk)) for chunk in self.chunks)

    def _of_chunks(self, values: Sequence[object]) -> NDArray[np.generic]:
        return np.repeat(np.array(values), np.array([chunk.rows for chunk in self.chunks], np.intp))

    @cached_property
    def passes(self) -> Mask:
        return self._of_chunks([chunk.passes for chunk in self.chunks]).astype(bool)

    @cached_property
    def parts(self) -> NDArray[np.int32]:
        """For each row, the place of the first chunk from its file."""
        firsts: dict[str, np.int32] = {}
        places = [firsts.setdefault(chunk.part, np.int32(place)) for place, chunk in enumerate(self.chunks)]
        return self._of_chunks(places).astype(np.int32, copy=False)

    @cached_property
    def times(self) -> Keys:
        return _joined([_hashed(rows.times, rows) for _, rows in self._each()])

    @cached_property
    def events(self) -> Keys:
        """Hashes of unit, time and experiment."""
        return _joined([self._events(rows) for _, rows in self._each()])

    def _events(self, rows: Rows) -> Keys:
        about = _hashed(rows.keys if self.has_unit else None, rows) ^ _hashed(rows.experiments, rows)
        return scrambled(scrambled(about) ^ _hashed(rows.times, rows))

    def keys(self, name: str) -> Keys:
        """Hashes of a table's key and the experiment, or NO_KEY where a row has none."""
        keys = self.column(name)
        experiments = _joined([_hashed(rows.experiments, rows) for _, rows in self._each()])
        return np.where(keys == NO_KEY, NO_KEY, scrambled(keys ^ experiments))

    def column(self, name: str) -> Keys:
        """A column of keys, with NO_KEY where a chunk lacks it."""
        return _joined([_hashed(rows.columns.get(name), rows) for _, rows in self._each()])

    def values(self, columns: Collection[str], *, with_keys: bool = False) -> Keys:
        """Hashes of unit, experiment and those columns. A row that fails `where` has only its unit."""
        hashes = []
        for chunk, rows in self._each():
            mixed = scrambled(_hashed(rows.keys if self.has_unit or with_keys else None, rows))
            for values in (rows.experiments, *map(rows.columns.get, sorted(columns))) if chunk.passes else ():
                mixed = scrambled(mixed + np.uint64(1) ^ _hashed(values, rows))
            hashes.append(mixed)
        return _joined(hashes)

    def identities(self, key: str | None) -> Keys:
        """What rows are matched on: the key, or else unit and time."""
        keys = self.keys(key) if key else None
        return self.events if keys is None else np.where(keys == NO_KEY, self.events, keys)

    def copies(self, hashes: Keys) -> Mask:
        """The rows that an earlier file has too. Rows that repeat inside one file are not copies."""
        mask = np.zeros(len(hashes), bool)
        for (places,) in _slices(hashes):
            mask[places] = _repeated(_numbered(hashes[places], within=self.parts[places]))
        return mask

    def keep(self, kept: Mask) -> list[Chunk]:
        masks = np.split(kept, np.cumsum([chunk.rows for chunk in self.chunks], dtype=np.intp))
        return [left for chunk, mask in zip(self.chunks, masks, strict=False) for left in self.facts.keep(chunk, mask)]


def _joined(hashes: list[Keys]) -> Keys:
    return np.concatenate([np.zeros(0, np.uint64), *hashes])


def _hashed(values: Values | None, rows: Rows) -> Keys:
    """The same for the same value, however narrowly a chunk happens to store it."""
    if values is None:
        return np.zeros(len(rows.keys), np.uint64)
    if isinstance(values, Labels):
        return np.take(text_keys(*text_bytes(values.texts)), values.places)
    if values.dtype in (np.uint64, np.int64):
        return np.asarray(values.view(np.uint64))
    numbers = values.astype(float) + 0.0  # -0.0 is 0.0, and all NaNs are one
    numbers[np.isnan(numbers)] = np.nan
    return np.frombuffer(numbers, np.uint64)


def _slices(*hashes: Keys) -> Iterator[list[Places]]:
    """The places in each array, a range of hashes at a time, so that a large day needs little memory to sort."""
    count = max(map(len, hashes)) // _ROWS_AT_ONCE + 1
    ranges = [(each % np.uint64(count)).astype(np.min_scalar_type(count)) for each in hashes]
    return ([np.flatnonzero(each == number) for each in ranges] for number in range(count))


def _repeated(hashes: Keys) -> Mask:
    """True for each hash that stands earlier in the array too."""
    order, ordered = stable_order(hashes)
    mask = np.empty(len(hashes), bool)
    mask[order] = ~run_starts(ordered)
    return mask


def _numbered(hashes: Keys, within: NDArray[np.int32] | None = None) -> Keys:
    """The hashes made different, by adding to each how often it came before, in all or within its group."""
    order, ordered = stable_order(hashes if within is None else scrambled(hashes + within.astype(np.uint64)))
    places = np.arange(len(hashes), dtype=np.uint64)
    counts = np.empty_like(places)
    counts[order] = places - np.maximum.accumulate(places * run_starts(ordered))
    return hashes + counts


def matched(left: Keys, right: Keys) -> tuple[Places, Places]:
    """The places of equal hashes on each side. Each row matches at most one other."""
    found: list[tuple[Places, Places]] = []
    for of_left, of_right in _slices(left, right):
        sides = _numbered(left[of_left]), _numbered(right[of_right])
        _, in_left, in_right = np.intersect1d(*sides, assume_unique=True, return_indices=True)
        found.append((of_left[in_left], of_right[in_right]))
    return np.concatenate([pair[0] for pair in found]), np.concatenate([pair[1] for pair in found])
