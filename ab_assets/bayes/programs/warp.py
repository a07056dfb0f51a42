"""Maps from the sampler's space, where the posterior is close to a standard normal, to a model's parameters.

They are one-to-one for any knots whose first column rises: poor knots cost speed, never correctness.
"""

import jax
import jax.numpy as jnp
from jax import Array

from ab_assets.bayes.shapes import KNOTS


def skewed(point: Array, lean: Array) -> tuple[Array, Array]:
    """Stretch one side of 0 and squeeze the other, by a `lean` between -1 and 1. Returns the value and its slope."""
    root = jnp.sqrt(4 + point**2)
    return point + lean * (root - 2), 1 + lean * point / root


def unwarp(knots: Array, point: Array) -> tuple[Array, Array]:
    """A model's (location, log scale) at a point of the plane, and the log Jacobian.

    Each knot is a log scale, and there the location's peak, log width and lean.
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
    log_scale, peak, log_width, _ = value + slope * (place - inside)

    offset, stretch = skewed(across, value[3])
    log_jacobian = log_width + jnp.log(stretch * slope[0] / spacing)
    return jnp.stack([peak + jnp.exp(log_width) * offset, log_scale]), log_jacobian
