"""Batches drawn from the model itself."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ab_assets.errors import InputError


def generate_batches(
    conc1: Sequence[float] = (12, 18),
    conc0: Sequence[float] = (28, 22),
    *,
    batches: int = 12,
    trials: int | Sequence[int] = 200,
    seed: int = 0,
) -> dict[str, list[Any]]:
    """Columns `arm`, `successes` and `trials`. Arms 0, 1, … take batches in turn; the defaults are the reference."""
    if len(conc1) != len(conc0) or min(*conc1, *conc0) <= 0:
        raise InputError("conc1 and conc0 need one positive number for each arm")
    random = np.random.default_rng(seed)
    arm = np.arange(batches) % len(conc1)
    sizes = np.broadcast_to(trials, batches)
    successes = random.binomial(sizes, random.beta(np.take(conc1, arm), np.take(conc0, arm)))
    return {"arm": arm.tolist(), "successes": successes.tolist(), "trials": sizes.tolist()}
