"""Ids as 64-bit keys. Stores hold these keys, so the functions here are part of the store's format.
`sql/keys.sql` has them as macros, for the store's views.

An id that is a plain integer maps one to one, and any other text is hashed. A key's top bits are evenly spread,
so a shard is simply a range of keys.
"""

import numpy as np
from numpy.typing import NDArray

Keys = NDArray[np.uint64]

NO_NUMBER = -0x7A3C5E1F9B2D4786  # stands in for NULL, and is the one integer whose key is NO_KEY
NO_KEY = np.uint64(0)
_ODD = np.uint64(0x9E3779B97F4A7C15)
_LOW_BYTES = np.array([(1 << 8 * count) - 1 for count in range(9)], np.uint64)
_BLOCK = 1 << 15


def number_keys(numbers: NDArray[np.int64]) -> Keys:
    keys = (numbers ^ NO_NUMBER).view(np.uint64)
    keys *= _ODD
    return keys


def numbers_of(keys: Keys) -> NDArray[np.int64]:
    """The integer ids that have those keys. For the key of a text, that is some number of no meaning."""
    return (keys * np.uint64(pow(int(_ODD), -1, 2**64))).view(np.int64) ^ NO_NUMBER


def text_keys(offsets: NDArray[np.integer], content: NDArray[np.uint8]) -> Keys:
    """Text i is `content[offsets[i]:offsets[i + 1]]`. The empty text gives NO_KEY.

    DuckDB's quick hash may change between its releases, and its MD5 takes ten times as long as this.
    """
    padded = np.concatenate([content, np.zeros(8, np.uint8)])
    word_at = np.ndarray(len(content) + 1, "<u8", padded, strides=(1,))
    keys = np.diff(offsets).astype(np.uint64) * _ODD
    for first in range(0, len(keys), _BLOCK):
        bounds = offsets[first : first + _BLOCK + 1].astype(np.intp)
        _absorb(keys[first : first + _BLOCK], bounds[:-1], np.diff(bounds), word_at)
    return keys


def _absorb(keys: Keys, starts: NDArray[np.intp], lengths: NDArray[np.intp], word_at: Keys) -> None:
    shortest = int(lengths.min())
    for done in range(0, int(lengths.max()), 8):
        going = slice(None) if done < shortest else np.flatnonzero(lengths > done)
        words = word_at[starts[going] + done]
        if done + 8 > shortest:
            words &= _LOW_BYTES[np.minimum(lengths[going] - done, 8)]
        keys[going] = scrambled(keys[going] ^ words)


def scrambled(keys: Keys) -> Keys:
    """The finaliser of SplitMix64: one to one, and every bit stirs every other."""
    keys = keys ^ (keys >> np.uint64(30))
    keys *= np.uint64(0xBF58476D1CE4E5B9)
    keys ^= keys >> np.uint64(27)
    keys *= np.uint64(0x94D049BB133111EB)
    keys ^= keys >> np.uint64(31)
    return keys


def shard_bounds(keys: Keys, shard: int, shards: int) -> tuple[int, int]:
    """Where a shard's range lies among sorted keys."""
    first, stop = (
        int(keys.searchsorted(np.uint64((edge << 64) // shards))) if edge < shards else len(keys)
        for edge in (shard, shard + 1)
    )
    return first, stop
