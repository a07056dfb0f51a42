"""The posterior's ridge: at each concentration, where the logit rate peaks, how wide and how skewed it is."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from ab_assets.bayes.programs.beta_binomial import log_posterior

_MAX_ITERATIONS = 60
_LOGIT_BOUND = 60.0


def run(terms: Array, log_concentrations: Array, first_guess: Array) -> Array:
    """A row (peak, log width, skew, log mass) for each log concentration."""

    def climb(log_concentration: Array, state: tuple[Any, ...]) -> tuple[Any, ...]:
        """One step of Newton's method, or of bisection where that would leave the bracket."""
        iteration, _, peak, width, low, high, _, _ = state
        density = jax.value_and_grad(lambda logit: log_posterior(terms, jnp.stack([logit, log_concentration])))
        spacing = width / 2
        heights, (left, slope, right) = jax.lax.map(density, peak + spacing * jnp.array([-1.0, 0.0, 1.0]))
        curvature = jnp.maximum((left - right) / (2 * spacing), 0.1)
        new_width = curvature**-0.5
        skew = (left - 2 * slope + right) / spacing**2 * new_width**3
        low, high = jnp.where(slope > 0, peak, low), jnp.where(slope > 0, high, peak)
        newton = peak + jnp.clip(slope / curvature, -3, 3)
        settled = (jnp.abs(slope) * new_width < 0.05) & (jnp.abs(new_width / width - 1) < 0.5)
        peak = jnp.where((low <= newton) & (newton <= high), newton, (low + high) / 2)
        return iteration + 1, settled, peak, new_width, low, high, skew, heights[1]

    def cross_section(previous: tuple[Array, Array], log_concentration: Array) -> tuple[tuple[Array, Array], Array]:
        *_, peak, width, _, _, skew, height = jax.lax.while_loop(
            lambda state: (state[0] < _MAX_ITERATIONS) & ~state[1],
            partial(climb, log_concentration),
            (0, False, *previous, -_LOGIT_BOUND, _LOGIT_BOUND, 0.0, 0.0),
        )
        return (peak, width), jnp.stack([peak, jnp.log(width), skew, height + jnp.log(width)])

    return jax.lax.scan(cross_section, (first_guess, jnp.ones(())), log_concentrations)[1]
