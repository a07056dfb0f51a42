"""Fitted posteriors: of one arm alone, and of a control paired with a treatment."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ab_assets.bayes.terms import Floats, total
from ab_assets.stats.batches import BatchCounts, PairedCounts

MAX_R_HAT = 1.01
MIN_ESS = 1000
MAX_DIVERGENT_SHARE = 0.001


@dataclass(frozen=True, eq=False)
class NutsRun:
    """How the chains went. `r_hat` and `ess` are the worst over the arm's parameters."""

    r_hat: float
    ess: float
    acceptance: float
    divergences: int
    transitions: int
    diverging: NDArray[np.bool_]

    @property
    def fault(self) -> str | None:
        if not self.r_hat < MAX_R_HAT:
            return f"the chains disagree (R-hat {self.r_hat:.3f})"
        if not self.ess > MIN_ESS:
            return f"there are only {self.ess:.0f} effective draws"
        if self.divergences > MAX_DIVERGENT_SHARE * self.transitions:
            return f"{self.divergences} of {self.transitions} transitions diverged"
        return None


@dataclass(frozen=True, eq=False)
class SviRun:
    """How the optimiser went. `losses` holds the negative ELBO at each step, up to a constant."""

    losses: Floats
    converged: bool

    @property
    def fault(self) -> str | None:
        return None if self.converged else f"SVI had not converged after {len(self.losses)} steps"


class Draws(NamedTuple):
    """Each is shaped (chain, draw). Batches of one trial say nothing of conc1 and conc0, which are then None."""

    rate: Floats
    conc1: Floats | None
    conc0: Floats | None

    @classmethod
    def of(cls, counts: BatchCounts, logit: Floats, log_concentration: Floats) -> Draws:
        odds = np.exp(logit)
        rate = odds / (1 + odds)
        if not np.any(counts.trials.values > 1):
            return cls(rate, None, None)
        conc0 = np.exp(log_concentration) / (1 + odds)
        return cls(rate, conc0 * odds, conc0)


@dataclass(frozen=True, eq=False)
class ArmFit:
    """One arm's draws, with the counts that they were fitted to and how the fitting went."""

    counts: BatchCounts
    seed: int
    draws: Draws
    run: NutsRun | SviRun

    @property
    def method(self) -> str:
        return "nuts" if isinstance(self.run, NutsRun) else "svi"

    @cached_property
    def batches(self) -> int:
        return int(self.counts.trials.counts.sum())

    @cached_property
    def pooled_rate(self) -> float | None:
        """Total successes over total trials."""
        return total(self.counts.successes) / total(self.counts.trials) if self.batches else None

    @property
    def fault(self) -> str | None:
        """Why this fit should not be trusted, if it should not."""
        return self.run.fault if self.batches else "there are no trials, so the posterior is the prior"

    @property
    def sound(self) -> bool:
        return self.fault is None


@dataclass(frozen=True, eq=False)
class PairedFit:
    """Both arms come from one run, so their draws belong together in order. Effects are in log odds."""

    counts: PairedCounts
    control: ArmFit
    treatment: ArmFit
    effect: Floats
    effect_sd: Floats
