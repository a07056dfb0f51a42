"""The power of the verdict's rule, by simulating the z of each metric over evenly growing looks."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ab_assets.scorecard.schedule import SPENDING_POWERS, Directions
from ab_assets.stats.estimates import Z_95
from ab_assets.stats.moments import Floats
from ab_assets.stats.spending import even_bounds

_RUNS = 100_000  # gives a power to about 0.1 points


@dataclass(frozen=True)
class Design:
    """One treatment that gains on one goal and changes nothing else. Metrics are taken to be independent.

    A drift is the z that a test would expect from one unit; from n units it expects √n times as much.
    """

    looks: int
    budgets: Directions[float]
    goal_drift: float
    margin_drifts: tuple[float, ...] = ()  # for each guardrail with a margin
    plain_guardrails: int = 0  # those without
    other_goals: int = 0

    @cached_property
    def bounds(self) -> Directions[Floats]:
        sides = zip(self.budgets, SPENDING_POWERS, strict=True)
        return Directions(*(even_bounds(budget, power, self.looks) for budget, power in sides))

    def _days(self) -> Iterator[tuple[Floats, NDArray[np.bool_]]]:
        """For each look and run: the planned units from which it would ship then, and whether it has been stopped."""
        random = np.random.default_rng(0)
        margins = len(self.margin_drifts)
        sums = np.zeros((1 + margins + self.plain_guardrails + self.other_goals, _RUNS))
        stopped = np.zeros(_RUNS, bool)
        for look, (better, worse, margin) in enumerate(zip(*self.bounds, strict=True), 1):
            sums += random.standard_normal(sums.shape)
            noise = sums / math.sqrt(look)
            stopped = stopped | (noise[1:] < -worse).any(axis=0)
            root = (better - noise[0]) / self.goal_drift
            for own, drift in zip(noise[1:], self.margin_drifts, strict=False):
                root = np.maximum(root, (margin - own) / drift)
            plain = noise[1 + margins :][: self.plain_guardrails]
            unclear = (plain < (-Z_95 if look == self.looks else np.inf)).any(axis=0)
            yield np.where(stopped | unclear, np.inf, root.clip(0) ** 2 * (self.looks / look)), stopped

    @cached_property
    def _enough(self) -> Floats:
        """For each run, the planned units from which it would ever ship, in ascending order."""
        least = np.full(_RUNS, np.inf)
        for units, _ in self._days():
            np.minimum(least, units, out=least)
        return np.sort(least)

    def power(self, units: float) -> float:
        """The chance of `ship` by the last look, with that many units by then."""
        return int(np.searchsorted(self._enough, units, "right")) / _RUNS

    def units(self, power: float) -> float:
        """Infinite where false alarms of the other metrics alone keep the power lower."""
        return float(self._enough[int(power * _RUNS)])

    def expected_units(self, units: float) -> float:
        """The average at the first `ship` or `stop`, or else at the end."""
        running, looks = np.ones(_RUNS, bool), 0.0
        for enough, stopped in self._days():
            looks += float(running.mean())
            running &= (enough > units) & ~stopped
        return units * looks / self.looks
