"""One arm's posterior in a few figures."""

from __future__ import annotations

import math
from dataclasses import asdict, dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from ab_assets.bayes.arm import ArmFit, NutsRun, SviRun
from ab_assets.bayes.spread import Spread, check_spread
from ab_assets.bayes.terms import Floats

_DENSITY_POINTS = 48
_DENSITY_TAIL = 0.002
_LOSS_CURVE_POINTS = 60


@dataclass(frozen=True)
class Record:
    def to_dict(self) -> dict[str, Any]:
        """As JSON. Only an arm that was fitted by SVI has the key `loss`."""
        return asdict(self, dict_factory=lambda items: dict(item for item in items if item != ("loss", None)))


@dataclass(frozen=True)
class Interval:
    """A parameter's mean, median and central 95%."""

    mean: float
    median: float
    low: float
    high: float

    @classmethod
    def of(cls, draws: Floats) -> Interval:
        return cls(float(draws.mean()), *quantiles(draws, 0.5, 0.025, 0.975))


@dataclass(frozen=True)
class Density:
    """Points of a smoothed histogram, for plots."""

    x: list[float]
    y: list[float]


@dataclass(frozen=True)
class Loss:
    """SVI's negative ELBO. The curve holds its averages over stretches of steps."""

    first: float
    last: float
    steps: int
    curve: list[float]


@dataclass(frozen=True)
class ArmPosterior(Record):
    """docs/posteriors.md explains each field."""

    rate: Interval
    conc1: Interval | None
    conc0: Interval | None
    r_hat: float | None
    ess: float | None
    divergences: int | None
    acceptance: float | None
    loss: Loss | None
    batches: int
    pooled_rate: float | None
    spread: Spread | None
    density: Density


@lru_cache(maxsize=16)  # a control is described beside each of its treatments
def describe(fit: ArmFit) -> ArmPosterior:
    """Summarise an arm's draws and diagnostics."""
    rate, conc1, conc0 = fit.draws
    nuts = fit.run if isinstance(fit.run, NutsRun) else None
    return ArmPosterior(
        rate=Interval.of(rate),
        conc1=None if conc1 is None else Interval.of(conc1),
        conc0=None if conc0 is None else Interval.of(conc0),
        r_hat=nuts.r_hat if nuts and math.isfinite(nuts.r_hat) else None,
        ess=nuts.ess if nuts else None,
        divergences=nuts.divergences if nuts else None,
        acceptance=nuts.acceptance if nuts else None,
        loss=_loss(fit.run.losses) if isinstance(fit.run, SviRun) else None,
        batches=fit.batches,
        pooled_rate=fit.pooled_rate,
        spread=check_spread(fit),
        density=_density(rate),
    )


def quantiles(draws: Floats, *shares: float) -> list[float]:
    """NumPy's default quantiles, at a fraction of the cost of `numpy.quantile`."""
    ordered = np.sort(draws, axis=None)
    return list(np.interp(np.multiply(shares, draws.size - 1), np.arange(draws.size), ordered).tolist())


def _loss(losses: Floats) -> Loss:
    stretches = np.array_split(losses, min(len(losses), _LOSS_CURVE_POINTS))
    return Loss(float(losses[0]), float(losses[-1]), len(losses), [float(stretch.mean()) for stretch in stretches])


def _density(rate: Floats) -> Density:
    first, last = quantiles(rate, _DENSITY_TAIL, 1 - _DENSITY_TAIL)
    margin = max((last - first) / 10, last * 1e-12)
    low, high = max(first - margin, 0.0), min(last + margin, 1.0)
    width = (high - low) / _DENSITY_POINTS
    bins = ((rate[(low <= rate) & (rate < high)] - low) / width).astype(int)
    heights = np.bincount(bins, minlength=_DENSITY_POINTS)[:_DENSITY_POINTS] / (rate.size * width)
    kernel = np.array([1, 6, 15, 20, 15, 6, 1]) / 64
    smooth = np.convolve(np.pad(heights, len(kernel) // 2, mode="symmetric"), kernel, mode="valid")
    # A narrow posterior needs more digits to keep its points apart.
    decimals = 2 - math.floor(math.log10(width))
    x = np.round(low + width * (np.arange(_DENSITY_POINTS) + 0.5), decimals)
    return Density(x.tolist(), [float(f"{height:.4g}") for height in smooth.tolist()])
