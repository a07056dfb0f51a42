"""The verdict, read on each of 14 days, for each way to share the error budget between daily looks and the last."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property

import numpy as np
from numpy.random import Generator

from ab_assets.boundary.parcel import Cells, Tally
from ab_assets.config.calendar import days_from
from ab_assets.documents import Document
from ab_assets.metrics.experiment import Experiment
from ab_assets.scorecard.health import health_of
from ab_assets.scorecard.pairs import merged
from ab_assets.scorecard.results import results_of
from ab_assets.scorecard.verdict import levels, outcome, verdict_of
from benchmarks.calibration.simulation import END, REGION_SHARES, START, experiment_of, parcels_of, summarise, tally_of

DAYS = days_from(START, END)
ARM_UNITS = 2000
_METRICS = {"spend": {"kind": "mean", "sum": "x"}, "conversion": {"kind": "proportion"}}


@dataclass(frozen=True)
class Design:
    name: str
    gain: float = 0  # in the rate of orders
    planned_units: int = 2 * ARM_UNITS
    arms: int = 2
    guardrails: tuple[str, ...] = ()

    @cached_property
    def experiment(self) -> Experiment:
        metrics = {name: _METRICS[name] for name in ("spend", *self.guardrails)}
        variants = {f"arm {number}": 1 for number in range(self.arms)}
        return experiment_of(
            metrics, variants=variants, goals=["spend"], guardrails=self.guardrails, planned_units=self.planned_units
        )


NO_EFFECT = [
    Design("one goal"),
    Design("`planned_units` a tenth of the real size", planned_units=ARM_UNITS // 5),
    Design("three arms, a goal and a guardrail", arms=3, guardrails=("conversion",)),
]
PLANNED_GAIN = Design("a gain", gain=0.225)  # about what a single look at the end finds 80% of the time
HARM = Design("a harm", gain=-0.35)


def first_decisions(
    design: Design, shares: Sequence[float], experiments: int, random: Generator
) -> dict[float, list[tuple[str, int]]]:
    """For each share, the verdict and day number of each experiment that ever reached `ship` or `stop`."""
    decisions: dict[float, list[tuple[str, int]]] = {share: [] for share in shares}
    for _ in range(experiments):
        undecided = set(shares)
        for number, (day, health, results) in enumerate(_looks(design, random), 1):
            for share in sorted(undecided):
                passing = levels(design.experiment, day, share)
                judged = [result | {"outcome": outcome(result, passing)} for result in results]
                verdict, _ = verdict_of(design.experiment, day, health, judged)
                if verdict in ("ship", "stop"):
                    decisions[share].append((verdict, number))
                    undecided.remove(share)
            if not undecided:
                break
    return decisions


def _looks(design: Design, random: Generator) -> Iterator[tuple[date, dict[str, Document], list[Document]]]:
    experiment = design.experiment
    regions = [_region(design, round(ARM_UNITS * share), random) for share in REGION_SHARES.values()]
    for day, *tallies in zip(DAYS, *regions, strict=True):
        parcels = parcels_of(experiment, day, tallies)
        tally = merged(experiment, parcels)
        yield day, health_of(experiment, parcels, tally), results_of(experiment, parcels, tally)


def _region(design: Design, units: int, random: Generator) -> Iterator[Tally]:
    """Units enter evenly and go on ordering, each at its own rate, so earlier units' totals change at every look."""
    experiment = design.experiment
    entered = random.poisson(units / len(DAYS), (len(DAYS), design.arms)).cumsum(axis=0)
    rates = [random.gamma(0.5, 0.4, size) * (1 + (design.gain if arm else 0)) for arm, size in enumerate(entered[-1])]
    totals = [{name: np.zeros(len(rate)) for name in _METRICS} for rate in rates]
    for sizes in entered:
        for size, rate, own in zip(sizes, rates, totals, strict=True):
            orders = random.poisson(rate[:size])
            own["conversion"][:size] += orders
            own["spend"][:size] += orders * random.lognormal(3, 0.8, size)
        arms = list(zip(totals, sizes, strict=True))
        cells: dict[str, Cells] = {
            name: {None: [summarise(metric, [own[name][:size]]) for own, size in arms]}
            for name, metric in experiment.metrics.items()
        }
        yield tally_of(experiment, cells)
