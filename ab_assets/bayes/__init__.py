"""Beta-Binomial posteriors. Importing this package imports neither JAX nor pandas."""

from ab_assets.bayes.arm import ArmFit
from ab_assets.bayes.comparison import compare
from ab_assets.bayes.executables import SamplerError
from ab_assets.bayes.fits import fit_arms, warm_up
from ab_assets.bayes.sampler_process import sampler
from ab_assets.bayes.storage import save_draws
from ab_assets.bayes.synthetic import generate_batches
from ab_assets.bayes.table import TableFit, fit

__all__ = [
    "ArmFit",
    "SamplerError",
    "TableFit",
    "compare",
    "fit",
    "fit_arms",
    "generate_batches",
    "sampler",
    "save_draws",
    "warm_up",
]
