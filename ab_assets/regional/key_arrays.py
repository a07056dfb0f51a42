"""Sorting, runs and look-ups on arrays of keys."""

import numpy as np
from numpy.typing import NDArray

from ab_assets.regional.keys import Keys

Places = NDArray[np.intp]


def stable_order(keys: Keys) -> tuple[Places, Keys]:
    """The order that sorts the keys, and the sorted keys.

    Sorting values is far quicker than sorting places, so each place rides in its key's low bits.
    """
    low = np.uint64((1 << len(keys).bit_length()) - 1)
    packed = keys & ~low
    packed |= np.arange(len(keys), dtype=np.uint64)
    packed.sort()
    packed &= low
    order = packed.view(np.intp)
    ordered = keys[order]
    if (ordered[1:] < ordered[:-1]).any():  # keys that differ in their low bits alone
        repair = np.argsort(ordered, kind="stable")
        return order[repair], ordered[repair]
    return order, ordered


def run_starts(ordered: NDArray[np.integer]) -> NDArray[np.bool_]:
    """True where a value differs from the one before it."""
    starts = np.ones(len(ordered), bool)
    np.not_equal(ordered[1:], ordered[:-1], out=starts[1:])
    return starts


def ranges(starts: NDArray[np.integer], lengths: NDArray[np.integer]) -> Places:
    """All the places in each range, one range after another."""
    places = np.repeat(starts - (np.cumsum(lengths) - lengths), lengths)
    places += np.arange(len(places))
    return places


def common(left: Keys, right: Keys) -> tuple[Places, Places]:
    """The places, in each of two sorted arrays, of the keys that both hold."""
    if len(left) > len(right):
        in_right, in_left = common(right, left)
        return in_left, in_right
    found = right.searchsorted(left)
    hits = np.flatnonzero(right.take(found, mode="clip") == left)
    return hits, found[hits]
