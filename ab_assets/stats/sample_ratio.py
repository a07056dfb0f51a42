"""Tests of units against their planned split, and the search for the days on which a split changed."""

import math
from collections.abc import Iterable, Sequence

import numpy as np
import scipy

from ab_assets.stats.strata import Split

Counts = tuple[int, ...]  # units in each arm
Planned = tuple[Counts, Split]

ALARM = 0.001
_FEWEST_FOR_CHI_SQUARE = 50  # units that an arm should have
_PRIOR_UNITS = 1000  # how near the plan a wrong split is taken to be: as near as this many units would come
_CHANGE = 1e-4  # the p-value at which two runs of days are taken to have different splits


def sample_ratio_p(groups: Iterable[Planned]) -> float | None:
    """The chi-square test of disjoint groups against their splits, as one p-value. None where there are no units."""
    tests = [_test(counts, split) for counts, split in groups if any(counts)]
    if len(tests) <= 1:
        return tests[0][0] if tests else None
    if any(p == 0 for p, _ in tests):
        return 0.0
    statistic = sum(scipy.special.chdtri(freedom, p) for p, freedom in tests if freedom)
    return float(scipy.special.chdtrc(sum(freedom for _, freedom in tests), statistic)) if statistic else 1.0


def _test(counts: Counts, split: Split) -> tuple[float, int]:
    """A p-value and its degrees of freedom. Where an arm should be small, it is from exact binomial tails."""
    total = sum(counts)
    arms = [(count, float(share)) for count, share in zip(counts, split, strict=True) if share]
    freedom = len(arms) - 1
    if sum(count for count, _ in arms) < total:
        return 0.0, freedom
    if freedom == 0:
        return 1.0, 0
    if total * min(share for _, share in arms) >= _FEWEST_FOR_CHI_SQUARE:
        statistic = sum((count - total * share) ** 2 / (total * share) for count, share in arms)
        return float(scipy.special.chdtrc(freedom, statistic)), freedom
    tail = min(
        min(scipy.special.bdtr(count, total, share), scipy.special.bdtrc(count - 1, total, share))
        for count, share in arms
    )
    # Of two arms, one's upper tail is the other's lower.
    return min(float(tail) * (2 if freedom == 1 else 2 * len(arms)), 1.0), freedom


def sample_ratio_holds(groups: Iterable[Planned], tests: int = 1) -> bool:
    """`tests` is how many such tests share the chance of a false alarm."""
    p = sample_ratio_p(groups)
    return p is None or p >= ALARM / tests


def log_evidence(groups: Iterable[Planned]) -> float:
    """The log of an e-value for "each group has a split of its own". It may be read anew as groups are added."""
    evidence = 0.0
    for counts, split in groups:
        arms = [(count, float(share)) for count, share in zip(counts, split, strict=True) if share]
        evidence -= math.lgamma(_PRIOR_UNITS + sum(count for count, _ in arms)) - math.lgamma(_PRIOR_UNITS)
        for count, share in arms:
            prior = _PRIOR_UNITS * share
            evidence += math.lgamma(prior + count) - math.lgamma(prior) - count * math.log(share)
    return evidence


def steady_runs(days: Sequence[Counts]) -> list[tuple[int, Counts]]:
    """Joins neighbouring days, the most alike first, while they may share a split. Gives each run's first day."""
    runs, firsts = np.array(days, float), list(range(len(days)))
    critical = scipy.special.chdtri(runs.shape[1] - 1, _CHANGE / len(days))

    def log_likelihood(counts: np.ndarray) -> np.ndarray:
        return np.asarray(scipy.special.xlogy(counts, counts / counts.sum(axis=1, keepdims=True)).sum(axis=1))

    while len(runs) > 1:
        apart = log_likelihood(runs)
        statistics = 2 * (apart[:-1] + apart[1:] - log_likelihood(runs[:-1] + runs[1:]))
        place = int(statistics.argmin())
        if statistics[place] > critical:
            break
        runs[place] += runs[place + 1]
        runs = np.delete(runs, place + 1, axis=0)
        del firsts[place + 1]
    return [(first, tuple(map(int, counts))) for first, counts in zip(firsts, runs, strict=True)]
