"""Two arms' rows of a table, matched by batch for the paired model."""

from typing import NamedTuple

import numpy as np

from ab_assets.bayes.columns import ArmRows
from ab_assets.bayes.terms import Floats
from ab_assets.stats.batches import PairedCounts


class MatchedBatches(NamedTuple):
    counts: PairedCounts
    left_out: int  # batches with trials in only one of the two arms


def match_batches(control: ArmRows, treatment: ArmRows) -> MatchedBatches:
    """Add up each arm's rows by batch. Rows of one batch that differ by more than chance count for less."""
    size = max(control.batches.max(), treatment.batches.max()) + 1
    successes, trials, effects = zip(*(_by_batch(rows, size) for rows in (control, treatment)), strict=True)
    counts = PairedCounts.of(successes, trials, np.array(effects)[:, None])
    return MatchedBatches(counts, int(np.any(trials, axis=0).sum()) - counts.batches)


def _by_batch(rows: ArmRows, size: int) -> tuple[Floats, Floats, float]:
    """Successes and trials, and the design effect: the rows' squared residuals over what independent trials give."""
    y, n, squares = (
        np.bincount(rows.batches, column, size).astype(float)
        for column in (rows.successes, rows.trials, rows.trials**2)
    )
    rates = y / np.maximum(n, 1)
    observed = ((rows.successes - rows.trials * rates[rows.batches]) ** 2).sum()
    binomial = (rates * (1 - rates) * (n**2 - squares) / np.maximum(n, 1)).sum()
    return y, n, observed / binomial if binomial > 0 else 1.0
