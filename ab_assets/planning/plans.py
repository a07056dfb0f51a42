"""`plan`: how many units and days an experiment needs under the verdict's own rule."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import NamedTuple

from ab_assets.config import limits
from ab_assets.config.decision import HIGHEST_ALPHA, LOWEST_ALPHA
from ab_assets.documents import Document
from ab_assets.errors import InputError
from ab_assets.planning.earlier import setting_like
from ab_assets.planning.setting import Setting, Spread, require
from ab_assets.scorecard.power import Design
from ab_assets.stats.comparison import POWER
from ab_assets.workspace import Workspace

_DAYS = 14
_POINTS = 28  # of the power curve, at most


class PowerOnDay(NamedTuple):
    """The power of an experiment that is planned to end on that day, with as many looks as the plan."""

    day: int
    units: int
    power: float


@dataclass(frozen=True)
class Plan:
    units: int  # in all arms by the last day
    expected_units: int  # on average, where the first `ship` or `stop` ends it
    days: int | None  # at the earlier experiment's pace; None without one
    looks: int  # the daily looks that it allows for
    effect: float
    power: float
    alpha: float
    margins: dict[str, float]  # of the guardrails that it must clear
    power_by_day: list[PowerOnDay]

    def to_dict(self) -> Document:
        return asdict(self) | {"power_by_day": [point._asdict() for point in self.power_by_day]}


def plan(
    effect: float,
    *,
    rate: float | None = None,
    mean: float | None = None,
    sd: float | None = None,
    like: str | None = None,
    metric: str | None = None,
    power: float = POWER,
    days: int | None = None,
    split: Sequence[float] | None = None,
    alpha: float | None = None,
    config: str | Path | None = None,
) -> Plan:
    """Sizes an experiment so that a true lift of `effect` (0.1 is 10%) gives `ship` with that `power`.

    Describe the goal in the control by a `rate`, by a `mean` and `sd`, or as the `metric` of the experiment `like`
    in the workspace at `config`. That experiment also gives the pace, the goals and guardrails, and the defaults of
    `split` (the arms' weights, control first) and `alpha`. `days` is the number of daily looks: by default 14, or
    with `like` as many as it takes.
    """
    require(0 < abs(effect) < 1000, "Give the `effect` as a lift other than 0, such as 10%.")
    require(0.5 <= power <= 0.99, "Give a `power` from 0.5 to 0.99, such as 0.8.")
    require(days is None or 1 <= days <= limits.DAYS, f"Give from 1 to {limits.DAYS} `days`.")
    given = [rate is not None, mean is not None or sd is not None, like is not None]
    require(sum(given) == 1, "Give exactly one of: a `rate`; a `mean` and `sd`; an experiment to be `like`.")
    require(like is not None or metric is None, "`metric` needs `like`. Name the earlier experiment.")
    setting = (
        Setting(_spread(rate, mean, sd), effect)
        if like is None
        else setting_like(Workspace(config), like, metric, effect)
    )
    setting = replace(setting, split=split or setting.split, alpha=setting.alpha if alpha is None else alpha)
    require(LOWEST_ALPHA <= setting.alpha <= HIGHEST_ALPHA, f"Give an `alpha` from {LOWEST_ALPHA} to {HIGHEST_ALPHA}.")
    require(
        2 <= len(setting.split) <= limits.ARMS and all(0 < weight < math.inf for weight in setting.split),
        f"Give the `split` as 2 to {limits.ARMS} positive weights, control first, such as 90/10.",
    )
    return plan_for(setting, power, days)


def plan_for(setting: Setting, power: float, days: int | None) -> Plan:
    design = setting.design(days or _DAYS)
    if days is None and setting.daily_units:
        for _ in range(2):  # more days are more looks, which take a few more units
            looks = min(math.ceil(_units(design, power) / setting.daily_units), limits.DAYS)
            design = design if looks == design.looks else setting.design(looks)
    return _plan(setting, design, power)


def _units(design: Design, power: float) -> int:
    units = design.units(power)
    most = f"{design.power(1e300):.0%}"
    require(units < math.inf, f"False alarms of the other metrics keep the power under {most}. Give a lower `power`.")
    return math.ceil(units)


def _plan(setting: Setting, design: Design, power: float) -> Plan:
    units = _units(design, power)
    pace = setting.daily_units or units / design.looks
    enrolling = math.ceil(units / pace - 1e-9)
    step = math.ceil(2 * enrolling / _POINTS)
    curve = [
        PowerOnDay(day + setting.window_days, round(day * pace), design.power(day * pace))
        for day in range((enrolling - 1) % step + 1, 2 * enrolling + 1, step)
    ]
    return Plan(
        units=units,
        expected_units=round(design.expected_units(units)),
        days=enrolling + setting.window_days if setting.daily_units else None,
        looks=design.looks,
        effect=setting.lift,
        power=power,
        alpha=setting.alpha,
        margins={own.metric: abs(own.harm) for own in setting.margins},
        power_by_day=curve,
    )


def _spread(rate: float | None, mean: float | None, sd: float | None) -> Spread:
    if rate is not None:
        require(0 < rate < 1, "Give the `rate` as a share between 0 and 1, such as 0.1 or 10%.")
        return Spread(rate, math.sqrt(rate * (1 - rate)), is_share=True)
    if mean is None or sd is None or not (1e-100 < abs(mean) < 1e100 and 1e-100 < sd < 1e100):
        raise InputError("Give both a `mean` other than 0 and a positive `sd`, over units.")
    return Spread(mean, sd)
