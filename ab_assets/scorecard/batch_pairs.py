"""A metric's merged batches, matched between the control and a treatment within each stratum."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ab_assets.metrics.summary import Summary
from ab_assets.stats.batches import PairedCounts

# A fit's cost grows with its batches. Units were randomised, so joining batches of one stratum biases nothing.
MAX_BATCHES = 64


def paired_counts(strata: Sequence[tuple[Summary, Summary]], *, ratio: bool) -> PairedCounts:
    """From each stratum's control and treatment. Without named batches, a stratum is one batch."""
    tables = [_matched([_totals(arm, ratio) for arm in arms]) for arms in strata]
    batches = sum(table.shape[1] for table in tables)
    parts, effects = [], []
    for arms, table in zip(strata, tables, strict=True):
        if batches > MAX_BATCHES and table.shape[1]:
            kept = 1 + table.shape[1] * max(MAX_BATCHES - len(strata), 0) // batches
            table = np.add.reduceat(table, np.arange(kept) * table.shape[1] // kept, axis=1)
        parts.append(table)
        effects.append(np.repeat(_design_effects(arms) if ratio else np.ones((2, 1)), table.shape[1], axis=1))
    joined = np.concatenate(parts, axis=1)
    return PairedCounts.of(joined[..., 0], joined[..., 1], np.concatenate(effects, axis=1))


def _totals(arm: Summary, ratio: bool) -> dict[str, tuple[int, ...]]:
    """Successes and trials by batch."""
    if arm.named_batches is not None:
        return {name: totals[1:3] for name, totals in arm.named_batches.items()}
    units, means = arm.moments.count, arm.moments.means
    return {"": (round(units * means[0]), round(units * means[1]) if ratio else units)}


def _matched(arms: list[dict[str, tuple[int, ...]]]) -> NDArray[np.int64]:
    """By arm, batch and (successes, trials). A batch that an arm lacks joins the one before it, or else the first.

    That also undoes a region that pooled small batches in one arm only, as format 1 allowed.
    """
    names = sorted({name for arm in arms for name in arm})
    table = np.array([[arm.get(name, (0, 0)) for name in names] for arm in arms], np.int64).reshape(2, -1, 2)
    shared = np.flatnonzero((table[..., 1] > 0).all(axis=0))
    return np.add.reduceat(table, [0, *shared[1:]], axis=1) if names else table


def _design_effects(arms: Sequence[Summary]) -> NDArray[np.float64]:
    """How much more each arm's ratio varies than if a unit's trials were independent.

    A small arm's own figure is lowest just when it is unlucky, so it is at least that of both arms together.
    """
    variances = np.zeros((2, 2))  # by arm: observed, and binomial
    for row, arm in zip(variances, arms, strict=True):
        successes, trials = arm.moments.means[:2]
        if arm.moments.count and trials:
            rate = successes / trials
            gradient = np.array([1, -rate])
            row[:] = gradient @ arm.moments.comoments[:2, :2] @ gradient, arm.moments.count * successes * (1 - rate)
    observed, binomial = np.vstack([variances, variances.sum(axis=0)]).T
    effects = np.divide(observed, binomial, out=np.ones(3), where=binomial > 0)
    return np.asarray(np.maximum(effects[:2], effects[2])[:, None])
