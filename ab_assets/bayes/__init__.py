"""Posteriors of rates, by the Beta-Binomial and the paired model. Importing this imports neither JAX nor pandas."""

from ab_assets.bayes.arm import ArmFit, PairedFit
from ab_assets.bayes.comparison import Posterior, compare, compare_pair
from ab_assets.bayes.executables import SamplerError
from ab_assets.bayes.fits import fit_arms, fit_pairs, warm_up
from ab_assets.bayes.sampler_process import sampler
from ab_assets.bayes.storage import save_draws
from ab_assets.bayes.synthetic import generate_batches
from ab_assets.bayes.table import TableFit, fit

__all__ = [
    "ArmFit",
    "PairedFit",
    "Posterior",
    "SamplerError",
    "TableFit",
    "compare",
    "compare_pair",
    "fit",
    "fit_arms",
    "fit_pairs",
    "generate_batches",
    "sampler",
    "save_draws",
    "warm_up",
]
