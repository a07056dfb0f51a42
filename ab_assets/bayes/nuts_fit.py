"""Fits a model by NUTS, and again with more care while its diagnostics are poor."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from ab_assets.bayes.arm import ArmFit, Draws, NutsRun, PairedFit
from ab_assets.bayes.diagnostics import r_hat_and_ess
from ab_assets.bayes.executables import execute
from ab_assets.bayes.geometry import find_knots
from ab_assets.bayes.paired_geometry import paired_knots, paired_table
from ab_assets.bayes.shapes import PAIRED_SIZES
from ab_assets.bayes.terms import Floats, likelihood_terms
from ab_assets.errors import InputError
from ab_assets.stats.batches import BatchCounts, PairedCounts

_Draws = TypeVar("_Draws", bound=tuple[Floats | None, ...])


class Attempt(NamedTuple):
    """The sampler's settings for one try."""

    target_acceptance: float
    warm_up: int
    thinning: int


ATTEMPTS = (Attempt(0.8, 50, 1), Attempt(0.95, 300, 2), Attempt(0.99, 1000, 10))


def sample_arm(counts: BatchCounts, seed: int, attempts: Sequence[Attempt] = ATTEMPTS) -> ArmFit:
    """Fit the Beta-Binomial model to one arm."""
    terms = likelihood_terms(counts)
    draws, run = _sample("nuts", (terms, find_knots(terms)), lambda raw: Draws.of(counts, *raw), seed, attempts)
    return ArmFit(counts, seed, draws, run)


def sample_pair(counts: PairedCounts, seed: int) -> PairedFit:
    """Fit the paired model to a control and a treatment."""
    table = paired_table(counts, paired_size(counts))
    (*rates, effect, effect_sd), run = _sample(
        paired_program(counts), (table, paired_knots(table)), tuple, seed, ATTEMPTS
    )
    control, treatment = (
        ArmFit(BatchCounts.of(successes, trials), seed, Draws(rate, None, None), run)
        for successes, trials, rate in zip(counts.successes, counts.trials, rates, strict=True)
    )
    return PairedFit(counts, control, treatment, effect, effect_sd)


def paired_size(counts: PairedCounts) -> int:
    """The smallest compiled size that holds these batches."""
    if counts.batches > PAIRED_SIZES[-1]:
        raise InputError(f"two arms share {counts.batches:,} batches; the paired model takes {PAIRED_SIZES[-1]:,}")
    return next(size for size in PAIRED_SIZES if size >= counts.batches)


def paired_program(counts: PairedCounts) -> str:
    return f"paired-{paired_size(counts)}"


def _sample(
    program: str, data: tuple[object, ...], draws_of: Callable[[Floats], _Draws], seed: int, attempts: Sequence[Attempt]
) -> tuple[_Draws, NutsRun]:
    for number, attempt in enumerate(attempts):
        columns = np.moveaxis(execute(program, *data, seed + number, *attempt), -1, 0)
        draws, (acceptance, divergences) = draws_of(columns[:-2]), columns[-2:]
        r_hats, effective_sizes = zip(*(r_hat_and_ess(each) for each in draws if each is not None), strict=True)
        run = NutsRun(
            r_hat=max(r_hats),
            ess=min(effective_sizes),
            acceptance=float(acceptance.mean()),
            divergences=int(divergences.sum()),
            transitions=acceptance.size * attempt.thinning,
            diverging=divergences > 0,
        )
        if run.fault is None:
            break
    return draws, run
