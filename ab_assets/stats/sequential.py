"""The always-valid test: a normal mixture whose p-value holds however often it is looked at."""

import math

from ab_assets.stats.comparison import LEVEL

_TUNING = -2 * math.log(LEVEL) + math.log(1 - 2 * math.log(LEVEL))


def sequential_p(z: float, units: float, planned_units: float) -> float:
    u = units * _TUNING / planned_units
    return min(1.0, math.sqrt(1 + u) * math.exp(-z * z * u / (2 * (1 + u))))


def sequential_bound(units: float, planned_units: float, level: float = LEVEL) -> float:
    """The size of z at which the always-valid p-value falls to `level`."""
    u = units * _TUNING / planned_units
    return math.sqrt((1 + u) / u * (math.log1p(u) - 2 * math.log(level)))
