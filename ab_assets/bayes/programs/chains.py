"""BlackJAX's NUTS with step-size tuning, for a density that is close to a standard normal."""

from collections.abc import Callable
from typing import Any

import blackjax
import jax
import jax.numpy as jnp
from blackjax.adaptation.step_size import dual_averaging_adaptation
from jax import Array

from ab_assets.bayes.shapes import CHAINS, DRAWS

_MAX_DOUBLINGS = 7
_Carry = tuple[Any, Any, Array, Array]


def run_chains(
    log_density: Callable[[Array], Array],
    parameters: Callable[[Array], Array],
    dimensions: int,
    seed: Array,
    target_acceptance: Array,
    warm_up: Array,
    thinning: Array,
) -> Array:
    """For each chain and draw: `parameters(point)`, then the acceptance and the divergences since the last draw."""
    kernel = blackjax.nuts.build_kernel()
    # The right step is near 1, so tuning swings little, around ten times the step that it starts from.
    start_tuning, tune, tuned_step_size = dual_averaging_adaptation(target_acceptance, gamma=0.25)
    columns = jax.eval_shape(parameters, jnp.zeros(dimensions)).size + 2

    def chain(chain_key: Array) -> Array:
        start_key, steps_key = jax.random.split(chain_key)

        # One loop for warm-up and draws, so that the kernel is compiled once.
        def step(i: Array, carry: _Carry) -> _Carry:
            state, tuning, sums, trace = carry
            warming = i < warm_up
            step_size = jnp.where(warming, jnp.exp(tuning.log_step_size), tuned_step_size(tuning))
            step_key = jax.random.fold_in(steps_key, i)
            state, info = kernel(step_key, state, log_density, step_size, jnp.ones(dimensions), _MAX_DOUBLINGS)
            tuning = jax.lax.cond(warming, tune, lambda same, _: same, tuning, info.acceptance_rate)
            row, since_last_draw = jnp.divmod(jnp.maximum(i - warm_up, 0), thinning)
            sums = jnp.where(since_last_draw > 0, sums, 0)
            sums += jnp.stack([info.acceptance_rate / thinning, info.is_divergent])
            return state, tuning, sums, trace.at[row].set(jnp.concatenate([parameters(state.position), sums]))

        start = blackjax.nuts.init(jax.random.uniform(start_key, (dimensions,), minval=-2, maxval=2), log_density)
        carry = start, start_tuning(0.1), jnp.zeros(2), jnp.zeros((DRAWS, columns))
        trace: Array = jax.lax.fori_loop(0, warm_up + DRAWS * thinning, step, carry)[-1]
        return trace

    traces: Array = jax.lax.map(chain, jax.random.split(jax.random.key(seed), CHAINS))
    return traces
