"""The exact posterior on a grid, from raw batches and SciPy alone: the oracle for the samplers."""

import numpy as np
from scipy import special, stats

POINTS = 401
LARGEST_LOG_CONCENTRATION = 27  # beyond it, betaln is noise at millions of trials


class Quadrature:
    def __init__(self, successes, trials):
        y, n = np.asarray(successes), np.asarray(trials)
        self._tallies = [np.unique(k[k > 0], return_counts=True) for k in (y, n - y, n)]
        hits, misses = y.sum() + 1, (n - y).sum() + 1
        self._centre, self._width = np.log(hits / misses), np.sqrt(1 / hits + 1 / misses)

        reach = np.arcsinh(40 / self._width)
        box = np.array([[-reach, reach], [-25.0, LARGEST_LOG_CONCENTRATION]])
        for _ in range(4):
            axes, density = self._on_grid(box, 101)
            for axis, ticks in enumerate(axes):
                occupied = np.flatnonzero(density.max(axis=1 - axis) > 1e-9)
                box[axis] = ticks[max(occupied[0] - 1, 0)], ticks[min(occupied[-1] + 1, len(ticks) - 1)]
        (self._stretched, self._log_concentration), density = self._on_grid(box, POINTS)
        self.mass = density / density.sum()
        self.rate = special.expit(self._logit(self._stretched))

    def _logit(self, stretched):
        """Fine near the pooled rate and coarse far from it, to resolve both ends of a funnel."""
        return self._centre + self._width * np.sinh(stretched)

    def _on_grid(self, box, points):
        axes = [np.linspace(low, high, points) for low, high in box]
        stretched, concentration = axes[0][:, None], np.exp(axes[1])
        conc1, conc0 = (special.expit(sign * self._logit(stretched)) * concentration for sign in (1, -1))
        log_density = sum(stats.halfcauchy.logpdf(conc, scale=2) + np.log(conc) for conc in (conc1, conc0))
        log_density += np.log(np.cosh(stretched))
        # lnΓ(x + k) − lnΓ(x) = lnΓ(k) − ln B(x, k)
        for sign, x, tally in zip((1, 1, -1), (conc1, conc0, concentration), self._tallies, strict=True):
            for k, repeats in zip(*tally, strict=True):
                log_density -= sign * repeats * special.betaln(x, k)
        return axes, np.exp(log_density - log_density.max())

    def quantiles(self, parameter, shares):
        if parameter == "rate":
            below = np.cumsum(self.mass.sum(axis=1))
            return special.expit(self._logit(np.interp(shares, below, _upper_edges(self._stretched))))
        sign = {"conc1": 1, "conc0": -1}[parameter]
        edges = np.add.outer(
            special.log_expit(sign * self._logit(self._stretched)), _upper_edges(self._log_concentration)
        )
        ticks = np.linspace(edges.min(), edges.max(), 10 * POINTS)
        rows = zip(edges, np.cumsum(self.mass, axis=1), strict=True)
        return np.exp(np.interp(shares, sum(np.interp(ticks, row, below, left=0) for row, below in rows), ticks))

    def mean_rate(self):
        return self.mass.sum(axis=1) @ self.rate


def _upper_edges(ticks):
    return ticks + (ticks[1] - ticks[0]) / 2
