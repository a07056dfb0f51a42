"""Fits one arm by SVI, in rounds with a falling learning rate until the guide stands still."""

import numpy as np

from ab_assets.bayes.arm import ArmFit, Draws, SviRun
from ab_assets.bayes.executables import execute
from ab_assets.bayes.geometry import find_knots
from ab_assets.bayes.shapes import CHAINS, DRAWS, KNOTS, SVI_ROUND
from ab_assets.bayes.terms import Floats, likelihood_terms
from ab_assets.stats.batches import BatchCounts

_MAX_STEPS = 100 * SVI_ROUND
_FIRST_LEARNING_RATE = 0.05
_FIRST_SD = 0.1
_TOLERANCE = 0.03  # of the guide's own sd, between the averages of two rounds


def approximate_arm(counts: BatchCounts, seed: int, max_steps: int | None) -> ArmFit:
    max_steps = max_steps or _MAX_STEPS
    terms = likelihood_terms(counts)
    origin, unit = frame = _frame(find_knots(terms))
    guide = np.array([[0.0, 0.0], np.log([_FIRST_SD, _FIRST_SD])])
    losses, converged = [], False
    for round_number, done in enumerate(range(0, max_steps, SVI_ROUND)):
        steps = min(SVI_ROUND, max_steps - done)
        learning_rate = _FIRST_LEARNING_RATE / (1 + round_number)
        trace = execute("svi", terms, frame, guide, seed + round_number, learning_rate, steps)[:steps]
        losses.append(trace[:, 0])
        previous, guide = guide, trace[steps // 3 :, 1:].mean(axis=0).reshape(2, 2)
        mean_shift, log_sd_shift = np.abs(guide - previous)
        converged = steps == SVI_ROUND and max(*(mean_shift / np.exp(guide[1])), *log_sd_shift) < _TOLERANCE
        if converged:
            break
    noise = np.random.default_rng(seed).standard_normal((1, CHAINS * DRAWS, 2))
    logit, log_concentration = np.moveaxis(origin + unit * (guide[0] + np.exp(guide[1]) * noise), -1, 0)
    draws = Draws.of(counts, logit, log_concentration)
    return ArmFit(counts, seed, draws, SviRun(np.concatenate(losses), bool(converged)))


def _frame(knots: Floats) -> Floats:
    """The rough centre and width of (logit rate, log concentration)."""
    below, middle, above = (np.array([np.interp(at, KNOTS, column) for column in knots.T]) for at in (-1, 0, 1))
    return np.array([[middle[1], middle[0]], [np.exp(middle[2]), (above[0] - below[0]) / 2]])
