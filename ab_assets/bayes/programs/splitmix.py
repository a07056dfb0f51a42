"""SplitMix64 (Steele, Lea and Flood, 2014) as a JAX generator.

NUTS splits its key some twenty times a draw. With two parameters, JAX's Threefry would cost more than the model.
"""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.extend.random import define_prng_impl

_GOLDEN_GAMMA = np.uint64(0x9E3779B97F4A7C15)


def _outputs(key: Array, positions: Array) -> Array:
    """What the generator that starts at `key` gives at these positions."""
    words = key.astype(jnp.uint64)
    z = (words[0] << 32 | words[1]) + (positions.astype(jnp.uint64) + 1) * _GOLDEN_GAMMA
    z = (z ^ z >> 30) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ z >> 27) * np.uint64(0x94D049BB133111EB)
    return z ^ z >> 31


def _first_outputs(key: Array, shape: tuple[int, ...]) -> Array:
    return _outputs(key, jnp.arange(math.prod(shape)).reshape(shape))


def _as_key(state: Array) -> Array:
    return jnp.stack([state >> 32, state], axis=-1).astype(jnp.uint32)


_SPLITMIX = define_prng_impl(
    key_shape=(2,),
    seed=lambda seed: _as_key(seed.astype(jnp.uint64)),
    split=lambda key, shape: _as_key(_first_outputs(key, shape)),
    random_bits=lambda key, width, shape: (_first_outputs(key, shape) >> (64 - width)).astype(f"uint{width}"),
    fold_in=lambda key, number: _as_key(_outputs(key, jnp.asarray(number))),
    name="splitmix64",
)


def key_from(seed: Array) -> Array:
    return jax.random.key(seed, impl=_SPLITMIX)
