"""Per-unit state that grows a day at a time: one accumulator for each measure."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ab_assets.metrics.measures import Measure
from ab_assets.regional.key_arrays import Places, common, ranges, run_starts, stable_order
from ab_assets.regional.keys import NO_KEY, Keys, scrambled
from ab_assets.regional.store.arrays import Arrays
from ab_assets.regional.store.facts import NO_BUCKET
from ab_assets.stats.moments import Floats
from ab_assets.stats.ranks import UnitRows, unit_blocks

Group = slice | Places  # of unit numbers


class Accumulator(ABC):
    def __init__(self, unit_keys: Keys) -> None:
        self.unit_keys = unit_keys  # by number
        self.rows = self.nulls = 0

    def add(self, units: Places, values: NDArray[Any] | None) -> None:
        self.rows += len(units)
        if values is not None and (missing := self._missing(values)) is not None and missing.any():
            self.nulls += int(missing.sum())
            units, values = units[~missing], values[~missing]
        self._add(units, values)

    @abstractmethod
    def _missing(self, values: NDArray[Any]) -> NDArray[np.bool_] | None: ...

    @abstractmethod
    def _add(self, units: Places, values: Any) -> None: ...

    @abstractmethod
    def select(self, group: Group) -> Floats | UnitRows: ...

    @abstractmethod
    def state(self) -> Arrays: ...

    @abstractmethod
    def restore(self, state: Arrays, units: Places) -> None:
        """`units` are today's numbers of the units that the state was saved with, in their order."""


class Totals(Accumulator):
    """Sums, and counts of rows."""

    def __init__(self, unit_keys: Keys) -> None:
        super().__init__(unit_keys)
        self.totals = np.zeros(len(unit_keys))

    def _missing(self, values: NDArray[Any]) -> NDArray[np.bool_] | None:
        return np.isnan(values) if values.dtype.kind == "f" else None

    def _add(self, units: Places, values: Any) -> None:
        np.add.at(self.totals, units, 1.0 if values is None else values.astype(float, copy=False))

    def select(self, group: Group) -> Floats:
        return self.totals[group]

    def state(self) -> Arrays:
        return {"totals": self.totals}

    def restore(self, state: Arrays, units: Places) -> None:
        self.totals[units] = state["totals"]


class Distinct(Totals):
    """Counts each pair of unit and value the first time that it is seen."""

    def __init__(self, unit_keys: Keys) -> None:
        super().__init__(unit_keys)
        self.seen: Keys = np.zeros(0, np.uint64)

    def _missing(self, values: NDArray[Any]) -> NDArray[np.bool_]:
        return np.asarray(values == NO_KEY)

    def _add(self, units: Places, values: Any) -> None:
        order, pairs = stable_order(scrambled(self.unit_keys[units]) ^ values)
        firsts = run_starts(pairs)
        pairs, units = pairs[firsts], units[order[firsts]]
        new = np.ones(len(pairs), bool)
        new[common(pairs, self.seen)[0]] = False
        super()._add(units[new], None)
        self.seen = _merged(self.seen, pairs[new])

    def state(self) -> Arrays:
        return super().state() | {"seen": self.seen}

    def restore(self, state: Arrays, units: Places) -> None:
        super().restore(state, units)
        self.seen = state["seen"]


class EachRow(Accumulator):
    """Every row's bucket, in the order of unit and value."""

    def __init__(self, unit_keys: Keys) -> None:
        super().__init__(unit_keys)
        self.sizes = np.zeros(len(unit_keys), np.int64)
        self.buckets = np.zeros(0, np.int32)
        self._pending: list[NDArray[np.int64]] = []

    def _missing(self, values: NDArray[Any]) -> NDArray[np.bool_]:
        return np.asarray(values == NO_BUCKET)

    def _add(self, units: Places, values: Any) -> None:
        self._pending.append((units << 32) + values)

    def _settle(self) -> None:
        if not self._pending:
            return
        new = np.concatenate(self._pending)
        new.sort()
        self._pending = []
        before = self.starts
        self.sizes += np.bincount((new + 2**31) >> 32, minlength=len(self.sizes))
        del self.starts
        after, buckets = self.starts, np.empty(len(self.buckets) + len(new), np.int32)
        for first, stop in unit_blocks(after):
            old = np.repeat(np.arange(first, stop) << 32, np.diff(before[first : stop + 1]))
            old += self.buckets[before[first] : before[stop]]
            added = new[after[first] - before[first] : after[stop] - before[stop]]
            buckets[after[first] : after[stop]] = _merged(old, added)
        self.buckets = buckets

    @cached_property
    def starts(self) -> NDArray[np.int64]:
        return np.concatenate([[0], np.cumsum(self.sizes)])

    def select(self, group: Group) -> UnitRows:
        self._settle()
        if isinstance(group, slice):
            return UnitRows(self.sizes[group], self.buckets[self.starts[group.start] : self.starts[group.stop]])
        return UnitRows(self.sizes[group], self.buckets[ranges(self.starts[group], self.sizes[group])])

    def state(self) -> Arrays:
        self._settle()
        return {"sizes": self.sizes, "buckets": self.buckets}

    def restore(self, state: Arrays, units: Places) -> None:
        self.sizes[units], self.buckets = state["sizes"], state["buckets"]


def _merged(left: NDArray[Any], right: NDArray[Any]) -> NDArray[Any]:
    """NumPy's stable sort finds the two sorted runs, and merges them in one pass."""
    both = np.concatenate([left, right])
    both.sort(kind="stable")
    return both


def accumulator_for(measure: Measure, unit_keys: Keys) -> Accumulator:
    kinds: dict[str, type[Accumulator]] = {"sum": Totals, "count": Totals, "distinct": Distinct, "each": EachRow}
    return kinds[measure.aggregate](unit_keys)
