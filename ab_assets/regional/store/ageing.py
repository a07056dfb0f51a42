"""Whether a file that has vanished aged out, so that its rows still count, or was removed or replaced."""

from collections.abc import Collection, Iterable

import numpy as np
from numpy.typing import NDArray

from ab_assets.regional.keys import Keys, scrambled
from ab_assets.regional.store.catalog import Catalog, Entry
from ab_assets.regional.store.facts import Slice


def has_aged_out(catalog: Catalog, gone: Entry, remaining: Iterable[Entry]) -> bool:
    """It lay at the old end of its table, and nothing took its place.

    Files overlap a little where rows arrive late, so this goes by where most of a file's rows lie.
    """
    if not _days(gone) or not gone.facts_size:
        return bool(_days(gone))
    times = _times(catalog, gone, None)
    if len(times) == 0:
        return False
    edge = np.quantile(times, 0.95, method="higher")
    last_day = max(block.day for block in gone.contents.blocks if block.day and block.earliest <= edge)
    overlap = 0
    for entry in remaining:
        early = _times(catalog, entry, last_day)
        count = len(early) if entry.new else int((early <= edge).sum())
        if count and 2 * count >= _rows(entry):
            return False
        overlap += int((early <= edge).sum())
    return 2 * overlap < len(times)


def is_sent_again(catalog: Catalog, aged: Entry, new: Entry) -> bool:
    """Its rows are back under another name, and would otherwise count twice.

    The new file may hold more than the old one did, or be one of several that it was split into.
    """
    days = _days(aged) & _days(new)
    if not days or not aged.facts_size:
        return False
    events = _events(catalog, aged, days)
    repeated = int(np.isin(events, _events(catalog, new, days)).sum())
    return 2 * repeated > min(_rows(aged), _rows(new))


def _rows(entry: Entry) -> int:
    return sum(block.rows - block.missing_ids for block in entry.contents.blocks)


def _days(entry: Entry) -> set[str]:
    return {block.day for block in entry.contents.blocks if block.day}


def _slices(catalog: Catalog, entry: Entry, days: Collection[str]) -> Iterable[Slice]:
    return (Slice(catalog.place(entry, block)) for block in entry.contents.blocks if block.day in days)


def _times(catalog: Catalog, entry: Entry, last_day: str | None) -> NDArray[np.int64]:
    days = {day for day in _days(entry) if day <= (last_day or day)}
    return np.concatenate([np.zeros(0, np.int64), *(rows.column("time") for rows in _slices(catalog, entry, days))])


def _events(catalog: Catalog, entry: Entry, days: Collection[str]) -> Keys:
    slices = _slices(catalog, entry, days)
    return np.concatenate([scrambled(rows.row_keys) ^ rows.column("time").view(np.uint64) for rows in slices])
