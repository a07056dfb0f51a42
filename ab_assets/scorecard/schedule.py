"""An experiment's looks, and how its alpha is shared among metrics, arms and days."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import date
from typing import Generic, NamedTuple, TypeVar

from ab_assets.metrics.experiment import Experiment
from ab_assets.scorecard.card import Rule

_WEEK = 7
_TUNED_DAYS = 14
Value = TypeVar("Value")


class Directions(NamedTuple, Generic[Value]):
    """One value for each one-sided test of a result."""

    better: Value
    worse: Value
    margin: Value  # that the harm is less than a guardrail's margin


# The share of its alpha that a test has spent is the share of days passed, to this power. A gain can wait for strong
# evidence, which keeps nearly all its power for the last day. Harm should not wait.
SPENDING_POWERS = Directions(better=3, worse=1, margin=3)


def budgets(alpha: float, treatments: int, gains: int, harms: int) -> Directions[float]:
    """One-sided alpha over all looks, where that many metrics can show a gain, and that many a harm.

    Every margin must be ruled out for `ship`, so margins cannot add to its errors and need not share.
    """
    return Directions(alpha / 2 / (gains * treatments), alpha / 2 / (harms * treatments), alpha / 2)


@dataclass(frozen=True)
class Look:
    """One day of an experiment."""

    experiment: Experiment
    day: date

    @property
    def number(self) -> int:
        return (self.day - self.experiment.spec.start).days + 1

    @property
    def planned(self) -> int | None:
        last = self.experiment.last_day
        return None if last is None else (last - self.experiment.spec.start).days + 1

    @property
    def rule(self) -> Rule:
        return "always_valid" if self.planned is None else "single" if self.planned == 1 else "spending"

    @property
    def is_last(self) -> bool:
        return self.number == self.planned

    @property
    def clearing(self) -> int:
        """The number of the first look at which a guardrail without a margin can be clear."""
        return self.planned or _WEEK

    @property
    def treatments(self) -> list[str]:
        """An arm of weight 0 is switched off: it takes no alpha, and cannot hold back a `stop`."""
        return [variant for variant in self.experiment.variants[1:] if variant in self.experiment.planned_variants]

    def budgets(self, metric: str) -> Directions[float]:
        """A metric that cannot cause a verdict shares alpha with all that might, so that it never looks surer."""
        spec, role = self.experiment.spec, self.experiment.role(metric)
        harms = len({*spec.goals, *spec.guardrails} if role else self.experiment.metrics)
        gains = len(set(spec.goals)) if role == "goal" else harms
        return budgets(spec.alpha, max(len(self.treatments), 1), gains, harms)

    def tuned_units(self, first_units: int) -> int:
        """The size at which the always-valid test is sharpest, given the units of the first day that had any."""
        return self.experiment.spec.planned_units or first_units * min(self.planned or _TUNED_DAYS, _TUNED_DAYS)
