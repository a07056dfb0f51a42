"""What earlier days mean for today's thresholds. All of it is read from the earlier scorecards."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from typing import NamedTuple

from ab_assets.metrics.experiment import Experiment
from ab_assets.scorecard.card import ArmFigures, Card, Difference, Verdict
from ab_assets.scorecard.schedule import SPENDING_POWERS, Directions, Look
from ab_assets.stats.sequential import sequential_bound
from ab_assets.stats.spending import Boundary, next_boundary

_CLEAR_OF_ZERO = 3  # standard errors
_NO_BOUNDARIES = Directions[Boundary | None](None, None, None)


class Precision(NamedTuple):
    """How exactly one look knows a difference."""

    look: int
    units: int
    value: float  # of both arms together
    se: float

    def correlation(self, later: Precision) -> float:
        """Of the z of two looks: the root of the ratio of their information.

        Information is (value / se)², which grows with new units and as old ones' totals grow. Near a value of 0 that
        says nothing, and the larger change of the mean's error and the total's stands in. A fall counts as a rise
        does: either shows that the data has changed.
        """
        errors = later.se / self.se
        if all(abs(own.value) > _CLEAR_OF_ZERO * own.se for own in (self, later)):
            changes = [abs(later.value / self.value) / errors]
        else:
            changes = [errors, errors * later.units / self.units]
        return min(min(change, 1 / change) for change in changes)


@dataclass(frozen=True)
class Track:
    """One metric in one treatment, over the looks so far."""

    first_look: int = 0  # the first at which it had units, and
    first_units: int = 0  # how many
    latest: Precision | None = None  # of the last look that had a test
    boundaries: Directions[Boundary | None] = _NO_BOUNDARIES

    def after(self, look: Look, metric: str, control: ArmFigures, treatment: ArmFigures, se: float | None) -> Track:
        """With one more look. A day without a test spends nothing, and leaves its alpha to the next."""
        units = control.units + treatment.units
        track = self if self.first_units else Track(look.number, units)
        if se is None or control.value is None or treatment.value is None:
            return track
        value = (control.value * control.units + treatment.value * treatment.units) / units
        latest = Precision(look.number, units, value, se)
        if look.planned is None:
            return replace(track, latest=latest)
        correlation = 0.0
        if self.latest and look.experiment.role(metric):
            correlation = self.latest.correlation(latest)
        elif self.latest:  # metrics that are only shown are taken to grow evenly, and so share one integration
            correlation = math.sqrt(self.latest.look / look.number)
        passed = look.number / look.planned
        better, worse, margin = (
            next_boundary(previous, correlation, budget * passed**power) if needed else None
            for previous, budget, power, needed in zip(
                self.boundaries,
                look.budgets(metric),
                SPENDING_POWERS,
                (True, True, metric in look.experiment.spec.margins),
                strict=True,
            )
        )
        return replace(track, latest=latest, boundaries=Directions(better, worse, margin))

    def bounds(self, look: Look, metric: str) -> Directions[float]:
        """The z that each test had to pass at the latest look."""
        if self.latest and look.planned is None:
            tuned = look.tuned_units(self.first_units)
            return Directions(
                *(sequential_bound(self.latest.units, tuned, 2 * budget) for budget in look.budgets(metric))
            )
        return Directions(*(boundary.bound if boundary else math.inf for boundary in self.boundaries))


@dataclass
class Past:
    """The days before one scorecard, in its scope."""

    tracks: dict[tuple[str, str], Track] = field(default_factory=dict)
    regions: dict[str, Past] = field(default_factory=dict)
    decided: tuple[str, Verdict] | None = None  # the latest day with `ship` or `stop`, and which

    def add(self, look: Look, card: Card) -> None:
        for result in card.whole:
            key = result.metric, result.variant
            self._extend(look, key, result)
            for effect in result.by_region:
                self.regions.setdefault(effect.region, Past())._extend(look, key, effect)
        if card.verdict in ("ship", "stop"):
            self.decided = card.day, card.verdict

    def _extend(self, look: Look, key: tuple[str, str], found: Difference) -> None:
        track = self.tracks.get(key, Track())
        self.tracks[key] = track.after(look, key[0], found.control, found.treatment, found.se)


class History:
    """Reads an experiment's scorecards once each, in order of their days."""

    def __init__(self, experiment: Experiment, card_of: Callable[[date], Card | None]) -> None:
        """`card_of` gives a day's up-to-date scorecard. A day without one was not a look."""
        self._experiment, self._card_of = experiment, card_of
        self._past, self._unread = Past(), experiment.spec.start

    def before(self, day: date) -> Past:
        """Valid until the next call, which may not be for an earlier day."""
        assert self._unread <= day
        while self._unread < day:
            if card := self._card_of(self._unread):
                self._past.add(Look(self._experiment, self._unread), card)
            self._unread += timedelta(days=1)
        return self._past
