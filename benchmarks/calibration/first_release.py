"""The verdict rule of release 0.1, to compare with: Welch's test, for one goal and one treatment.

It gave 30% of alpha to the always-valid test on any day, and 70% to a single look on the last.
"""

import numpy as np
from scipy import stats

from ab_assets.stats.moments import Floats
from benchmarks.calibration.trials import Totals, Trial, plain_test


def outcomes(trial: Trial, totals: Totals, planned_units: int = 10_000) -> Floats:
    """By run and look: 1 for `ship`, -1 for `stop`, else 0."""
    t, freedom = plain_test(trial, totals)
    u = totals.units.sum(axis=(2, 3)) * (np.log(1 - 2 * np.log(0.05)) - 2 * np.log(0.05)) / planned_units
    significant = np.sqrt(1 + u) * np.exp(-(t**2) * u / (2 * (1 + u))) < 0.3 * 0.05
    significant[:, -1] |= 2 * stats.t.sf(np.abs(t[:, -1]), freedom[:, -1]) < 0.7 * 0.05
    return np.where(significant & np.isfinite(t), np.sign(t), 0)
