"""Comparing the rows of chunks, through 64-bit hashes of who they are about and what they say."""

from collections.abc import Collection, Sequence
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


@dataclass(frozen=True)
class DayRows:
    """The rows of some chunks of one day. Each array has an item for each row, one chunk after another."""

    facts: Facts
    chunks: Sequence[Chunk]
    has_unit: bool  # without a `unit`, keys only number the rows of a file

    def _each(self) -> list[tuple[Chunk, Rows]]:
        return [(chunk, self.facts.rows(chunk)) for chunk in self.chunks]

    def _of_chunks(self, values: Sequence[object]) -> NDArray[np.generic]:
        return np.repeat(np.array(values), np.array([chunk.rows for chunk in self.chunks], np.intp))

    @cached_property
    def passes(self) -> Mask:
        return self._of_chunks([chunk.passes for chunk in self.chunks]).astype(bool)

    @cached_property
    def parts(self) -> Places:
        """For each row, the place of the first chunk from its file."""
        names = [chunk.part for chunk in self.chunks]
        return self._of_chunks(list(map(names.index, names))).astype(np.intp)

    @cached_property
    def times(self) -> Keys:
        return _joined([_hashed(rows.times, rows) for _, rows in self._each()])

    @cached_property
    def events(self) -> Keys:
        """Hashes of unit and time."""
        if not self.has_unit:
            return scrambled(self.times)
        return scrambled(scrambled(_joined([rows.keys for _, rows in self._each()])) ^ self.times)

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
        keys = self.column(key) if key else None
        return self.events if keys is None else np.where(keys == NO_KEY, self.events, scrambled(keys))

    def copies(self, hashes: Keys) -> Mask:
        """The rows that an earlier file has too. Rows that repeat inside one file are not copies."""
        return repeated(numbered(hashes, within=self.parts))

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


def repeated(hashes: Keys) -> Mask:
    """True for each hash that stands earlier in the array too."""
    order, ordered = stable_order(hashes)
    mask = np.empty(len(hashes), bool)
    mask[order] = ~run_starts(ordered)
    return mask


def numbered(hashes: Keys, within: Places | None = None) -> Keys:
    """The hashes made different, by adding to each how often it came before, in all or within its group."""
    order, ordered = stable_order(hashes if within is None else scrambled(hashes + within.astype(np.uint64)))
    places = np.arange(len(hashes), dtype=np.uint64)
    counts = np.empty_like(places)
    counts[order] = places - np.maximum.accumulate(places * run_starts(ordered))
    return hashes + counts


def matched(left: Keys, right: Keys) -> tuple[Places, Places]:
    """The places of equal hashes on each side. Each row matches at most one other."""
    _, in_left, in_right = np.intersect1d(numbered(left), numbered(right), assume_unique=True, return_indices=True)
    return in_left, in_right
