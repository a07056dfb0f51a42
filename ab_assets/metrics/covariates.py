"""What is known of units before the treatment, as the numbers and dummies that a regression adjusts for."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ab_assets.metrics.metric import Labels, Metric
from ab_assets.metrics.summary import Dummy, Summary
from ab_assets.stats.moments import LARGEST_VALUE, Floats, Moments

Group = slice | NDArray[np.intp]  # some of the units

HISTORY = "(history)"  # stands for a column, whose values say whether a unit has any
NUMBER = "(number)"  # stands for all of a column's values that are numbers
_UNITS_AT_ONCE = 4096


@dataclass(frozen=True)
class Traits:
    """What each unit's first assignment says of it."""

    days: Floats  # from the experiment's start
    columns: Mapping[str, Labels]


class Covariates:
    """Each history, its logarithm and its product with the time of assignment; that time; and each column.

    A column's numbers make one covariate, and each of its other values a dummy. Time from the start stands in for time
    since assignment: the two differ by a constant, which leaves the fit as it is, and the first never changes.
    """

    def __init__(self, metric: Metric, per_unit: Sequence[Floats], traits: Traits) -> None:
        """`per_unit` has an array for each of the metric's measures that is not an outcome, over all units."""
        histories = metric.histories(per_unit)
        self._numbers = np.empty((metric.moment_count - len(metric.outcomes()), len(traits.days)))
        self._history_rows, rows = 3 * len(histories), iter(self._numbers)
        for history in histories:
            next(rows)[:] = history
            np.copysign(np.log1p(np.abs(history)), history, out=next(rows))
            np.multiply(history, traits.days, out=next(rows))
        next(rows)[:] = traits.days
        categories = {}
        for name in metric.covariate_columns:
            next(rows)[:], categories[name] = _numbers_and_rest(traits.columns[name])
        if histories:
            some = np.logical_or.reduce([history != 0 for history in histories])
            categories[HISTORY] = Labels(some.view(np.uint8), ["none", "some"])
        self._categories = dict(sorted(categories.items()))
        self.dummies: list[Dummy] = [
            (name, text or "") for name, column in self._categories.items() for text in column.texts
        ]
        self._ranges: dict[int, Moments] = {}  # by the first unit: the longest range summed so far

    def summarise(self, metric: Metric, outcomes: Sequence[Floats], batches: Labels | None, group: Group) -> Summary:
        """A group's summary, with the covariates after its outcomes. Only an arm, given as a range, has dummies."""
        numbers = self._numbers[:, group]
        if isinstance(group, slice):
            categories, own = list(self._categories.values()), self._of_range(group)
        else:
            categories, own = [], self._moments(numbers, [])
        plain = metric.summarise(outcomes, batches)
        first = plain.moments
        cross = np.empty((len(outcomes), len(own.means)))
        for row, values, mean in zip(cross, metric.values(outcomes), first.means, strict=True):
            deviations = values - mean
            by_dummy = [np.bincount(column.places[group], deviations, len(column.texts)) for column in categories]
            row[:] = np.concatenate([numbers @ deviations, *by_dummy]) - own.means * deviations.sum()
        moments = Moments(
            first.count,
            np.concatenate([first.means, own.means]),
            np.concatenate([first.residuals, own.residuals]),
            np.block([[first.comoments, cross], [cross.T, own.comoments]]),
        )
        nonzero = [measure != 0 for measure in (*metric.values(outcomes), *numbers[: self._history_rows : 3])]
        if not isinstance(group, slice):
            return replace(plain, moments=moments, nonzero=tuple(int(each.sum()) for each in nonzero))
        counts = [
            tuple(row)
            for column in categories
            for places in [column.places[group]]
            for row in np.transpose(
                [np.bincount(places[units], minlength=len(column.texts)) for units in (slice(None), *nonzero)]
            ).tolist()
        ]
        present = {dummy: own for dummy, own in zip(self.dummies, counts, strict=True) if own[0]}
        summary = replace(plain, moments=moments, dummies=tuple(self.dummies), dummy_nonzero=present)
        return summary.with_dummies(list(present))

    def _of_range(self, group: slice) -> Moments:
        """An arm grows at its end from day to day, so only its new units are summed."""
        known = self._ranges.get(group.start)
        if known is None or known.count > group.stop - group.start:
            known = Moments.counted(0, len(self._numbers) + len(self.dummies))
        new = slice(group.start + known.count, group.stop)
        categories = [Labels(column.places[new], column.texts) for column in self._categories.values()]
        known += self._moments(self._numbers[:, new], categories)
        if known.count:  # an empty arm starts where the next one does
            self._ranges[group.start] = known
        return known

    @staticmethod
    def _moments(numbers: Floats, categories: Sequence[Labels]) -> Moments:
        moments = Moments.counted(0, len(numbers) + sum(len(column.texts) for column in categories))
        for first in range(0, numbers.shape[1], _UNITS_AT_ONCE):
            units = slice(first, first + _UNITS_AT_ONCE)
            dummies = [column.places[units] == np.arange(len(column.texts))[:, None] for column in categories]
            moments += Moments.of_matrix(np.concatenate([numbers[:, units], *dummies]))
        return moments


def _numbers_and_rest(column: Labels) -> tuple[Floats, Labels]:
    """Value by value, so that every region and shard reads a column alike, whichever values it holds."""
    names = [NUMBER if is_number(text) else text or "" for text in column.texts]
    numbers = np.array([_number(text) if is_number(text) else 0.0 for text in column.texts])
    places = {name: place for place, name in enumerate(sorted(set(names)))}
    renumbered = np.array([places[name] for name in names], np.intp)
    return numbers[column.places], Labels(renumbered[column.places], list(places))


def is_number(text: str | None) -> bool:
    """Whether a column's value counts as a number, and so has no dummy of its own."""
    return abs(_number(text)) < LARGEST_VALUE


def _number(text: str | None) -> float:
    try:
        return float(text or "")
    except ValueError:
        return math.nan
