"""A normal approximation of the paired model, from which its sampler takes its coordinates."""

from statistics import NormalDist

import numpy as np

from ab_assets.bayes.geometry import KNOT_SHARES, grid_quantiles
from ab_assets.bayes.shapes import EFFECT_SD_SCALE, LEVEL_SD, PairedTable
from ab_assets.bayes.terms import Floats
from ab_assets.stats.batches import PairedCounts

_NEWTON_STEPS = 100
_LOG_SDS = np.linspace(-35, 2.5, 751)
_REACH = 2.5  # the skew of a level is matched at its median, and this many sd to either side
_REACH_SHARES = np.array([NormalDist().cdf(z) for z in (-_REACH, 0, _REACH)])
_MAX_LEAN = 0.95


def paired_table(counts: PairedCounts, size: int) -> PairedTable[Floats]:
    """Pads the batches to `size` with ones that have no trials, and so say nothing."""
    padding = ((0, 0), (0, size - counts.batches))
    successes, trials = (np.pad(each / counts.design_effects, padding) for each in (counts.successes, counts.trials))
    share = np.pad(trials[1, : counts.batches] / trials[:, : counts.batches].sum(axis=0), padding[1])
    contrasts = np.stack([-share, 1 - share])
    effects, precision, pull, levels, slope, width = _peak(successes, trials, contrasts)

    grid = levels[:, None] + width[:, None] * np.sinh(np.linspace(-3.5, 3.5, 141))
    logits = grid + (contrasts * effects)[..., None]
    log_mass = (successes[..., None] * logits - trials[..., None] * np.logaddexp(0, logits)).sum(axis=0)
    log_mass -= (grid / LEVEL_SD) ** 2 / 2
    low, median, high = np.transpose(
        [grid_quantiles(*each, _REACH_SHARES) for each in zip(grid, log_mass, strict=True)]
    )
    width = (high - low) / (2 * _REACH)
    lean = np.clip((high + low - 2 * median) / (2 * width * (np.hypot(2, _REACH) - 2)), -_MAX_LEAN, _MAX_LEAN)
    weights = np.pad(counts.weights, padding[1])
    return PairedTable(
        successes, trials, contrasts, weights, precision, pull, median - slope * effects, slope, width, lean
    )


def _peak(successes: Floats, trials: Floats, contrasts: Floats) -> tuple[Floats, ...]:
    """Newton's method, with the effects' sd held at its prior's scale.

    Returns each batch's effect, with its likelihood's precision and pull, and its level, with its slope and width.
    """
    levels = np.log((successes.sum(axis=0) + 0.5) / ((trials - successes).sum(axis=0) + 0.5))
    effects = np.zeros_like(levels)
    for _ in range(_NEWTON_STEPS):
        logits = levels + contrasts * effects
        rates = np.exp(-np.logaddexp(0, -logits))
        residuals, curvature = successes - trials * rates, trials * rates * np.exp(-np.logaddexp(0, logits))
        level_score = residuals.sum(axis=0) - levels / LEVEL_SD**2
        level_precision = curvature.sum(axis=0) + LEVEL_SD**-2
        slope = -(curvature * contrasts).sum(axis=0) / level_precision
        precision = (curvature * (contrasts + slope) ** 2).sum(axis=0) + (slope / LEVEL_SD) ** 2
        pull = (residuals * contrasts).sum(axis=0) + slope * level_score + precision * effects

        prior_precision = EFFECT_SD_SCALE**-2
        effect, _, _ = _given_sd(precision, pull, np.array([EFFECT_SD_SCALE]))
        effect_step = (pull + effect * prior_precision) / (precision + prior_precision) - effects
        level_step = level_score / level_precision + slope * effect_step
        largest = np.maximum(np.abs(effect_step), np.abs(level_step))
        if largest.max() < 1e-8:
            break
        effects, levels = effects + effect_step / (1 + largest), levels + level_step / (1 + largest)
    return effects, precision, pull, levels, slope, level_precision**-0.5


def _given_sd(precision: Floats, pull: Floats, sds: Floats) -> tuple[Floats, Floats, Floats]:
    """For each sd of the batches' effects: the overall effect's mean and log width, and the log likelihood."""
    variances = sds[:, None] ** 2
    shrinkage = 1 / (1 + variances * precision)
    total_precision, total_pull = 1 + (shrinkage * precision).sum(axis=1), (shrinkage * pull).sum(axis=1)
    log_width = -np.log(total_precision) / 2
    within = (np.log(shrinkage) + variances * shrinkage * pull**2).sum(axis=1)
    return total_pull / total_precision, log_width, (within + total_pull**2 / total_precision) / 2 + log_width


def paired_knots(table: PairedTable[Floats]) -> Floats:
    """A row (log sd of the effects, the overall effect's mean, its log width, no lean) at each quantile in KNOTS."""
    sds = np.exp(_LOG_SDS)
    log_mass = _given_sd(table.precision, table.pull, sds)[2] + _LOG_SDS - (sds / EFFECT_SD_SCALE) ** 2 / 2
    log_sds = grid_quantiles(_LOG_SDS, log_mass, KNOT_SHARES)
    mean, log_width, _ = _given_sd(table.precision, table.pull, np.exp(log_sds))
    return np.column_stack([log_sds, mean, log_width, np.zeros_like(mean)])
