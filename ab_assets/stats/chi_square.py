"""Two chi-square tests: units against planned weights, and effects against each other."""

from collections.abc import Sequence

import scipy

_SAMPLE_RATIO_ALARM = 0.001


def sample_ratio_p(units: Sequence[int], weights: Sequence[float]) -> float | None:
    total = sum(units)
    if total == 0:
        return None
    arms = list(zip(units, weights, strict=True))
    if any(count and not weight for count, weight in arms):
        return 0.0
    planned = [(count, total * weight / sum(weights)) for count, weight in arms if weight]
    statistic = sum((count - expected) ** 2 / expected for count, expected in planned)
    return float(scipy.special.chdtrc(len(planned) - 1, statistic)) if len(planned) > 1 else 1.0


def sample_ratio_holds(units: Sequence[int], weights: Sequence[float], *, tests: int = 1) -> bool:
    p = sample_ratio_p(units, weights)
    return p is None or p >= _SAMPLE_RATIO_ALARM / tests


def heterogeneity_p(effects: Sequence[tuple[float, float]]) -> float | None:
    """Cochran's Q over (difference, standard error) pairs: do they share one true effect?"""
    if len(effects) < 2:
        return None
    common = sum(diff / se**2 for diff, se in effects) / sum(1 / se**2 for _, se in effects)
    return float(scipy.special.chdtrc(len(effects) - 1, sum(((diff - common) / se) ** 2 for diff, se in effects)))
