"""What the health checks need to know of a table's rows: how many have ids, and match a unit or a lookup."""

from collections.abc import Sequence
from datetime import date
from functools import cached_property

import numpy as np

from ab_assets.boundary.parcel import Matches
from ab_assets.config.models import ASSIGNMENTS
from ab_assets.metrics.summary import Totals
from ab_assets.regional.key_arrays import Places, common
from ab_assets.regional.reader.plan import unmatched_column
from ab_assets.regional.store.arrays import Arrays
from ab_assets.regional.store.facts import Slice
from ab_assets.regional.tally.matched_rows import MatchedRows
from ab_assets.regional.tally.shard_rows import Rekeyed, ShardRows, all_rows


class TableCounts:
    """Counts for each day since the start. A table without times has all its rows on the first."""

    def __init__(self, table: str, days: Sequence[date], rows: ShardRows, all_assignments: ShardRows) -> None:
        self._table, self._days, self._rows, self._all_assignments = table, days, rows, all_assignments
        # Lookups are counted over all rows, with or without an id, and so by one shard.
        lookups = rows.experiment.config.tables[table].lookups if rows.shard == 0 else ()
        self._lookups = {f"{table}.{name}": unmatched_column(name).id for name in lookups}
        names = ("with_id", "matched", "without_id", "looked_up", *self._lookups)
        self._counts = {name: np.zeros(len(days), np.int64) for name in names}

    def add(self, rows: MatchedRows, day: date) -> None:
        """A table without times is added every day, for the units that entered on it."""
        place, block = self._place(day), rows.block
        self._counts["matched"][place] += len(rows)
        if block.dated or place == 0:
            self._counts["with_id"][place] += int(block.starts[-1] - block.starts[0])
            self._counts["without_id"][place] += block.missing_ids if isinstance(block, Rekeyed) else 0

    def add_lookups(self, day: date) -> None:
        blocks, place = self._rows.places[self._table], self._place(day)
        for where in (*blocks.get(day, ()), *(blocks.get(None, ()) if place == 0 else ())) if self._lookups else ():
            block = Slice(where)
            rows = all_rows(where, block)
            self._counts["looked_up"][place] += rows.stop - rows.start
            for name, column in self._lookups.items():
                self._counts[name][place] += np.count_nonzero(block.whole(column)[rows])

    def lookups(self, day: date) -> Totals[str]:
        """Rows, and rows without a match, for each "table.lookup"."""
        return {name: (sum(self._through("looked_up", day)), sum(self._through(name, day))) for name in self._lookups}

    def _place(self, day: date | None) -> int:
        return max((day - self._days[0]).days, 0) if day else 0

    def _through(self, name: str, day: date) -> list[int]:
        return list(self._counts[name][: self._place(day) + 1].tolist())

    def ids(self, day: date) -> tuple[int, int]:
        """Rows, and rows without an id, where the ids are those of the experiment's own unit."""
        missing = sum(self._through("without_id", day))
        return sum(self._through("with_id", day)) + missing, missing

    def matches(self, day: date) -> Matches:
        counts = zip(self._days, self._through("with_id", day), self._through("matched", day), strict=False)
        days: Totals[str] = {str(own): (rows, matched) for own, rows, matched in counts if rows or matched}
        if any(matched for _, matched in days.values()):
            return Matches(days, None)
        first_seen, known_from = self._foreign_ids
        place = self._place(day)
        return Matches(days, None if known_from <= place else int(np.count_nonzero(first_seen <= place)))

    @cached_property
    def _foreign_ids(self) -> tuple[Places, int]:
        """The day on which each id is first seen, and the first on which one is known to have an assignment.

        This reads every day again, so it is asked only while no row belongs to a unit.
        """
        days = [None, *self._days]
        seen = [(self._place(day), block.keys) for day in days for block in self._rows.of(self._table, day)]
        keys, firsts = np.unique(np.concatenate([np.zeros(0, np.uint64), *(own for _, own in seen)]), return_index=True)
        first_seen = np.repeat([place for place, _ in seen], [len(own) for _, own in seen]).astype(np.intp)[firsts]
        known_from = len(self._days)
        # Rows that only other experiments read may have been archived without this one's own unit.
        assignments = self._rows if self._rows.experiment.own_unit(ASSIGNMENTS) else self._all_assignments
        for day in assignments.places[ASSIGNMENTS] if len(keys) else ():
            for block in assignments.of(ASSIGNMENTS, day) if self._place(day) < known_from else ():
                if len(known := common(keys, block.keys)[0]):
                    known_from = min(known_from, max(self._place(day), int(first_seen[known].min())))
        return first_seen, known_from

    def state(self) -> Arrays:
        return self._counts

    def restore(self, state: Arrays) -> None:
        for name, counts in state.items():
            self._counts[name][: len(counts)] = counts
