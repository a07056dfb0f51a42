"""BlackJAX's NUTS, in coordinates in which the posterior is close to a standard normal."""

from typing import Any

import blackjax
import jax
import jax.numpy as jnp
from blackjax.adaptation.step_size import dual_averaging_adaptation
from jax import Array

from ab_assets.bayes.programs.model import log_posterior
from ab_assets.bayes.programs.splitmix import key_from
from ab_assets.bayes.shapes import CHAINS, DRAWS, KNOTS

_MAX_DOUBLINGS = 7
_Carry = tuple[Any, Any, Array, Array]


def unwarp(knots: Array, point: Array) -> tuple[Array, Array]:
    """(logit rate, log concentration) at a point of the sampler's space, and the log Jacobian.

    The map is one-to-one for any knots whose log concentrations rise: poor knots cost speed, never correctness.
    """
    across, along = point
    spacing = KNOTS[1] - KNOTS[0]
    place = (along - KNOTS[0]) / spacing
    inside = jnp.clip(place, 1, len(KNOTS) - 2)
    cell = jnp.minimum(inside.astype(int), len(KNOTS) - 3)
    t = inside - cell
    a, b, c, d = jax.lax.dynamic_slice_in_dim(knots, cell - 1, 4)
    # A cubic B-spline, continued as a straight line past its ends.
    linear, square, cubic = (c - a) / 2, (a + c) / 2 - b, (d - a) / 6 + (b - c) / 2
    slope = linear + t * (2 * square + 3 * t * cubic)
    value = (a + 4 * b + c) / 6 + t * (linear + t * (square + t * cubic))
    log_concentration, peak, log_width, _ = value + slope * (place - inside)

    lean, root = value[3], jnp.sqrt(4 + across**2)
    logit = peak + jnp.exp(log_width) * (across + lean * (root - 2))
    log_jacobian = log_width + jnp.log((1 + lean * across / root) * slope[0] / spacing)
    return jnp.stack([logit, log_concentration]), log_jacobian


def run(terms: Array, knots: Array, seed: Array, target_acceptance: Array, warm_up: Array, thinning: Array) -> Array:
    """For each chain and draw: logit rate, log concentration, and since the last draw, acceptance and divergences."""

    def log_density(point: Array) -> Array:
        position, log_jacobian = unwarp(knots, point)
        return log_posterior(terms, position) + log_jacobian

    kernel = blackjax.nuts.build_kernel()
    # The right step is near 1, so tuning swings little, around ten times the step that it starts from.
    start_tuning, tune, tuned_step_size = dual_averaging_adaptation(target_acceptance, gamma=0.25)

    def chain(chain_key: Array) -> Array:
        start_key, steps_key = jax.random.split(chain_key)

        # One loop for warm-up and draws, so that the kernel is compiled once.
        def step(i: Array, carry: _Carry) -> _Carry:
            state, tuning, tally, trace = carry
            warming = i < warm_up
            step_size = jnp.where(warming, jnp.exp(tuning.log_step_size), tuned_step_size(tuning))
            step_key = jax.random.fold_in(steps_key, i)
            state, info = kernel(step_key, state, log_density, step_size, jnp.ones(2), _MAX_DOUBLINGS)
            tuning = jax.lax.cond(warming, tune, lambda same, _: same, tuning, info.acceptance_rate)
            row, since_last_draw = jnp.divmod(jnp.maximum(i - warm_up, 0), thinning)
            tally = jnp.where(since_last_draw > 0, tally, 0)
            tally += jnp.stack([info.acceptance_rate / thinning, info.is_divergent])
            return state, tuning, tally, trace.at[row].set(jnp.concatenate([state.position, tally]))

        start = blackjax.nuts.init(jax.random.uniform(start_key, (2,), minval=-2, maxval=2), log_density)
        carry = start, start_tuning(0.1), jnp.zeros(2), jnp.zeros((DRAWS, 4))
        trace: Array = jax.lax.fori_loop(0, warm_up + DRAWS * thinning, step, carry)[-1]
        return trace.at[:, :2].set(jax.lax.map(lambda point: unwarp(knots, point)[0], trace[:, :2]))

    traces: Array = jax.lax.map(chain, jax.random.split(key_from(seed), CHAINS))
    return traces
