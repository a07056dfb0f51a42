"""One arm's part of the posterior JSON."""

import math
from copy import deepcopy
from functools import lru_cache
from typing import Any

import numpy as np

from ab_assets.bayes.arm import ArmFit, NutsRun, SviRun
from ab_assets.bayes.spread import check_spread
from ab_assets.bayes.terms import Floats

_DENSITY_POINTS = 48
_DENSITY_TAIL = 0.002
_LOSS_CURVE_POINTS = 60


def describe(fit: ArmFit) -> dict[str, Any]:
    return deepcopy(_describe(fit))


@lru_cache(maxsize=16)  # a control is described beside each of its treatments
def _describe(fit: ArmFit) -> dict[str, Any]:
    return {
        **{name: None if draws is None else _interval(draws) for name, draws in fit.draws._asdict().items()},
        **_describe_run(fit.run),
        "batches": fit.batches,
        "pooled_rate": fit.pooled_rate,
        "spread": check_spread(fit),
        "density": _density(fit.draws.rate),
    }


def quantiles(draws: Floats, *shares: float) -> list[float]:
    """NumPy's default quantiles, at a fraction of the cost of `numpy.quantile`."""
    ordered = np.sort(draws, axis=None)
    return list(np.interp(np.multiply(shares, draws.size - 1), np.arange(draws.size), ordered).tolist())


def _interval(draws: Floats) -> dict[str, float]:
    low, median, high = quantiles(draws, 0.025, 0.5, 0.975)
    return {"mean": float(draws.mean()), "median": median, "low": low, "high": high}


def _describe_run(run: NutsRun | SviRun) -> dict[str, Any]:
    if isinstance(run, NutsRun):
        r_hat = run.r_hat if math.isfinite(run.r_hat) else None
        return {"r_hat": r_hat, "ess": run.ess, "divergences": run.divergences, "acceptance": run.acceptance}
    stretches = np.array_split(run.losses, min(len(run.losses), _LOSS_CURVE_POINTS))
    loss = {
        "first": float(run.losses[0]),
        "last": float(run.losses[-1]),
        "steps": len(run.losses),
        "curve": [float(stretch.mean()) for stretch in stretches],
    }
    return {"r_hat": None, "ess": None, "divergences": None, "acceptance": None, "loss": loss}


def _density(rate: Floats) -> dict[str, list[float]]:
    """A smoothed histogram, for plots."""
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
    return {"x": x.tolist(), "y": [float(f"{height:.4g}") for height in smooth.tolist()]}
