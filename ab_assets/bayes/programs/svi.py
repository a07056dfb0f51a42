"""One round of stochastic variational inference: a mean-field normal guide, the ELBO and Adam."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import optax
from jax import Array

from ab_assets.bayes.programs.beta_binomial import log_posterior
from ab_assets.bayes.shapes import SVI_ROUND

_PARTICLE_PAIRS = 8


def run(terms: Array, frame: Array, guide: Array, seed: Array, learning_rate: Array, steps: Array) -> Array:
    """For each step, the loss before it and the flattened guide after it.

    `frame` is an origin and a unit for (logit rate, log concentration), and `guide` a mean and a log sd in those
    units, so that one learning rate suits ten trials and ten million.
    """
    origin, unit = frame
    adam = optax.adam(learning_rate)

    def negative_elbo(guide: Array, key: Array) -> Array:
        mean, log_sd = guide
        noise = jax.random.normal(key, (_PARTICLE_PAIRS, 2))
        particles = origin + unit * (mean + jnp.exp(log_sd) * jnp.concatenate([noise, -noise]))
        densities: Array = jax.lax.map(lambda particle: log_posterior(terms, particle), particles)
        entropy = jnp.sum(log_sd + jnp.log(unit)) + math.log(2 * math.pi * math.e)
        return -(densities.mean() + entropy)

    def step(i: Array, carry: tuple[Array, Any, Array]) -> tuple[Array, Any, Array]:
        guide, moments, trace = carry
        loss, gradient = jax.value_and_grad(negative_elbo)(guide, jax.random.fold_in(jax.random.key(seed), i))
        update, moments = adam.update(gradient, moments)
        guide = guide + update
        return guide, moments, trace.at[i].set(jnp.append(loss, guide))

    trace: Array = jax.lax.fori_loop(0, steps, step, (guide, adam.init(guide), jnp.zeros((SVI_ROUND, 5))))[2]
    return trace
