"""Who is in a table's files. It keeps keys, never ids."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ab_assets.config import limits
from ab_assets.config.values import fold
from ab_assets.errors import InputError
from ab_assets.metrics.metric import Labels
from ab_assets.regional.engines import CORES
from ab_assets.regional.key_arrays import run_starts, stable_order
from ab_assets.regional.keys import NO_KEY, Keys
from ab_assets.regional.reader.batches import batches
from ab_assets.regional.reader.connection import Allowance, sandbox
from ab_assets.regional.reader.derived import TableFiles
from ab_assets.regional.reader.faults import UNREADABLE, unreadable
from ab_assets.regional.reader.joins import NO_LOOKUPS, Lookups
from ab_assets.regional.reader.plan import Column, TablePlan, label_column
from ab_assets.regional.reader.query import TIME, FileQuery, names_in
from ab_assets.regional.store.facts import Rows

Instants = NDArray[np.int64]
DAY = 86_400 * 10**6
_BATCH_ROWS = 2**20
_MOST_GROUPS = limits.EXPERIMENTS * limits.ARMS


@dataclass
class Group:
    """The rows of one variant of one experiment."""

    name: str  # as first spelled
    rows: int = 0
    times: list[int] = field(default_factory=list)  # the earliest and the latest of each batch
    days: Counter[int] = field(default_factory=Counter)  # its rows by UTC day, counted from 1970
    _parts: list[tuple[Keys, Instants]] = field(default_factory=list)

    def add(self, keys: Keys, times: Instants | None) -> None:
        self.rows += len(keys)
        self._parts.append(_earliest(keys, np.zeros(len(keys), np.int64) if times is None else times))
        if times is not None:
            self.times += [int(times.min()), int(times.max())]
            days, rows = np.unique(times // DAY, return_counts=True)
            self.days.update(dict(zip(days.tolist(), rows.tolist(), strict=True)))

    @cached_property
    def _units(self) -> tuple[Keys, Instants]:
        return _earliest(*map(np.concatenate, zip(*self._parts, strict=True)))

    @property
    def keys(self) -> Keys:
        return self._units[0]

    @property
    def entries(self) -> Instants:
        """The time of each unit's first row; 0 in a table without times."""
        return self._units[1]

    @property
    def units(self) -> int:
        return len(self.keys)


def _earliest(keys: Keys, times: Instants) -> tuple[Keys, Instants]:
    """Each key once, with its earliest time."""
    order, keys = stable_order(keys)
    firsts = np.flatnonzero(run_starts(keys) & (keys != NO_KEY))
    return keys[firsts], np.minimum.reduceat(times[order], firsts)


Census = dict[str | None, dict[str, Group]]  # by folded experiment, if the table names any, then by folded variant


def take_census(plan: TablePlan, files: Mapping[str, Path], memory: int, lookups: Lookups = NO_LOOKUPS) -> Census:
    """A table without variants has one group."""
    census: Census = {}
    for rows in rows_of(plan, files, memory, lookups):
        one = Labels(np.zeros(len(rows.keys), np.intp), [None])
        experiments, variants = rows.experiments or one, next(iter(rows.columns.values()), one)
        assert isinstance(variants, Labels)
        codes = experiments.places.astype(np.intp) * len(variants.texts) + variants.places
        for places in _places_by_code(codes, plan):
            experiment = (experiments.texts[experiments.places[places[0]]] or "") if plan.experiment else None
            variant = variants.texts[variants.places[places[0]]] or ""
            group = census.setdefault(experiment, {}).setdefault(fold(variant), Group(variant))
            group.add(rows.keys[places], None if rows.times is None else rows.times[places])
    return census


def _places_by_code(codes: NDArray[np.intp], plan: TablePlan) -> list[NDArray[np.intp]]:
    order = np.argsort(codes, kind="stable")
    edges = np.flatnonzero(np.diff(codes[order])) + 1
    if len(edges) >= _MOST_GROUPS:
        columns = " and ".join(f"`{name}`" for name in (plan.experiment, plan.variant) if name)
        raise InputError(f"assignments: there are over {_MOST_GROUPS:,} values in {columns}. Name another column.")
    return np.split(order, edges)


def rows_of(
    plan: TablePlan, files: Mapping[str, Path], memory: int, lookups: Lookups, column: str | None = None
) -> Iterator[Rows]:
    """Keys, times, experiments, and `column` or else variants. Rows without a time are left to a run to name."""
    labelled = [name for name in [column or plan.variant] if name]
    plan = replace(plan, columns=tuple(map(label_column, labelled)))
    filtered_by = names_in(Column("passes", plan.table.where)) if plan.table.where else []
    wanted = set(map(fold, [*plan.structure, *filtered_by, *labelled]))
    for name, path in files.items():
        try:
            with sandbox([path], plan.timezone, Allowance(None, CORES, memory)) as connection:
                file = TableFiles(plan.table, plan.key, plan.timezone, lookups).open(connection, path, name, wanted)
                if file.header:
                    query = FileQuery(connection, file, plan, str(path))
                    query.filter += f" and {TIME} is not null" if query.time else ""
                    yield from batches(query, list(plan.columns), _BATCH_ROWS)
        except UNREADABLE as error:
            raise unreadable(path, error) from None
