"""Fits many arms at once, each as if it were alone."""

import hashlib
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

from ab_assets.bayes.arm import ArmFit
from ab_assets.bayes.executables import load
from ab_assets.bayes.nuts_fit import sample_arm
from ab_assets.bayes.svi_fit import approximate_arm
from ab_assets.errors import InputError
from ab_assets.stats.batches import BatchCounts

_MAX_THREADS = 8  # about a tenth of a fit holds the interpreter lock


def warm_up(method: str = "nuts") -> None:
    """Import JAX and load the compiled sampler. A background thread may do this while other work runs."""
    if method not in ("nuts", "svi"):
        raise InputError(f"the method must be nuts or svi, not {method!r}")
    load("ridge", method)


def fit_arms(
    arms: Sequence[BatchCounts], *, method: str = "nuts", seed: int = 0, max_steps: int | None = None
) -> list[ArmFit]:
    """Each result depends on that arm's counts and these options alone. `max_steps` stops SVI early."""
    if max_steps is not None and max_steps < 1:
        raise InputError(f"SVI needs at least one step, not {max_steps}")
    if not arms:
        return []
    warm_up(method)
    fit_arm = sample_arm if method == "nuts" else partial(approximate_arm, max_steps=max_steps)
    seeds = [_seed_of(counts, seed) for counts in arms]
    distinct = dict(zip(seeds, arms, strict=True))
    with ThreadPoolExecutor(min(os.cpu_count() or 1, _MAX_THREADS)) as threads:
        fits = dict(zip(distinct, threads.map(fit_arm, distinct.values(), distinct), strict=True))
    return [fits[each] for each in seeds]


def _seed_of(counts: BatchCounts, seed: int) -> int:
    """Arms with different counts get unrelated random streams."""
    digest = hashlib.sha256(str(seed).encode())
    for frequencies in (counts.successes, counts.failures, counts.trials):
        digest.update(np.concatenate([[len(frequencies.values)], frequencies.values, frequencies.counts]).tobytes())
    return int.from_bytes(digest.digest()[:8]) >> 2
