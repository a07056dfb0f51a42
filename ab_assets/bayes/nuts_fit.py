"""Fits one arm by NUTS, and again with more care while its diagnostics are poor."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ab_assets.bayes.arm import ArmFit, Draws, NutsRun
from ab_assets.bayes.diagnostics import r_hat_and_ess
from ab_assets.bayes.executables import execute
from ab_assets.bayes.geometry import find_knots
from ab_assets.bayes.terms import likelihood_terms
from ab_assets.stats.batches import BatchCounts


class Care(NamedTuple):
    target_acceptance: float
    warm_up: int
    thinning: int


ATTEMPTS = (Care(0.8, 50, 1), Care(0.95, 300, 2), Care(0.99, 1000, 10))


def sample_arm(counts: BatchCounts, seed: int, attempts: Sequence[Care] = ATTEMPTS) -> ArmFit:
    terms = likelihood_terms(counts)
    knots = find_knots(terms)
    for attempt, care in enumerate(attempts):
        trace = execute("nuts", terms, knots, seed + attempt, *care)
        logit, log_concentration, acceptance, divergences = np.moveaxis(trace, -1, 0)
        draws = Draws.of(counts, logit, log_concentration)
        r_hats, effective_sizes = zip(*(r_hat_and_ess(each) for each in draws if each is not None), strict=True)
        run = NutsRun(
            r_hat=max(r_hats),
            ess=min(effective_sizes),
            acceptance=float(acceptance.mean()),
            divergences=int(divergences.sum()),
            transitions=logit.size * care.thinning,
            diverging=divergences > 0,
        )
        if run.fault is None:
            break
    return ArmFit(counts, seed, draws, run)
