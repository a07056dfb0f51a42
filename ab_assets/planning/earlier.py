"""The setting of a new experiment, taken from an earlier one's newest scorecard."""

from __future__ import annotations

import math
from dataclasses import replace
from datetime import date, timedelta

from ab_assets.config.names import unknown_name
from ab_assets.errors import InputError
from ab_assets.planning.setting import Guardrail, Setting, Spread, require
from ab_assets.scorecard.card import Card, Result
from ab_assets.scorecard.results import is_constant
from ab_assets.workspace import Workspace


def _spread_in(card: Card, result: Result) -> Spread:
    control = result.control
    if not control.value or not control.sd:
        raise InputError(
            f"In `{card.experiment}`, the control's `{result.metric}` is missing, 0 or the same for all units, "
            "so it says nothing of a lift. Plan from another experiment, or from a rate or a mean."
        )
    return Spread(control.value, control.sd, result.is_share, result.variance_removed or 0.0)


def setting_like(workspace: Workspace, name: str, metric: str | None, effect: float) -> Setting:
    """`metric` is the goal to plan for, by default the first. The effect is on its better side."""
    card = Card.from_dict(workspace.scorecard(name).to_dict())
    require(card.verdict != "unhealthy", f"`{name}` is unhealthy, so its figures cannot size another. {card.reason}")
    arms = {variant: weight for variant, weight in card.weights.items() if weight}
    results = {result.metric: result for result in card.whole if result.variant in arms}
    metric = metric or next((own for own, result in results.items() if result.role == "goal"), None)
    if metric is None:
        raise InputError(f"`{name}` has no goal. Name the `metric`.")
    require(metric in results, f"In `{name}`, {unknown_name('metric', metric, results)}")
    goal = results.pop(metric)
    guardrails = [own for own in results.values() if own.role == "guardrail" or own.clear is not None]
    margins = [
        Guardrail(own.metric, _spread_in(card, own), -own.direction * own.margin)
        for own in guardrails
        if own.margin is not None and not is_constant(own)
    ]
    setting = Setting(
        goal=_spread_in(card, goal),
        lift=goal.direction * abs(effect),
        split=list(arms.values()),
        alpha=card.alpha,
        margins=margins,
        plain_guardrails=len(guardrails) - len(margins),
        other_goals=sum(own.role == "goal" and own not in guardrails for own in results.values()),
    )
    last, windows = date.fromisoformat(card.day), [0]
    if experiment := workspace.host().experiments.get(name):  # a decided one may have left the config
        if not experiment.timed:
            return setting
        last = min(last, experiment.spec.enrol_until or last)
        used = experiment.metrics.keys() & {metric, *(own.metric for own in guardrails)}
        windows += [experiment.metrics[own].closes_after or 0 for own in used]
    days = (last - date.fromisoformat(card.start)).days + 1
    window_days = math.ceil(timedelta(microseconds=max(windows)) / timedelta(days=1))
    return replace(setting, daily_units=sum(card.units.values()) / days, window_days=window_days)
