"""Generated experiments that run over many days, as each arm's totals at each look."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from ab_assets.stats.moments import Floats

Counts = NDArray[np.int64]


class Totals(NamedTuple):
    """Since the start. Each is indexed by run, look, stratum and arm."""

    units: Counts
    sums: Floats
    squares: Floats


@dataclass(frozen=True)
class Trial:
    data: str
    outcome: "Outcome"
    units: int  # in both arms, by the last day
    shares: tuple[float, ...] = (0.5,)  # the treatment's, in phases of equal length
    looks: int = 14
    one_day: bool = False  # all units enter on the first day

    @property
    def strata(self) -> Counts:
        """Of the units that enter on each day."""
        return np.arange(self.looks) * len(self.shares) // self.looks

    @property
    def split(self) -> str:
        return " → ".join(f"{100 - 100 * share:g}/{100 * share:g}" for share in self.shares)

    def entering(self, random: Generator, runs: int) -> Counts:
        """By run, day and arm."""
        by_day = np.arange(self.looks + 1).clip(0, 1) if self.one_day else np.arange(self.looks + 1) / self.looks
        daily = np.diff(np.rint(by_day * self.units)).astype(np.int64)
        treated = random.binomial(daily, np.array(self.shares)[self.strata], (runs, self.looks))
        return np.stack([daily - treated, treated], axis=-1)

    def since_start(self, daily: Floats) -> Floats:
        """Adds up what is given by run, day of entry and arm."""
        inside = self.strata[:, None] == np.arange(len(self.shares))
        return (daily[:, :, None, :] * inside[:, :, None]).cumsum(axis=1)

    def totals(self, random: Generator, runs: int, lift: float = 0) -> Totals:
        entering = self.entering(random, runs)
        return Totals(self.since_start(entering), *self.outcome(self, random, entering, np.array([1, 1 + lift])))


Outcome = Callable[
    [Trial, Generator, Counts, Floats], tuple[Floats, Floats]
]  # sums and squares, given each arm's scale


def conversion(rate: float) -> Outcome:
    """Units convert as they enter, or on any day where all enter on the first. In a ramp the rate falls by phase."""

    def outcome(trial: Trial, random: Generator, entering: Counts, scales: Floats) -> tuple[Floats, Floats]:
        if trial.one_day:
            converting = random.binomial(entering[:, 0], rate * scales)
            daily = random.multinomial(converting, np.full(trial.looks, 1 / trial.looks)).swapaxes(1, 2)
        else:
            daily = random.binomial(entering, rate * scales / (1 + trial.strata[:, None]))
        return trial.since_start(daily), trial.since_start(daily)

    return outcome


def revenue(trial: Trial, random: Generator, entering: Counts, scales: Floats) -> tuple[Floats, Floats]:
    """A tenth of units are customers. From entry on, each orders on a fifth of days, for log-normal amounts."""
    sums, squares = np.zeros((2, len(entering), trial.looks, len(trial.shares), 2))
    days = np.arange(trial.looks)
    for run, customers in enumerate(random.binomial(entering, 0.1)):
        for arm, scale in enumerate(scales):
            entered = np.repeat(days, customers[:, arm])
            spend = ((random.random((len(entered), trial.looks)) < 0.2) & (days >= entered[:, None])).astype(float)
            spend[spend > 0] = random.lognormal(3, 0.8, np.count_nonzero(spend))
            spend = spend.cumsum(axis=1) * random.lognormal(0, 1, (len(entered), 1)) * scale
            inside = trial.strata[entered, None] == np.arange(len(trial.shares))
            sums[run, :, :, arm], squares[run, :, :, arm] = spend.T @ inside, (spend**2).T @ inside
    return sums, squares


def normal(mean: float, sd: float) -> Outcome:
    """One value for each unit, known as it enters. The lift moves the mean and leaves the sd."""

    def outcome(trial: Trial, random: Generator, entering: Counts, scales: Floats) -> tuple[Floats, Floats]:
        means = random.normal(mean * scales, sd / np.sqrt(entering))
        squares = sd**2 * random.chisquare(entering - 1) + entering * means**2
        return trial.since_start(entering * means), trial.since_start(squares)

    return outcome


def plain_test(trial: Trial, totals: Totals, against: float = 0) -> tuple[Floats, Floats]:
    """Welch's t that the lift is above `against`, and its degrees of freedom, in NumPy alone. By run and look."""
    weights = np.array([trial.shares, 1 - np.array(trial.shares)]).T
    with np.errstate(divide="ignore", invalid="ignore"):
        units, weight = totals.units.sum(axis=2), (weights * totals.units).sum(axis=2)
        means = (weights * totals.sums).sum(axis=2) / weight
        centre = means[:, :, None]
        squares = (weights**2 * (totals.squares - 2 * centre * totals.sums + totals.units * centre**2)).sum(axis=2)
        scale = np.array([1 + against, 1])
        variances = squares.clip(0) / weight**2 * units / (units - 1) * scale**2
        t = np.diff(means * scale)[..., 0] / np.sqrt(variances.sum(axis=-1))
        return t, variances.sum(axis=-1) ** 2 / (variances**2 / (units - 1)).sum(axis=-1)
