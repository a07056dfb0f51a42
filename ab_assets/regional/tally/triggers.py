"""When assigned units enter an experiment that has a trigger."""

from collections.abc import Iterable
from datetime import date

import numpy as np

from ab_assets.metrics.measures import Measure
from ab_assets.regional.store.arrays import Arrays
from ab_assets.regional.tally.enrolment import Assigned, enrolment_ends
from ab_assets.regional.tally.matched_rows import NEVER, MatchedRows, Onsets
from ab_assets.regional.tally.shard_rows import ShardRows


class Entries:
    """Each assigned unit's first trigger row at or after its assignment, or `NEVER`."""

    def __init__(self, assigned: Assigned) -> None:
        self._assigned = assigned
        self.times = np.full(len(assigned.keys), NEVER)

    def add_days(self, rows: ShardRows, trigger: Measure, days: Iterable[date]) -> None:
        calendar, assigned = rows.experiment.calendar, self._assigned
        onsets = Onsets(assigned.times, calendar)
        for day in days:
            if calendar.start_of(day) >= enrolment_ends(rows.experiment):
                return
            waiting = np.flatnonzero((self.times == NEVER) & (assigned.times < calendar.end_of(day)))
            keys = assigned.keys[waiting]
            for block in rows.of(trigger.table, day):
                units, times, _ = MatchedRows(block, day, keys, waiting, onsets).events(trigger)
                np.minimum.at(self.times, units, np.maximum(times, assigned.times[units]))

    def state(self) -> Arrays:
        entered = self.times != NEVER
        return {"keys": self._assigned.keys[entered], "times": self.times[entered]}

    def restore(self, state: Arrays) -> None:
        self.times[self._assigned.keys.searchsorted(state["keys"])] = state["times"]
