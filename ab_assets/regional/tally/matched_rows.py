"""Which rows of a block belong to an experiment's units, and count towards a measure."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ab_assets.metrics.measures import Measure, Span
from ab_assets.regional.key_arrays import Places, common, ranges
from ab_assets.regional.keys import Keys
from ab_assets.regional.reader.plan import filter_column, value_column
from ab_assets.regional.store.facts import Slice
from ab_assets.regional.tally.enrolment import Instants


class MatchedRows:
    """Made once for a block, and shared by all measures of its table."""

    def __init__(self, block: Slice, keys: Keys, numbers: Places, entries: Instants) -> None:
        in_units, in_block = common(keys, block.keys)
        starts = block.starts[in_block].astype(np.intp)
        lengths = block.starts[in_block + 1] - starts
        self._block = block
        self._rows, self._units = ranges(starts, lengths), np.repeat(numbers[in_units], lengths)
        # Rows without a time are taken to be as old as their unit's entry.
        self._ages = block.whole("time")[self._rows] - entries[self._units] if block.dated else None
        self._chosen: dict[tuple[Span, str | None], tuple[Places, Places]] = {}

    def of(self, measure: Measure) -> tuple[Places, NDArray[Any] | None]:
        """The unit and the value of each row that counts."""
        rows, units = self._within(measure.span)
        if passes := filter_column(measure):
            if (measure.span, passes.id) not in self._chosen:
                self._chosen[measure.span, passes.id] = _kept(rows, units, self._block.whole(passes.id)[rows])
            rows, units = self._chosen[measure.span, passes.id]
        value = value_column(measure)
        return units, self._block.whole(value.id)[rows] if value else None

    def _within(self, span: Span) -> tuple[Places, Places]:
        if self._ages is None:
            return self._rows, self._units
        if (span, None) not in self._chosen:
            first, stop = span
            inside = np.ones(len(self._ages), bool) if first is None else self._ages >= first
            if stop is not None:
                inside &= self._ages < stop
            self._chosen[span, None] = _kept(self._rows, self._units, inside)
        return self._chosen[span, None]


def _kept(rows: Places, units: Places, keep: NDArray[np.bool_]) -> tuple[Places, Places]:
    if keep.all():
        return rows, units
    places = np.flatnonzero(keep)
    return rows[places], units[places]
