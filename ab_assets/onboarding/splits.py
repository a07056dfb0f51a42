"""The planned weights that `init` proposes, and the times at which they seem to have changed."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ab_assets.onboarding.census import Group
from ab_assets.onboarding.names import CONTROL

_HOUR = 3600 * 10**6
_CLEAR_CHANGE = 15  # a gain in log-likelihood, and 3 more for each arm, which chance all but never reaches
_AS_GOOD = 5  # a round time that loses less than this is preferred
_MOST_CHANGES = 3  # levels of halving, so at most 8 phases


class Phase(NamedTuple):
    since: int | None  # an instant; None for the first
    weights: dict[str, int]


def phases_of(groups: Sequence[Group]) -> list[Phase]:
    """One phase, unless the split of entering units clearly changes over time."""
    groups = sorted(groups, key=lambda group: _place(group.name.casefold()))
    times = np.concatenate([group.entries for group in groups])
    arms = np.repeat(np.arange(len(groups)), [len(group.entries) for group in groups])
    order = np.argsort(times, kind="stable")
    times, arms = times[order], arms[order]
    changes = _changes(times, arms, len(groups), _MOST_CHANGES)
    phases: list[Phase] = []
    for since, part in zip([None, *changes], np.split(arms, times.searchsorted(changes)), strict=True):
        weights = _weights(np.bincount(part, minlength=len(groups)).tolist())
        named = dict(zip((group.name for group in groups), weights, strict=True))
        phases += [] if phases and phases[-1].weights == named else [Phase(since, named)]
    return phases


def _changes(times: NDArray[np.int64], arms: NDArray[np.intp], count: int, levels: int) -> list[int]:
    """Cuts the entries at the whole hour that best explains them as two splits, and then each side again."""
    hours = np.unique(times // _HOUR * _HOUR)[1:]
    if not levels or not len(hours):
        return []
    cuts = times.searchsorted(hours)
    before = np.array([np.flatnonzero(arms == arm).searchsorted(cuts) for arm in range(count)])
    whole = np.bincount(arms, minlength=count)[:, None]
    gains = _likelihood(before) + _likelihood(whole - before) - _likelihood(whole)
    if gains.max() < _CLEAR_CHANGE + 3 * count:
        return []
    days = hours // (24 * _HOUR) * (24 * _HOUR)
    opens_a_day = times[cuts - 1] < days
    best = int(np.argmax(gains + _AS_GOOD * opens_a_day))
    early, late = slice(cuts[best]), slice(cuts[best], None)
    sides = (_changes(times[side], arms[side], count, levels - 1) for side in (early, late))
    return [*next(sides), int((days if opens_a_day[best] else hours)[best]), *next(sides)]


def _likelihood(counts: NDArray[np.intp]) -> NDArray[np.float64]:
    """For each column of counts, the log-likelihood under its own shares."""
    total: NDArray[np.float64] = (counts * np.log(np.maximum(counts, 1) / counts.sum(axis=0))).sum(axis=0)
    return total


def _weights(units: list[int]) -> list[int]:
    """Equal unless far from it. Weights copied from the data would hide the very fault that they are there to show."""
    if min(units) >= 0.7 * max(units):
        return [100 // len(units)] * len(units)
    shares = [100 * count / sum(units) for count in units]
    return [5 * round(share / 5) or max(round(share), int(share > 0)) for share in shares]


def _place(name: str) -> tuple[bool, str]:
    return not re.fullmatch(CONTROL, name), re.sub(r"\d+", lambda digits: digits[0].zfill(20), name)
