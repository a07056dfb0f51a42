"""NUTS for the paired model. In batch b, where the treatment has the share s of the trials:

    control's successes   ~ Binomial(trials, logistic(level_b − s·effect_b))
    treatment's successes ~ Binomial(trials, logistic(level_b + (1 − s)·effect_b))
    level_b ~ N(0, 10²)     effect_b ~ N(effect, effect_sd²)     effect ~ N(0, 1)     effect_sd ~ HalfNormal(0.1)
"""  # fmt: skip

import jax.numpy as jnp
from jax import Array

from ab_assets.bayes.programs.chains import run_chains
from ab_assets.bayes.programs.warp import skewed, unwarp
from ab_assets.bayes.shapes import EFFECT_SD_SCALE, LEVEL_SD, PairedTable


def run(table: PairedTable[Array], knots: Array, *settings: Array) -> Array:
    """Draws of (control's rate, treatment's rate, effect, effect_sd). See `run_chains` for `settings`."""
    size = len(table.weights)

    def unpack(point: Array) -> tuple[Array, Array, Array, Array]:
        """Both arms' logits by batch, the effect, its sd, and the log of the prior times the Jacobian."""
        (effect, log_sd), log_jacobian = unwarp(knots, point[:2])
        sd = jnp.exp(log_sd)
        # Each batch's effect is standardised given the other two, so neither few nor many trials make a funnel.
        shrinkage = 1 / jnp.sqrt(1 + sd**2 * table.precision)
        deviations = shrinkage * (sd * shrinkage * (table.pull - table.precision * effect) + point[2 : 2 + size])
        effects = effect + sd * deviations
        offsets, stretch = skewed(point[2 + size :], table.level_lean)
        levels = table.level_origin + table.level_slope * effects + table.level_width * offsets
        by_batch = jnp.log(shrinkage * stretch) - (deviations**2 + (levels / LEVEL_SD) ** 2) / 2
        log_prior = by_batch.sum() + log_jacobian + log_sd - (effect**2 + (sd / EFFECT_SD_SCALE) ** 2) / 2
        return levels + table.contrasts * effects, effect, sd, log_prior

    def log_density(point: Array) -> Array:
        logits, _, _, log_prior = unpack(point)
        softplus = jnp.maximum(logits, 0) + jnp.log1p(jnp.exp(-jnp.abs(logits)))
        return (table.successes * logits - table.trials * softplus).sum() + log_prior

    def parameters(point: Array) -> Array:
        logits, effect, sd, _ = unpack(point)
        return jnp.append((table.weights / (1 + jnp.exp(-logits))).sum(axis=1), jnp.stack([effect, sd]))

    return run_chains(log_density, parameters, 2 + 2 * size, *settings)
