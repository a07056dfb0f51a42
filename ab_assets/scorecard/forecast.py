"""For an experiment with an `effect`: how much longer it needs, and whether going on is futile. It is only advice."""

import math
from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from functools import cache
from statistics import NormalDist

from ab_assets import figures
from ab_assets.scorecard.card import Card
from ab_assets.scorecard.power import Design
from ab_assets.scorecard.results import Tested
from ab_assets.scorecard.schedule import Directions, Look
from ab_assets.stats.comparison import POWER, Z_POWER
from ab_assets.stats.sequential import sequential_bound

_FUTILE = 0.1  # the chance of a significant gain by the end


def with_forecast(card: Card, look: Look, tested: Sequence[Tested]) -> Card:
    """Sizes are for the first goal, in the treatment that needs most. Futility is of every goal in every treatment."""
    spec = look.experiment.spec
    if spec.effect is None or card.verdict == "unhealthy":
        return replace(card, effect=spec.effect)
    goals = [own for own in tested if own.result.role == "goal" and not own.result.segment]
    first = [own for own in goals if own.result.metric == spec.goals[0]]
    growth = [_growth(look, own, spec.effect) for own in first if own.result.variant in look.treatments]
    card = replace(card, effect=spec.effect, futile=False)
    if growth and max(growth) < math.inf:
        units = first[0].result.control.units + sum(own.result.treatment.units for own in first)
        card = replace(card, units_needed=math.ceil(units * max(growth)), days_left=_days(look, first[0], max(growth)))
    if card.verdict != "wait":
        return card
    live = [own for own in goals if card.arms[own.result.variant].verdict == "wait"]
    card = replace(card, futile=all(_is_futile(look, own, spec.effect) for own in live))
    return replace(card, cautions=[*card.cautions, *_advice(card, look, spec.effect)])


@cache
def _planned(budgets: Directions[float], looks: int) -> tuple[float, float]:
    """The z that a goal must be expected to reach for 80% power, and the last look's bound."""
    design = Design(looks, budgets, goal_drift=1)
    return math.sqrt(design.units(POWER)), float(design.bounds.better[-1])


def _growth(look: Look, goal: Tested, effect: float) -> float:
    """How many times today's units would find the effect 80% of the time. Infinite while that cannot be told."""
    if not goal.contrast or not goal.contrast.base:
        return math.inf
    expected = effect * abs(goal.contrast.base) / math.sqrt(goal.contrast.variance)
    budgets = look.budgets(goal.result.metric)
    if look.planned:
        return (_planned(budgets, look.planned)[0] / expected) ** 2
    units, tuned = goal.result.control.units + goal.result.treatment.units, look.tuned_units(goal.track.first_units)
    growth = 1.0
    for _ in range(40):  # the bound depends on the size. Half steps, on the log scale, settle on both
        growth = math.sqrt(growth) * (sequential_bound(units * growth, tuned, 2 * budgets.better) + Z_POWER) / expected
    return growth


def _counted_days(look: Look, goal: Tested) -> int:
    """A window delays the first day on which a metric has units."""
    return look.number - goal.track.first_look + 1


def _days(look: Look, goal: Tested, growth: float) -> int | None:
    """At the pace so far. None where no more units will be counted."""
    if growth <= 1:
        return 0
    spec, days = look.experiment.spec, _counted_days(look, goal)
    if not look.experiment.timed or (spec.enrol_until and spec.start + timedelta(days=days) > spec.enrol_until):
        return None
    return math.ceil(days * (growth - 1))


def _is_futile(look: Look, goal: Tested, effect: float) -> bool:
    result, contrast = goal.result, goal.contrast
    if not contrast or result.outcome or result.low_sequential is None or result.high_sequential is None:
        return False
    if look.planned is None:
        best = result.high_sequential if result.direction > 0 else -result.low_sequential
        return bool(contrast.base) and best < effect * abs(contrast.base)
    drift, bound = _planned(look.budgets(result.metric), look.planned)
    passed = _counted_days(look, goal) / (look.planned - goal.track.first_look + 1)
    final = result.direction * contrast.z_against(0) * math.sqrt(passed) + drift * (1 - passed)
    return NormalDist(final, math.sqrt(1 - passed)).cdf(bound) > 1 - _FUTILE


def _advice(card: Card, look: Look, effect: float) -> list[str]:
    lift = f"{100 * effect:g}%"
    if card.futile and look.planned is None:
        return [f"Going on looks futile: a gain of {lift} is ruled out for every goal."]
    if card.futile:
        return [f"Going on looks futile: no goal has a {_FUTILE:.0%} chance of being significantly better by the end."]
    left = (look.planned or math.inf) - look.number
    # The pace of the first days says little, so this waits for half time.
    if card.days_left and left < card.days_left and left <= look.number:
        needed = figures.count(card.days_left, "more day")
        return [f"At this pace, finding a gain of {lift} takes {needed}, which is past `end`."]
    return []
