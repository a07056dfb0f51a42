"""Per-unit state that grows a day at a time: one accumulator for each measure."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ab_assets.metrics.covariates import Group
from ab_assets.metrics.measures import Measure
from ab_assets.regional.key_arrays import Places, common, ranges, run_starts, stable_order
from ab_assets.regional.keys import NO_KEY, Keys, scrambled
from ab_assets.regional.store.arrays import Arrays
from ab_assets.regional.store.facts import NO_BUCKET
from ab_assets.regional.tally.matched_rows import NEVER, Events, MatchedRows
from ab_assets.stats.moments import Floats
from ab_assets.stats.ranks import UnitRows, unit_blocks


class Accumulator(ABC):
    def __init__(self, unit_keys: Keys) -> None:
        self.unit_keys = unit_keys  # by number
        self.rows = self.nulls = 0

    @abstractmethod
    def add(self, rows: MatchedRows, measure: Measure) -> None: ...

    def end_day(self) -> None:  # noqa: B027
        """All of a day's blocks have been added."""

    @abstractmethod
    def select(self, group: Group) -> Floats | UnitRows: ...

    @abstractmethod
    def state(self) -> Arrays: ...

    @abstractmethod
    def restore(self, state: Arrays, units: Places) -> None:
        """`units` are today's numbers of the units that the state was saved with, in their order."""


class _OfValues(Accumulator):
    """Takes each row's value, and counts those that are NULL."""

    def add(self, rows: MatchedRows, measure: Measure) -> None:
        units, values = rows.of(measure)
        self.rows += len(units)
        if values is not None and (missing := self._missing(values)) is not None and missing.any():
            self.nulls += int(missing.sum())
            units, values = units[~missing], values[~missing]
        self._add(units, values)

    @abstractmethod
    def _missing(self, values: NDArray[Any]) -> NDArray[np.bool_] | None: ...

    @abstractmethod
    def _add(self, units: Places, values: Any) -> None: ...


class Totals(_OfValues):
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


class EachRow(_OfValues):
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


class FirstTime(Accumulator):
    """When each unit first reached a step of a funnel. The earliest time leaves most room for the next step."""

    def __init__(self, unit_keys: Keys, before: FirstTime | None) -> None:
        super().__init__(unit_keys)
        self.times, self._before = np.full(len(unit_keys), NEVER), before
        self._pending: list[Events] = []

    def add(self, rows: MatchedRows, measure: Measure) -> None:
        self._pending.append(rows.events(measure))
        self.rows += len(self._pending[-1].units)

    def end_day(self) -> None:
        """The step before may lie in any of the day's blocks, so rows wait until now."""
        if self._before:
            self._before.end_day()
        for units, earliest, latest in self._pending:
            if self._before:
                reached = self._before.times[units]
                np.minimum.at(self.times, units, np.where(latest >= reached, np.maximum(earliest, reached), NEVER))
            else:
                np.minimum.at(self.times, units, earliest)
        self._pending = []

    def select(self, group: Group) -> Floats:
        return np.asarray(self.times[group] != NEVER, float)

    def state(self) -> Arrays:
        return {"times": self.times}

    def restore(self, state: Arrays, units: Places) -> None:
        self.times[units] = state["times"]


def _merged(left: NDArray[Any], right: NDArray[Any]) -> NDArray[Any]:
    """NumPy's stable sort finds the two sorted runs, and merges them in one pass."""
    both = np.concatenate([left, right])
    both.sort(kind="stable")
    return both


def accumulators_for(measures: Iterable[Measure], unit_keys: Keys) -> dict[Measure, Accumulator]:
    kinds: dict[str, type[_OfValues]] = {"sum": Totals, "count": Totals, "distinct": Distinct, "each": EachRow}
    of_values: dict[Measure, Accumulator] = {}
    steps: dict[Measure, FirstTime] = {}
    for measure in sorted(measures, key=lambda measure: len(measure.chain)):
        if measure.aggregate == "first":
            steps[measure] = FirstTime(unit_keys, steps[measure.after] if measure.after else None)
        else:
            of_values[measure] = kinds[measure.aggregate](unit_keys)
    return {**of_values, **steps}
