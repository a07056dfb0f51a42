"""Who is in an experiment, since when and in which arm, from one shard's assignment rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ab_assets.config import limits
from ab_assets.config.values import fold
from ab_assets.errors import InputError
from ab_assets.metrics.experiment import Experiment
from ab_assets.metrics.metric import Labels
from ab_assets.regional.key_arrays import Places, run_starts, stable_order
from ab_assets.regional.keys import Keys
from ab_assets.regional.reader.plan import label_column
from ab_assets.regional.store.facts import Slice

Instants = NDArray[np.int64]
_NEVER = np.iinfo(np.int64).max
_UNDECLARED = -1


@dataclass(frozen=True)
class Units:
    """Units are numbered by arm, then by entry. So those who have entered by any instant are a range in each arm."""

    keys: Keys  # ascending
    numbers: Places  # of the unit with each key
    entries: Instants  # by number, as is all below
    arm_edges: Places
    labels: dict[str, Labels]
    mixed_at: Instants  # when each unit seen in two variants was first seen in the second; ascending
    undeclared_at: Instants  # the times of the rows of undeclared variants; ascending

    def entered(self, before: int) -> list[slice]:
        """For each arm."""
        edges = zip(self.arm_edges[:-1].tolist(), self.arm_edges[1:].tolist(), strict=True)
        return [slice(first, first + int(self.entries[first:stop].searchsorted(before))) for first, stop in edges]


def enrol(experiment: Experiment, slices: Sequence[Slice]) -> Units:
    assert experiment.config.assignments
    start = experiment.calendar.start_of(experiment.spec.start)
    variant = label_column(experiment.config.assignments.variant).id
    keys = _joined([rows.row_keys for rows in slices], np.uint64)
    arms = _joined([_arms(rows.labels(variant), experiment.variants) for rows in slices], np.int8)
    times = _joined([rows.column("time") for rows in slices if rows.dated], np.int64)
    times = times if len(times) else np.full(len(keys), start)

    closes = experiment.calendar.end_of(experiment.spec.enrol_until) if experiment.spec.enrol_until else _NEVER

    declared = np.flatnonzero(arms != _UNDECLARED)
    order, keys = stable_order(keys[declared])
    undeclared_at = np.sort(times[(arms == _UNDECLARED) & (times < closes)])
    rows = declared[order]
    arms, times = arms[rows], times[rows]

    is_first_row = run_starts(keys)
    firsts, unit = np.flatnonzero(is_first_row), np.cumsum(is_first_row) - 1
    entries = np.minimum.reduceat(times, firsts)
    at_entry = times == entries[unit]
    arm = np.maximum.reduceat(np.where(at_entry, arms, _UNDECLARED), firsts)
    mixed_at = np.minimum.reduceat(np.where(arms != arm[unit], times, _NEVER), firsts)

    mixed_at[entries >= closes] = _NEVER
    # A unit whose first instant has two variants has no first variant.
    counted = np.flatnonzero((mixed_at > entries) & (entries < closes))
    since_start = (entries[counted] - start).astype(np.uint64)  # under 2**47, within the limit on days
    by_number, _ = stable_order(arm[counted].astype(np.uint64) << np.uint64(59) | since_start << np.uint64(12))
    numbers = np.empty_like(by_number)
    numbers[by_number] = np.arange(len(by_number))
    numbered = counted[by_number]

    labels = {}
    for name in experiment.label_columns:
        column = _united([part.labels(label_column(name).id) for part in slices])
        # Of several rows at the first instant, the last in the alphabet speaks, whatever the order of the files.
        places = np.maximum.reduceat(np.where(at_entry, column.places[rows], 0), firsts)
        labels[name] = _used(Labels(places[numbered], column.texts), experiment, name)
    arm_edges = arm[numbered].searchsorted(np.arange(len(experiment.variants) + 1))
    mixed_at = np.sort(mixed_at[mixed_at != _NEVER])
    return Units(keys[firsts[counted]], numbers, entries[numbered], arm_edges, labels, mixed_at, undeclared_at)


def _joined(parts: list[NDArray[Any]], kind: type) -> NDArray[Any]:
    return np.concatenate([np.zeros(0, kind), *parts])


def arm_of(text: str | None, variants: Sequence[str]) -> int:
    names = [fold(variant) for variant in variants]
    name = fold(text or "")
    # A float column's 2.0 reads as 2, and a spreadsheet may have made one of the other.
    spellings = (name, f"{name}.0", name.removesuffix(".0")) if name[-1:].isdigit() else (name,)
    return next((names.index(spelling) for spelling in spellings if spelling in names), _UNDECLARED)


def _arms(labels: Labels, variants: Sequence[str]) -> NDArray[np.int8]:
    return np.array([arm_of(text, variants) for text in labels.texts], np.int8).take(labels.places)


def _united(parts: Sequence[Labels]) -> Labels:
    texts = [None, *sorted({text for part in parts for text in part.texts if text is not None})]
    place_of = {text: place for place, text in enumerate(texts)}
    places = [np.array([place_of[text] for text in part.texts], np.int32)[part.places] for part in parts]
    return Labels(_joined(places, np.int32), texts)


def _used(labels: Labels, experiment: Experiment, column: str) -> Labels:
    used = np.flatnonzero(np.bincount(labels.places, minlength=1))
    refuse_many_labels(len(used), experiment, column)
    return Labels(used.searchsorted(labels.places).astype(np.uint16), [labels.texts[place] for place in used.tolist()])


def refuse_many_labels(count: int, experiment: Experiment, column: str) -> None:
    if count > limits.LABELS:
        raise InputError(
            f"experiments.{experiment.name}: column `{column}` has more than {limits.LABELS} values, the limit for "
            "segments and batches. Use a coarser column."
        )
