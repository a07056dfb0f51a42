"""Removing units from a region's store, for good."""

import shutil
from pathlib import Path

import numpy as np

from ab_assets.config.values import fold
from ab_assets.errors import InputError
from ab_assets.regional.data_region import DataRegion
from ab_assets.regional.files import format_of
from ab_assets.regional.key_arrays import common
from ab_assets.regional.keys import Keys, number_keys, text_keys
from ab_assets.regional.reader.small_tables import opened_as_it_is, read_small_table
from ab_assets.regional.store.facts import Slice
from ab_assets.regional.store.forgotten import add_forgotten


def forget(region: DataRegion, listing: Path) -> tuple[int, int]:
    """How many ids the file lists, and how many of them the store held."""
    unit = region.host.config.unit
    if not unit:
        raise InputError("Units have no ids to forget them by, since `ab.yaml` names no `unit`.")
    ids = _ids(listing, unit)
    keys = np.unique(_keys(ids))
    with region.working():
        region.read()
        held = _held(region, keys)
        if not held and (not ids or any(mark in text for text in ids for mark in ",;\t{")):
            raise InputError(
                f"{listing} names no unit of this region. Give one id on each line, or a .csv with `{unit}`."
            )
        add_forgotten(region.store, keys)
        shutil.rmtree(region.store / "state", ignore_errors=True)
    with region.working():
        region.read()
        region.publish()
    return len(keys), held


def _ids(listing: Path, unit: str) -> list[str]:
    """From a table with the unit's column, or from a plain list with one id on each line."""
    if format_of(listing):
        with opened_as_it_is(listing, [unit]) as (_, file):
            if fold(unit) in file.types or len(file.header) > 1 or format_of(listing) != "csv":
                return list(filter(None, read_small_table(listing, [unit], []).columns[unit]))
    try:
        lines = [line.strip().strip('"') for line in listing.read_text(encoding="utf-8-sig").splitlines()]
    except (OSError, UnicodeError):
        raise InputError(f"Cannot read {listing} as UTF-8 text. Give a file with one id on each line.") from None
    return [line for line in lines if line and fold(line) != fold(unit)]


def _keys(ids: list[str]) -> Keys:
    numbers = {text for text in ids if text.removeprefix("-").isdecimal() and str(int(text[:21])) == text}
    numbers = {text for text in numbers if -(2**63) <= int(text) < 2**63}
    texts = [text.encode() for text in ids if text not in numbers]
    offsets = np.cumsum([0, *map(len, texts)])
    hashed = text_keys(offsets, np.frombuffer(b"".join(texts), np.uint8))
    return np.concatenate([number_keys(np.array(list(map(int, numbers)), np.int64)), hashed])


def _held(region: DataRegion, keys: Keys) -> int:
    catalog, held = region.survey.catalog, np.zeros(len(keys), bool)
    for entry in (entry for entries in catalog.entries.values() for entry in entries.values() if entry.facts_size):
        for block in entry.contents.blocks:
            held[common(keys, Slice(catalog.place(entry, block)).keys)[0]] = True
    return int(held.sum())
