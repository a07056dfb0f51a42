"""Removing units from a region's store, for good."""

import shutil
from pathlib import Path

import duckdb
import numpy as np
import pyarrow

from ab_assets.config.values import fold
from ab_assets.errors import InputError
from ab_assets.regional.data_region import DataRegion
from ab_assets.regional.files import format_of
from ab_assets.regional.keys import Keys
from ab_assets.regional.reader.ids import Ids, InexactIdError
from ab_assets.regional.reader.small_tables import opened_as_it_is, read_small_table
from ab_assets.regional.store.catalog import Chunk, Day, Part
from ab_assets.regional.store.rules import version_of
from ab_assets.regional.store.store import Store


def forget(region: DataRegion, listing: Path) -> tuple[int, int]:
    """Forgets the units that a file lists. Returns how many it lists, and how many of them the store held."""
    unit = region.host.config.unit
    if not unit:
        raise InputError("Units have no ids to forget them by, since `ab.yaml` names no `unit`.")
    ids = _ids(listing, unit)
    with region.working():
        with region.raw.opened(region.plans, verify=True) as ingest:
            keys = _keys(ids, Ids(ingest.store.keys["format_1_units"]), listing)
            held = _erase(ingest.store, keys)
            if not held and (not ids or any(mark in text for text in ids for mark in ",;\t{")):
                raise InputError(
                    f"{listing} names no unit of this region. Give one id on each line, or a .csv with `{unit}`."
                )
            # Only now, so that rows which have already left the files are no loss.
            region.raw.judge(ingest, region.plans)
            shutil.rmtree(region.store / "state", ignore_errors=True)
        region.refresh()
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


def _keys(ids: list[str], spelling: Ids, listing: Path) -> Keys:
    with duckdb.connect() as connection:
        connection.register("listed", pyarrow.table({"id": pyarrow.array(ids, pyarrow.string())}))
        found = connection.sql(f"select {', '.join(spelling.spellings('id', 'VARCHAR'))} from listed").to_arrow_table()
    try:
        return np.unique(
            spelling.keys([column.combine_chunks() for column in found.columns]) if ids else np.zeros(0, np.uint64)
        )
    except InexactIdError:
        raise InputError(
            f"{listing} has an id written as a float, too large to be exact. Save the ids as text."
        ) from None


def _erase(store: Store, keys: Keys) -> int:
    """Takes those units out of every chunk and count, and says how many of them the store held."""
    catalog, held = store.catalog, np.zeros(len(keys), bool)
    copies: dict[str, list[Chunk]] = {}
    for chunk in catalog.chunks.values():
        if chunk.damaged:  # it cannot be cleared
            store.facts.path(chunk).unlink(missing_ok=True)
            continue
        rows = store.facts.rows(chunk)
        held |= np.isin(keys, rows.keys)
        if (left := rows.without(keys)) is not rows:
            copies[chunk.name] = [store.facts.write(left, chunk)] if len(left.keys) else []

    holders: list[Part | Day] = [*catalog.parts.values(), *catalog.days()]
    for holder in holders:
        before = catalog.chunks_of(holder)
        after = [copy for chunk in before for copy in copies.get(chunk.name, [chunk])]
        holder.chunks = catalog.add(after)
        if isinstance(holder, Day) and after != before:
            gone = sum(chunk.rows for chunk in before) - sum(chunk.rows for chunk in after)
            holder.rows, holder.peak = max(holder.rows - gone, 0), max(holder.peak - gone, 0)
            holder.version, holder.judged = version_of(after), ""
    store.keys["forgotten"] = np.union1d(store.keys["forgotten"], keys)
    catalog.forgotten = len(store.keys["forgotten"])
    store.needs_new_file = True  # deleted rows would linger in the old file's free blocks
    return int(held.sum())
