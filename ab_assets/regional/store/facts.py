"""Facts: all that the experiments need of a file's rows, so that it is read once and may then age out.

A part holds one batch of rows, ordered by experiment, day and unit key. Each distinct key stands once for each block,
beside the place where its rows start.
"""

from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ab_assets.config.calendar import Calendar, days_from
from ab_assets.metrics.metric import Labels
from ab_assets.regional.key_arrays import run_starts, stable_order
from ab_assets.regional.keys import NO_KEY, Keys, shard_bounds
from ab_assets.regional.store import arrays

NO_BUCKET = np.iinfo(np.int32).min
_EARLIEST, _LATEST = -(10**15), 73 * 10**14  # 1938 and 2201: any time beyond is as good as these


@dataclass(frozen=True)
class Rows:
    keys: Keys
    times: NDArray[np.int64] | None
    experiments: Labels | None
    columns: dict[str, NDArray[Any] | Labels]


class Block(NamedTuple):
    """The rows of one part that share an experiment and a day."""

    experiment: str | None  # None where the table has no such column
    day: str | None  # None where the table has no times
    part: int
    first_key: int
    stop_key: int
    rows: int
    missing_ids: int
    earliest: int
    latest: int


def part_path(facts: Path, part: int) -> Path:
    return facts / f"{part}.arrays"


def write_facts(facts: Path | None, part: int, rows: Rows, calendar: Calendar, forgotten: Keys) -> list[Block]:
    times = None if rows.times is None else np.clip(rows.times, _EARLIEST, _LATEST)
    groups, names = _groups(rows, times, calendar)
    order, keys = stable_order(rows.keys)
    if len(forgotten):
        kept = ~np.isin(keys, forgotten)
        order, keys = order[kept], keys[kept]
    edges = np.array([0, len(order)])
    if groups is not None:
        groups = groups[order]
        by_group = np.argsort(groups, kind="stable")
        order, keys = order[by_group], keys[by_group]
        edges = np.concatenate([[0], np.cumsum(np.bincount(groups, minlength=len(names)))])
    is_start = run_starts(keys)
    is_start[edges[edges < len(keys)]] = True
    starts = np.flatnonzero(np.append(is_start, True))
    stored: arrays.Arrays = {"keys": keys[starts[:-1]], "starts": starts.astype(np.uint32)}
    if times is not None:
        stored["time"] = times[order]
    if facts:
        for name, column in rows.columns.items():
            stored[name] = (column.places if isinstance(column, Labels) else column)[order]
        texts = {name: column.texts for name, column in rows.columns.items() if isinstance(column, Labels)}
        arrays.save(part_path(facts, part), stored, texts)
    key_edges = starts.searchsorted(edges)
    return [
        _block(stored, *names[group], part, int(key_edges[group]), int(key_edges[group + 1]))
        for group in np.flatnonzero(np.diff(edges))
    ]


def _block(stored: arrays.Arrays, experiment: str | None, day: str | None, part: int, first: int, stop: int) -> Block:
    starts = stored["starts"]
    times = stored["time"][starts[first] : starts[stop]] if day else np.zeros(1)
    # Rows without an id sort first. They are counted, and lie outside the block's keys.
    with_id = first + int(stored["keys"][first] == NO_KEY)
    counts = int(starts[stop] - starts[first]), int(starts[with_id] - starts[first])
    return Block(experiment, day, part, with_id, stop, *counts, int(times.min()), int(times.max()))


def _groups(
    rows: Rows, times: NDArray[np.int64] | None, calendar: Calendar
) -> tuple[NDArray[np.integer] | None, list[tuple[str | None, str | None]]]:
    """Each row's place in a list of experiments and days, or None when all rows share one."""
    days: list[date] = []
    if times is not None:
        days = days_from(calendar.day_of(int(times.min())), calendar.day_of(int(times.max())))
    experiments = [text or "" for text in rows.experiments.texts] if rows.experiments else [None]
    if len(days) <= 1 and len(experiments) == 1:
        return None, [(experiments[0], str(days[0]) if days else None)]
    codes = np.zeros(len(rows.keys), np.intp)
    if times is not None and len(days) > 1:
        codes = np.array([calendar.end_of(day) for day in days]).searchsorted(times, side="right")
    width = max(len(days), 1)
    if rows.experiments:
        codes += rows.experiments.places.astype(np.intp) * width
    used = np.unique(codes)
    names = [(experiments[code // width], str(days[code % width]) if days else None) for code in used]
    return used.searchsorted(codes).astype(np.min_scalar_type(len(used))), names


@dataclass(frozen=True)
class BlockPlace:
    path: Path
    first_key: int
    stop_key: int


class Slice:
    """One shard's rows of a block. Its arrays are views of the mapped file."""

    def __init__(self, place: BlockPlace, shard: int = 0, shards: int = 1) -> None:
        self._arrays, self._texts = arrays.load(place.path)
        bounds = shard_bounds(self._arrays["keys"][place.first_key : place.stop_key], shard, shards)
        first, stop = (place.first_key + bound for bound in bounds)
        self.keys: Keys = self._arrays["keys"][first:stop]
        self.starts: NDArray[np.uint32] = self._arrays["starts"][first : stop + 1]

    def whole(self, name: str) -> NDArray[Any]:
        """A column of the whole part, which `starts` points into."""
        return self._arrays[name]

    def column(self, name: str) -> NDArray[Any]:
        return self._arrays[name][self.starts[0] : self.starts[-1]]

    def labels(self, name: str) -> Labels:
        return Labels(self.column(name), self._texts[name])

    @property
    def row_keys(self) -> Keys:
        return np.repeat(self.keys, np.diff(self.starts))

    @property
    def dated(self) -> bool:
        return "time" in self._arrays


def copy_without(source: Path, target: Path, blocks: list[Block], forgotten: Keys) -> list[Block]:
    """Copies facts, less every trace of some units."""
    copied = []
    for part in sorted({block.part for block in blocks}):
        stored, texts = arrays.load(part_path(source, part))
        lengths, kept = np.diff(stored.pop("starts")), ~np.isin(stored["keys"], forgotten)
        kept_rows = np.repeat(kept, lengths)
        stored = {name: array[kept if name == "keys" else kept_rows] for name, array in stored.items()}
        stored["starts"] = np.concatenate([[0], np.cumsum(lengths[kept])]).astype(np.uint32)
        for name, labels in texts.items():
            uses = np.bincount(stored[name], minlength=len(labels))
            texts[name] = [text if count else None for text, count in zip(labels, uses, strict=True)]
        arrays.save(part_path(target, part), stored, texts)
        moved = np.concatenate([[0], np.cumsum(kept)])
        for block in blocks:
            if block.part == part:
                first, stop = int(moved[block.first_key - bool(block.missing_ids)]), int(moved[block.stop_key])
                copied += [_block(stored, block.experiment, block.day, part, first, stop)] if first < stop else []
    return copied
