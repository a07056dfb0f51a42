"""Who is in a table's files. It keeps keys, never ids."""

from collections.abc import Iterable, Iterator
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
from ab_assets.regional.keys import NO_KEY, Keys
from ab_assets.regional.reader.batches import batches
from ab_assets.regional.reader.connection import Allowance, sandbox
from ab_assets.regional.reader.faults import UNREADABLE, unreadable
from ab_assets.regional.reader.formats import open_file
from ab_assets.regional.reader.plan import Column, TablePlan, label_column
from ab_assets.regional.reader.query import TIME, FileQuery, names_in
from ab_assets.regional.store.facts import Rows

_BATCH_ROWS = 2**20
_MOST_GROUPS = limits.EXPERIMENTS * limits.ARMS


@dataclass
class Group:
    """The rows of one variant of one experiment."""

    name: str  # as first spelled
    parts: list[Keys] = field(default_factory=list)
    rows: int = 0
    times: list[int] = field(default_factory=list)  # the earliest and the latest of each batch

    @cached_property
    def keys(self) -> Keys:
        return np.setdiff1d(np.concatenate(self.parts), np.array([NO_KEY]))

    @property
    def units(self) -> int:
        return len(self.keys)


Census = dict[str | None, dict[str, Group]]  # by folded experiment, if the table names any, then by folded variant


def take_census(plan: TablePlan, paths: Iterable[Path], memory: int) -> Census:
    """A table without variants has one group."""
    census: Census = {}
    for rows in rows_of(plan, paths, memory):
        one = Labels(np.zeros(len(rows.keys), np.intp), [None])
        experiments, variants = rows.experiments or one, next(iter(rows.columns.values()), one)
        assert isinstance(variants, Labels)
        codes = experiments.places.astype(np.intp) * len(variants.texts) + variants.places
        for places in _places_by_code(codes, plan):
            experiment = (experiments.texts[experiments.places[places[0]]] or "") if plan.experiment else None
            variant = variants.texts[variants.places[places[0]]] or ""
            group = census.setdefault(experiment, {}).setdefault(fold(variant), Group(variant))
            group.parts.append(np.unique(rows.keys[places]))
            group.rows += len(places)
            if rows.times is not None:
                group.times += [int(rows.times[places].min()), int(rows.times[places].max())]
    return census


def _places_by_code(codes: NDArray[np.intp], plan: TablePlan) -> list[NDArray[np.intp]]:
    order = np.argsort(codes, kind="stable")
    edges = np.flatnonzero(np.diff(codes[order])) + 1
    if len(edges) >= _MOST_GROUPS:
        columns = " and ".join(f"`{name}`" for name in (plan.experiment, plan.variant) if name)
        raise InputError(f"assignments: there are over {_MOST_GROUPS:,} values in {columns}. Name another column.")
    return np.split(order, edges)


def rows_of(plan: TablePlan, paths: Iterable[Path], memory: int) -> Iterator[Rows]:
    """Keys, times, experiments and variants. Rows without a time are passed over: reading the file names them."""
    plan = replace(plan, columns=(label_column(plan.variant),) if plan.variant else ())
    filtered_by = names_in(Column("passes", plan.table.where)) if plan.table.where else []
    wanted = set(map(fold, [*plan.structure, *filtered_by]))
    for path in paths:
        try:
            with sandbox([path], plan.timezone, Allowance(None, CORES, memory)) as connection:
                file = open_file(connection, path, plan.table, wanted)
                if file.header:
                    query = FileQuery(connection, file, plan, str(path))
                    query.filter += f" and {TIME} is not null" if query.time else ""
                    yield from batches(query, list(plan.columns), _BATCH_ROWS)
        except UNREADABLE as error:
            raise unreadable(path, error) from None
