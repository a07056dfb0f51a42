"""One arm's model: conc1, conc0 ~ HalfCauchy(2) and successes ~ BetaBinomial(trials, conc1, conc0)."""

import math
from functools import partial

import jax
import jax.numpy as jnp
from jax import Array

PRIOR_SCALE = 2.0
_SHIFT = 6  # from here on, four terms of Stirling's series are good to 1e-10


def _stirling_remainder(x: Array) -> Array:
    inverse = 1 / x
    square = inverse * inverse
    return inverse * (1 / 12 - square * (1 / 360 - square * (1 / 1260 - square / 1680)))


def _shift_product(x: Array) -> Array:
    """x (x + 1) … (x + 5)."""
    outer = x * (x + 5)
    return outer * (outer + 4) * (outer + 6)


def log_rising(x: Array, k: Array) -> Array:
    """lnΓ(x + k) − lnΓ(x). Subtracting the two would cancel at large x, and chains would stick there."""
    shifted = x + _SHIFT
    return (
        (shifted + k - 0.5) * jnp.log1p(k / shifted)
        + k * (jnp.log(shifted) - 1)
        + (_stirling_remainder(shifted + k) - _stirling_remainder(shifted))
        - jnp.log(_shift_product(x + k) / _shift_product(x))
    )


def _sum_and_slope(terms: Array, which: Array, x: Array) -> Array:
    def add_term(row: Array, sums: Array) -> Array:
        k, weight = terms[which, row]  # not terms[which][row], which would copy a table
        value_and_slope: Array = jnp.stack(jax.jvp(partial(log_rising, k=k), (x,), (jnp.ones_like(x),)))
        return sums + jnp.multiply(weight, value_and_slope)

    sums: Array = jax.lax.fori_loop(1, 1 + terms[which, 0, 0].astype(int), add_term, jnp.zeros(2))
    return sums


def log_posterior(terms: Array, position: Array) -> Array:
    """The density of (logit rate, log concentration), up to a constant."""
    logit, log_concentration = position
    concentration, odds = jnp.exp(log_concentration), jnp.exp(logit)
    conc0 = concentration / (1 + odds)
    conc1 = conc0 * odds
    x = jnp.stack([conc1, conc0, concentration])

    # Reverse mode cannot pass through a loop of variable length, so the loop brings its own slopes along.
    fixed = jax.lax.stop_gradient(x)
    sums, slopes = jax.lax.map(lambda i: _sum_and_slope(terms, i, fixed[i]), jnp.arange(3)).T
    rising: Array = sums + slopes * (x - fixed)

    def prior(conc: Array) -> Array:
        """HalfCauchy, as a density of ln conc."""
        return 2 / math.pi / (conc / PRIOR_SCALE + PRIOR_SCALE / conc)

    return rising[0] + rising[1] - rising[2] + jnp.log(prior(conc1) * prior(conc0))
