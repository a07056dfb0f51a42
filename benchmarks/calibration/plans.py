"""Experiments of the size that `plan` gives: their power, and the units that they use."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from ab_assets.planning.plans import plan_for
from ab_assets.planning.setting import Guardrail, Setting, Spread
from benchmarks.calibration import first_release
from benchmarks.calibration.daily_looks import cards, experiment_for
from benchmarks.calibration.trials import Outcome, Totals, Trial, conversion, normal


@dataclass(frozen=True)
class Planned:
    name: str
    setting: Setting
    outcome: Outcome
    looks: int = 14
    power: float = 0.8

    @property
    def trial(self) -> Trial:
        units = plan_for(self.setting, self.power, self.looks).units
        return Trial(self.name, self.outcome, units, (self.setting.split[1] / sum(self.setting.split),), self.looks)

    @property
    def single_look(self) -> int:
        """The units that one look at the goal alone needs."""
        return plan_for(replace(self.setting, margins=(), plain_guardrails=0), self.power, 1).units


class Usage(NamedTuple):
    power: float
    most: int  # units
    average: float


_RATE, _LOAD = Setting(Spread(0.1, 0.3, is_share=True), 0.1), Spread(100, 60)
PLANS = [
    Planned("10% to 11% convert", _RATE, conversion(0.1)),
    Planned("1% to 1.2% at 90/10", Setting(Spread(0.01, 0.0995, is_share=True), 0.2, (90, 10)), conversion(0.01)),
    Planned("a mean, +2%, 7 looks", Setting(Spread(20, 50), 0.02), normal(20, 50), looks=7, power=0.9),
    Planned(
        "10% to 11%, a margin of 2%",
        replace(_RATE, margins=[Guardrail("guardrail", _LOAD, -0.02)]),
        conversion(0.1),
    ),
    Planned("10% to 11%, a guardrail without one", replace(_RATE, plain_guardrails=1), conversion(0.1)),
]


def usage(planned: Planned, runs: int, random: Generator) -> Usage:
    """Under the product's rule, where an experiment ends at its first `ship` or `stop`."""
    trial, setting = planned.trial, planned.setting
    entering, scales = trial.entering(random, runs), np.array([1, 1 + setting.lift])
    units = trial.since_start(entering)
    totals = {"goal": Totals(units, *trial.outcome(trial, random, entering, scales))}
    if setting.margins or setting.plain_guardrails:
        totals["guardrail"] = Totals(units, *normal(_LOAD.value, _LOAD.sd)(trial, random, entering, np.ones(2)))
    keys = {"guardrails": list(totals)[1:], "margins": {own.metric: -own.harm for own in setting.margins}}
    experiment = experiment_for(trial, dict.fromkeys(totals, "higher"), goals=["goal"], **keys)
    ends = [
        next(
            card
            for card in cards(trial, experiment, totals, run)
            if card.verdict in ("ship", "stop") or card.look == card.looks
        )
        for run in range(runs)
    ]
    return Usage(
        np.mean([card.verdict == "ship" for card in ends]),
        trial.units,
        np.mean([sum(card.units.values()) for card in ends]),
    )


def first_release_usage(planned: Planned, runs: int, random: Generator) -> Usage:
    """At the first size, in steps of 1% of a single look's, at which that rule has the power."""
    trial, single = planned.trial, planned.single_look
    for percent in range(100, 200):
        trial = replace(trial, units=single * percent // 100)
        outcomes = first_release.outcomes(trial, trial.totals(random, runs, planned.setting.lift), trial.units)
        last = np.where(outcomes.any(axis=1), (outcomes != 0).argmax(axis=1), trial.looks - 1)
        if (power := np.mean(outcomes[np.arange(runs), last] == 1)) >= planned.power:
            break
    return Usage(power, trial.units, trial.units * np.mean(last + 1) / trial.looks)
