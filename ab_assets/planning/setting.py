"""What is known of an experiment to come, and the evidence that each of its units would bring."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ab_assets.config.decision import DEFAULT_ALPHA
from ab_assets.errors import InputError
from ab_assets.scorecard.power import Design
from ab_assets.scorecard.schedule import budgets
from ab_assets.stats.comparison import compare
from ab_assets.stats.estimates import Estimate, Sampling

_MANY = 10**12  # units: so many that no small-sample correction is left


class Spread(NamedTuple):
    """A metric in the control."""

    value: float
    sd: float  # over units
    is_share: bool = False
    variance_removed: float = 0.0

    def arm(self, units: int, lift: float) -> Estimate:
        value = self.value + lift * abs(self.value)
        if self.is_share and not 0 < value < 1:
            raise InputError(f"A rate of {self.value:.4g} cannot change by {lift:+.0%}. Give a smaller effect.")
        plain = (value * (1 - value) if self.is_share else self.sd**2) / units
        adjusted = plain * (1 - self.variance_removed)
        return Estimate(units, value, math.sqrt(plain), Sampling(value, value, adjusted, plain, adjusted))


class Guardrail(NamedTuple):
    metric: str
    spread: Spread
    harm: float  # the lift at its margin


@dataclass(frozen=True)
class Setting:
    """All that is known of the experiment to come."""

    goal: Spread
    lift: float
    split: Sequence[float] = (1, 1)
    alpha: float = DEFAULT_ALPHA
    margins: Sequence[Guardrail] = ()
    plain_guardrails: int = 0
    other_goals: int = 0
    daily_units: float | None = None
    window_days: int = 0

    def design(self, looks: int) -> Design:
        goals = 1 + self.other_goals
        shared = budgets(self.alpha, len(self.split) - 1, goals, goals + len(self.margins) + self.plain_guardrails)
        margins = tuple(self._drift(own.spread, 0, own.harm) for own in self.margins)
        goal = self._drift(self.goal, self.lift, 0)
        return Design(looks, shared, goal, margins, self.plain_guardrails, self.other_goals)

    def _drift(self, spread: Spread, lift: float, against: float) -> float:
        """By the scorecard's own test, in the smallest treatment."""
        control, treatment = (math.ceil(_MANY * own / sum(self.split)) for own in (self.split[0], min(self.split[1:])))
        contrast = compare(spread.arm(control, 0), spread.arm(treatment, lift)).contrast
        if not contrast or not contrast.base or not (z := contrast.z_against(against)):
            raise InputError("That change is too small beside the sd for any number of units. Give a larger one.")
        return abs(z) / math.sqrt(_MANY)


def require(holds: bool, mend: str) -> None:
    if not holds:
        raise InputError(mend)
