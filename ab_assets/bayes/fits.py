"""Fits many arms, or pairs of arms, at once. Each result depends on its own counts and the options alone."""

import hashlib
import os
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from ab_assets.bayes.arm import ArmFit, PairedFit
from ab_assets.bayes.executables import load
from ab_assets.bayes.nuts_fit import paired_program, sample_arm, sample_pair
from ab_assets.bayes.svi_fit import approximate_arm
from ab_assets.bayes.terms import check_trials
from ab_assets.errors import InputError
from ab_assets.stats.batches import BatchCounts, PairedCounts

_MAX_THREADS = 8  # about a tenth of a fit holds the interpreter lock
_Counts = TypeVar("_Counts")
_Fit = TypeVar("_Fit")


def warm_up(method: str = "nuts") -> None:
    """Import JAX and load the compiled sampler. A background thread may do this while other work runs."""
    if method not in ("nuts", "svi"):
        raise InputError(f"the method must be nuts or svi, not {method!r}")
    load("ridge", method)


def fit_arms(
    arms: Sequence[BatchCounts], *, method: str = "nuts", seed: int = 0, max_steps: int | None = None
) -> list[ArmFit]:
    """Fit the Beta-Binomial model to each arm. `max_steps` stops SVI early."""
    if max_steps is not None and max_steps < 1:
        raise InputError(f"SVI needs at least one step, not {max_steps}")
    if not arms:
        return []
    warm_up(method)
    fit_arm = sample_arm if method == "nuts" else partial(approximate_arm, max_steps=max_steps)
    tables = [(counts.successes, counts.failures, counts.trials) for counts in arms]
    seeds = [_seed_of((np.append(each.values, each.counts) for each in table), seed) for table in tables]
    return _fit_distinct(fit_arm, arms, seeds)


def fit_pairs(pairs: Sequence[PairedCounts], *, seed: int = 0) -> list[PairedFit]:
    """Fit the paired model to each control and treatment, by NUTS."""
    for counts in pairs:
        for trials in counts.trials.tolist():
            check_trials(sum(trials))
    load(*sorted({paired_program(counts) for counts in pairs}))
    seeds = [_seed_of((counts.successes, counts.trials, counts.design_effects), seed) for counts in pairs]
    return _fit_distinct(sample_pair, pairs, seeds)


def _fit_distinct(fit: Callable[[_Counts, int], _Fit], counts: Sequence[_Counts], seeds: list[int]) -> list[_Fit]:
    distinct = dict(zip(seeds, counts, strict=True))
    with ThreadPoolExecutor(min(os.cpu_count() or 1, _MAX_THREADS)) as threads:
        fits = dict(zip(distinct, threads.map(fit, distinct.values(), distinct), strict=True))
    return [fits[seed] for seed in seeds]


def _seed_of(arrays: Iterable[NDArray[np.number]], seed: int) -> int:
    """Different counts get unrelated random streams."""
    digest = hashlib.sha256(str(seed).encode())
    for array in arrays:
        digest.update(array.size.to_bytes(8) + array.tobytes())
    return int.from_bytes(digest.digest()[:8]) >> 2
