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
KNOT_SHARES = np.array([NormalDist().cdf(knot) for knot in KNOTS])


def find_knots(terms: Floats) -> Floats:
    """A row (log concentration, peak of the logit rate, its log width, its lean) at each normal quantile in KNOTS."""
    grid, ridge = _survey(terms)
    log_concentrations = grid_quantiles(grid, ridge[:, 3], KNOT_SHARES)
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


def grid_quantiles(grid: Floats, log_density: Floats, shares: Floats) -> Floats:
    """Quantiles of a density whose log is known, up to a constant, at these rising points."""
    places = np.arange(len(grid))
    finer = np.linspace(0, places[-1], 8 * len(grid))
    fine, density = np.interp(finer, places, grid), np.exp(np.interp(finer, places, log_density - log_density.max()))
    cells = (density[1:] + density[:-1]) * np.diff(fine)
    return np.asarray(np.interp(shares, np.append(0, np.cumsum(cells / cells.sum())), fine))
