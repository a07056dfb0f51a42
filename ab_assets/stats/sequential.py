"""The always-valid test: a normal mixture whose p-value holds however often it is looked at."""

import math

_LEVEL = 0.05
_TUNING = -2 * math.log(_LEVEL) + math.log(1 - 2 * math.log(_LEVEL))


def sequential_p(z: float, units: int, planned_units: int) -> float:
    u = units * _TUNING / planned_units
    return min(1.0, math.sqrt(1 + u) * math.exp(-z * z * u / (2 * (1 + u))))


def sequential_reach(units: int, planned_units: int) -> float:
    """How many standard errors the always-valid 95% interval reaches on each side."""
    u = units * _TUNING / planned_units
    return math.sqrt((1 + u) / u * (math.log1p(u) - 2 * math.log(_LEVEL)))
