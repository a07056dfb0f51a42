"""Which rows of a block belong to an experiment's units, and count towards a measure."""

from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ab_assets.config.calendar import ONE_DAY, Calendar, days_from, microseconds
from ab_assets.metrics.measures import Measure, Span
from ab_assets.regional.key_arrays import Places, common, ranges
from ab_assets.regional.keys import Keys
from ab_assets.regional.reader.plan import filter_column, value_column
from ab_assets.regional.tally.shard_rows import Block

Instants = NDArray[np.int64]
NEVER = np.iinfo(np.int64).max


@dataclass(frozen=True)
class Onsets:
    """The instant from which each unit's spans count: its entry, or its assignment."""

    instants: Instants
    calendar: Calendar

    @cached_property
    def days(self) -> NDArray[np.int64]:
        """As ordinals."""
        if len(self.instants) == 0:
            return self.instants
        first, last = (self.calendar.day_of(int(instant)) for instant in (self.instants.min(), self.instants.max()))
        ends = np.array([self.calendar.end_of(day) for day in days_from(first, last)])
        return ends.searchsorted(self.instants, side="right") + first.toordinal()


class Events(NamedTuple):
    """Rows as moments in their units' lives. One that has only a date may have happened at any time of that day."""

    units: Places
    earliest: Instants
    latest: Instants | int


class MatchedRows:
    """Made once for a block, and shared by all measures of its table."""

    def __init__(self, block: Block, day: date | None, keys: Keys, numbers: Places, onsets: Onsets) -> None:
        in_units, in_block = common(keys, block.keys)
        self.block, self._day, self._onsets, self._numbers = block, day, onsets, numbers[in_units]
        self._starts = block.starts[in_block].astype(np.intp)
        self._lengths = block.starts[in_block + 1] - self._starts
        self._chosen: dict[tuple[Span, str | None], tuple[Places, Places]] = {}

    def __len__(self) -> int:
        return int(self._lengths.sum())

    def of(self, measure: Measure) -> tuple[Places, NDArray[Any] | None]:
        """The unit and the value of each row that counts."""
        rows, units = self._counted(measure)
        value = value_column(measure)
        return units, self.block.whole(value.id)[rows] if value else None

    def events(self, measure: Measure) -> Events:
        assert self._day
        rows, units = self._counted(measure)
        times = self.block.whole("time")[rows]
        if not self.block.dates_only:
            return Events(units, times, times)
        return Events(units, times, self._onsets.calendar.end_of(self._day) - 1)

    def _counted(self, measure: Measure) -> tuple[Places, Places]:
        rows, units = self._within(measure.span)
        if passes := filter_column(measure):
            if (measure.span, passes.id) not in self._chosen:
                self._chosen[measure.span, passes.id] = _kept(rows, units, self.block.whole(passes.id)[rows])
            return self._chosen[measure.span, passes.id]
        return rows, units

    @cached_property
    def _all(self) -> tuple[Places, Places]:
        return ranges(self._starts, self._lengths), np.repeat(self._numbers, self._lengths)

    @cached_property
    def _ages(self) -> Instants:
        """Where times are dates, ages are whole days. So the day of entry is after it, and never part of a history."""
        assert self._day
        rows, units = self._all
        if self.block.dates_only:
            return (self._day.toordinal() - self._onsets.days[units]) * microseconds(ONE_DAY)
        return np.asarray(self.block.whole("time")[rows] - self._onsets.instants[units])

    def _within(self, span: Span) -> tuple[Places, Places]:
        if self._day is None:  # rows without a time count in any span
            return self._all
        if (span, None) not in self._chosen:
            first, stop = span
            inside = np.ones(len(self._ages), bool) if first is None else self._ages >= first
            if stop is not None:
                inside &= self._ages < stop
            self._chosen[span, None] = _kept(*self._all, inside)
        return self._chosen[span, None]


def _kept(rows: Places, units: Places, keep: NDArray[np.bool_]) -> tuple[Places, Places]:
    if keep.all():
        return rows, units
    places = np.flatnonzero(keep)
    return rows[places], units[places]
