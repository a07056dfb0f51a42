"""What became of a file that vanished, and of its rows when files for the same days arrive later.

Files overlap a little where rows come late, so these rules go by where most of a file's rows lie.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from ab_assets.regional.keys import Keys, scrambled
from ab_assets.regional.store.catalog import Catalog, Entry
from ab_assets.regional.store.facts import Slice

_STRAYS = 0.05  # of a file's rows, at either end
_SUPPLEMENT = 0.2  # a file with less than this share of its days' rows only adds late ones
_RESENT_AFTER = 600 * 10**6
_FEW_ROWS = 5


def has_aged_out(catalog: Catalog, file: Entry, gone: Sequence[Entry], remaining: Sequence[Entry]) -> bool:
    """It lay at the old end of its table, and nothing took its place. `gone` is all files that are, with this one."""
    days = _main_days(file)
    if not days or not file.facts_size:
        return bool(days)
    edge, rows_gone = np.quantile(_times(catalog, file, days), 1 - _STRAYS, method="higher"), _rows_by_day(gone)
    # Where files are deleted by age, one that was sent again outlives its neighbours.
    by_age = any(other.aged for other in gone) and all(other.modified >= file.modified for other in remaining)
    rows_left = _rows_by_day(remaining)
    goes_on = 2 * sum(count for day, count in rows_left.items() if day > max(days)) >= rows_left.total()
    overlap = 0
    for other in remaining:
        counts = _rows_by_day([other])
        if other.first_read > file.first_read and _repeats(catalog, other, [file]):
            return False
        is_small = counts.total() < _SUPPLEMENT * sum(rows_gone[day] for day in counts)
        if is_small or (goes_on and _is_another_part(catalog, other, file)):
            continue
        own_days_only = other.new or (by_age and other.modified > file.modified + _RESENT_AFTER)
        early = _times(catalog, other, days if own_days_only else [day for day in counts if day <= max(days)])
        before_edge = int((early <= edge).sum())
        if len(early) and 2 * (len(early) if other.new else before_edge) >= counts.total():
            return False
        overlap += before_edge
    return 2 * overlap < _rows_by_day([file]).total()


def _is_another_part(catalog: Catalog, other: Entry, file: Entry) -> bool:
    """Written along with the file, with other rows of the same time. Such parts may be deleted one by one."""
    together = abs(other.modified - file.modified) <= _RESENT_AFTER and other.first_read >= file.first_read
    if other.new or not together or not shares_days(file, other):
        return False
    beginning = np.quantile(_times(catalog, file, _main_days(file)), _STRAYS, method="lower")
    is_older = np.median(_times(catalog, other, _main_days(other))) < beginning
    return not is_older and not is_sent_again(catalog, file, [other])


def _repeats(catalog: Catalog, later: Entry, earlier: Sequence[Entry]) -> bool:
    """Most of its rows are in those files too. Where rows have only a date, a unit's new row would look the same."""
    days = _main_days(later)
    kept = [entry for entry in earlier if entry.facts_size and shares_days(later, entry)]
    if not any(block.day in days and block.earliest < block.latest for e in kept for block in e.contents.blocks):
        return False
    events = _events(catalog, [later], days)
    return int(np.isin(events, _events(catalog, kept, days)).sum()) >= max(len(events) / 2, _FEW_ROWS)


def is_sent_again(catalog: Catalog, aged: Entry, present: Sequence[Entry]) -> bool:
    """Most of its rows are back under other names, and would otherwise count twice."""
    days = _main_days(aged)
    others = [entry for entry in present if shares_days(aged, entry)]
    if not aged.facts_size:  # there is nothing left to compare, nor to lose
        return 2 * sum(_rows_by_day(others)[day] for day in days) >= _rows_by_day([aged]).total()
    events = _events(catalog, [aged], days)
    return 2 * int(np.isin(events, _events(catalog, others, days)).sum()) > len(events)


def rivals_aged_rows(catalog: Catalog, new: Entry, aged: Sequence[Entry]) -> bool:
    """It repeats a part of what aged out, or has about as many other rows of that time: a correction, or more?"""
    if _repeats(catalog, new, aged):
        return True
    rows_aged = _rows_by_day(aged)
    shared = [day for day in _rows_by_day([new]) if day in rows_aged]
    if not shared:
        return False
    main = ((entry.contents.blocks, _main_days(entry)) for entry in aged)
    horizon = max(block.latest for blocks, days in main for block in blocks if block.day in days)
    counts = {day: int((_times(catalog, new, [day]) <= horizon).sum()) for day in shared}
    return sum(counts.values()) >= max(sum(rows_aged[day] for day in shared if counts[day]) / 2, _FEW_ROWS)


def shares_days(old: Entry, new: Entry) -> bool:
    return not _main_days(old).isdisjoint(block.day for block in new.contents.blocks)


def _rows_by_day(entries: Iterable[Entry]) -> Counter[str]:
    rows: Counter[str] = Counter()
    for entry in entries:
        for block in entry.contents.blocks:
            if block.day and block.rows > block.missing_ids:
                rows[block.day] += block.rows - block.missing_ids
    return rows


def _main_days(entry: Entry) -> set[str]:
    rows = _rows_by_day([entry])
    days, before, strays = set(), 0, _STRAYS * rows.total()
    for day, count in sorted(rows.items()):
        if before + count > strays and rows.total() - before > strays:
            days.add(day)
        before += count
    return days


def _slices(catalog: Catalog, entry: Entry, days: Collection[str]) -> Iterable[Slice]:
    return (Slice(catalog.place(entry, block)) for block in entry.contents.blocks if block.day in days)


def _times(catalog: Catalog, entry: Entry, days: Collection[str]) -> NDArray[np.int64]:
    return np.concatenate([np.zeros(0, np.int64), *(rows.column("time") for rows in _slices(catalog, entry, days))])


def _events(catalog: Catalog, entries: Iterable[Entry], days: Collection[str]) -> Keys:
    slices = (rows for entry in entries for rows in _slices(catalog, entry, days))
    return np.concatenate([scrambled(rows.row_keys) ^ rows.column("time").view(np.uint64) for rows in slices])
