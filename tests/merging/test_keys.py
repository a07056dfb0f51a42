"""Stores hold these keys, so a change to them would split every stored unit from its later rows."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from ab_assets.regional.key_arrays import common, stable_order
from ab_assets.regional.keys import number_keys, shard_bounds, text_keys

MASK = 2**64 - 1


def keys_of(texts):
    encoded = [text.encode() for text in texts]
    return text_keys(np.cumsum([0, *map(len, encoded)]), np.frombuffer(b"".join(encoded), np.uint8))


def format_1_key(text):
    content = text.encode()
    key = len(content) * 0x9E3779B97F4A7C15 & MASK
    for start in range(0, len(content), 8):
        key ^= int.from_bytes(content[start : start + 8], "little")
        key = (key ^ key >> 30) * 0xBF58476D1CE4E5B9 & MASK
        key = (key ^ key >> 27) * 0x94D049BB133111EB & MASK
        key ^= key >> 31
    return key


@given(st.lists(st.text(max_size=40), min_size=1))
def test_a_texts_key_is_that_of_format_1_whatever_its_neighbours(texts):
    assert keys_of(texts).tolist() == [format_1_key(text) for text in texts]


@given(st.integers(-(2**63), 2**63 - 1))
def test_an_integers_key_is_that_of_format_1(number):
    assert int(number_keys(np.array([number]))[0]) == (number ^ -0x7A3C5E1F9B2D4786) * 0x9E3779B97F4A7C15 & MASK


def test_similar_ids_neither_collide_nor_crowd_one_shard():
    for keys in (keys_of([f"user-{n:07}" for n in range(300_000)]), number_keys(np.arange(300_000) * 1000)):
        keys = np.unique(keys)
        sizes = np.diff([shard_bounds(keys, shard, 7) for shard in range(7)])
        assert sizes.sum() == 300_000
        assert sizes.max() < 1.03 * sizes.min()


@given(st.lists(st.integers(0, MASK) | st.integers(0, 20)), st.sets(st.integers(0, 20)))
def test_sorting_and_matching_agree_with_numpy(keys, others):
    keys, others = np.array(keys, np.uint64), np.array(sorted(others), np.uint64)
    assert stable_order(keys)[0].tolist() == np.argsort(keys, kind="stable").tolist()
    expected = np.intersect1d(np.unique(keys), others, return_indices=True)[1:]
    assert np.array_equal(common(np.unique(keys), others), expected)
