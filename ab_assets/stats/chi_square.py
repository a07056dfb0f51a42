"""The chi-square test of effects against each other."""

from collections.abc import Sequence

import scipy


def heterogeneity_p(effects: Sequence[tuple[float, float]]) -> float | None:
    """Cochran's Q over (difference, standard error) pairs: do they share one true effect?"""
    if len(effects) < 2:
        return None
    common = sum(diff / se**2 for diff, se in effects) / sum(1 / se**2 for _, se in effects)
    return float(scipy.special.chdtrc(len(effects) - 1, sum(((diff - common) / se) ** 2 for diff, se in effects)))
