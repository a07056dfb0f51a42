"""Alpha spending: the bound that z must pass at each look, so that the looks so far spend just their share of alpha.

Under no effect the z of successive looks form a Gaussian Markov chain. Its density, over the paths that have passed
no bound yet, is carried from look to look by recursive integration (Armitage, McPherson and Rowe).
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np
import scipy

from ab_assets.stats.moments import Floats

# Looks that are more alike than this are taken as this alike, which errs on the safe side and bounds the grid's size.
HIGHEST_CORRELATION = 1 / math.sqrt(1.005)
_LOWEST_Z = -4.5  # a path that falls below it has no real chance of reaching a bound
_NODES_PER_SD = 1.5
_ROOT_2_PI = math.sqrt(2 * math.pi)


@dataclass(frozen=True, eq=False)
class Boundary:
    """A one-sided test at its latest look."""

    bound: float
    spent: float  # the chance, under no effect, of having passed a bound by now
    correlation: float  # of this look's z with the one before
    nodes: Floats  # values of the z before, and
    chances: Floats  # the chance of each, with no bound passed

    def density(self, z: Floats) -> Floats:
        """Of this look's z, over the paths that passed no earlier bound."""
        sd = _step_sd(self.correlation)
        gaps = (z[:, None] - self.correlation * self.nodes) / sd
        return np.asarray(np.exp(-0.5 * gaps * gaps) @ self.chances / (sd * _ROOT_2_PI))


@lru_cache(maxsize=4096)
def next_boundary(previous: Boundary | None, correlation: float, spent: float) -> Boundary:
    """The test one look after `previous`, or at its first look. `spent` is the alpha of all looks up to this one."""
    if previous is None:
        return Boundary(-float(scipy.special.ndtri(spent)), spent, 0.0, np.zeros(1), np.ones(1))
    correlation = min(correlation, HIGHEST_CORRELATION)
    sd = _step_sd(correlation)
    nodes, weights = _grid(previous.bound, min(sd, _step_sd(previous.correlation)))
    chances = weights * previous.density(nodes)
    bound = _solve(correlation * nodes, chances, sd, spent - previous.spent, previous.bound)
    return Boundary(bound, spent, correlation, nodes, chances)


def _step_sd(correlation: float) -> float:
    return math.sqrt(1 - correlation**2)


@cache
def _legendre(count: int) -> tuple[Floats, Floats]:
    return np.polynomial.legendre.leggauss(count)


def _grid(top: float, sd: float) -> tuple[Floats, Floats]:
    """Nodes and weights up to `top`, close enough to integrate a normal curve of that sd."""
    width = top - _LOWEST_Z
    nodes, weights = _legendre(16 * math.ceil((_NODES_PER_SD * width / sd + 8) / 16))
    return _LOWEST_Z + (nodes + 1) * (width / 2), weights * (width / 2)


def _solve(means: Floats, chances: Floats, sd: float, tail: float, guess: float) -> float:
    """The point beyond which a mixture of normals has that tail. Its log is concave, so Newton's method converges."""
    highest = -float(scipy.special.ndtri(tail))
    bound = min(guess, highest)
    for _ in range(50):
        gaps = (means - bound) / sd
        found = float(chances @ scipy.special.ndtr(gaps))
        slope = float(chances @ np.exp(-0.5 * gaps * gaps)) / (sd * _ROOT_2_PI)
        step = min(math.log(found / tail) * found / slope, highest - bound)
        bound += step
        if abs(step) < 1e-7:
            break
    return bound


def even_bounds(alpha: float, power: float, looks: int) -> Floats:
    """The bounds where information grows evenly, and alpha is spent as the share of looks to that power."""
    boundary, bounds = None, []
    for look in range(1, looks + 1):
        boundary = next_boundary(boundary, math.sqrt((look - 1) / look), alpha * (look / looks) ** power)
        bounds.append(boundary.bound)
    return np.array(bounds)
