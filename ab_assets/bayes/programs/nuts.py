"""NUTS for one arm's Beta-Binomial model."""

from jax import Array

from ab_assets.bayes.programs.beta_binomial import log_posterior
from ab_assets.bayes.programs.chains import run_chains
from ab_assets.bayes.programs.warp import unwarp


def run(terms: Array, knots: Array, *settings: Array) -> Array:
    """Draws of (logit rate, log concentration). `settings` and the result are those of `run_chains`."""

    def log_density(point: Array) -> Array:
        position, log_jacobian = unwarp(knots, point)
        return log_posterior(terms, position) + log_jacobian

    return run_chains(log_density, lambda point: unwarp(knots, point)[0], 2, *settings)
