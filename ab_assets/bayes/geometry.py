"""A coarse survey of an arm's posterior, from which the samplers take their coordinates.

Few batches make a funnel and rare events make a cliff. Straightened out, both are close to a standard normal.
"""

from statistics import NormalDist

import numpy as np

from ab_assets.bayes.executables import execute
from ab_assets.bayes.shapes import KNOTS, SURVEY_POINTS
from ab_assets.bayes.terms import Floats

_LOG_CONCENTRATION_RANGE = (-40.0, 60.0)
_NEGLIGIBLE_LOG_MASS = 20.0
_MAX_ZOOMS = 12
_MAX_LEAN = 0.75
_KNOT_SHARES = np.array([NormalDist().cdf(knot) for knot in KNOTS])


def find_knots(terms: Floats) -> Floats:
    """A row (log concentration, peak of the logit rate, its log width, its lean) at each normal quantile in KNOTS."""
    grid, ridge = _survey(terms)
    log_concentrations = _quantiles(grid, ridge[:, 3])
    first_guess = np.interp(log_concentrations[0], grid, ridge[:, 0])
    padded = np.pad(log_concentrations, (0, SURVEY_POINTS - len(KNOTS)), mode="edge")
    peak, log_width, skew, _ = execute("ridge", terms, padded, first_guess)[: len(KNOTS)].T
    # This lean gives the map the density's own third derivative at the peak.
    return np.column_stack([log_concentrations, peak, log_width, np.clip(skew * 2 / 3, -_MAX_LEAN, _MAX_LEAN)])


def _survey(terms: Floats) -> tuple[Floats, Floats]:
    """Zoom in on the log concentration until the posterior fills most of the grid."""
    (low, high), first_guess = _LOG_CONCENTRATION_RANGE, 0.0
    for _ in range(_MAX_ZOOMS):
        grid = np.linspace(low, high, SURVEY_POINTS)
        ridge = execute("ridge", terms, grid, first_guess)
        occupied = np.flatnonzero(ridge[:, 3] > ridge[:, 3].max() - _NEGLIGIBLE_LOG_MASS)
        first, last = max(occupied[0] - 1, 0), min(occupied[-1] + 1, SURVEY_POINTS - 1)
        if last - first > SURVEY_POINTS * 0.6:
            break
        low, high, first_guess = grid[first], grid[last], ridge[first, 0]
    return grid, ridge


def _quantiles(grid: Floats, log_mass: Floats) -> Floats:
    fine = np.linspace(grid[0], grid[-1], 8 * len(grid))
    mass = np.exp(np.interp(fine, grid, log_mass - log_mass.max()))
    cells = (mass[1:] + mass[:-1]) / 2
    below = np.concatenate([[0], np.cumsum(cells / cells.sum())])
    return np.asarray(np.interp(_KNOT_SHARES, below, fine))
