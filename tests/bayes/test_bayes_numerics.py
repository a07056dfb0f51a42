"""Each numerical part against an independent answer."""

import math

import arviz
import jax
import numpy as np
import pytest
from scipy import special, stats

from ab_assets.bayes.diagnostics import r_hat_and_ess
from ab_assets.bayes.programs.beta_binomial import log_posterior, log_rising
from ab_assets.bayes.spread import central_moments
from ab_assets.bayes.terms import MAX_TERMS, MAX_TRIALS, condense, likelihood_terms
from ab_assets.stats.batches import BatchCounts
from ab_assets.stats.frequencies import Frequencies


@pytest.fixture(autouse=True)
def double_precision():
    with jax.enable_x64(True):
        yield


@pytest.mark.parametrize("x", [1e-12, 0.3, 7.0, 1e6, 1e15, 1e30])
def test_log_rising_is_a_sum_of_logs_even_where_gammaln_cancels(x):
    for k in (1, 5, 2000):
        exact = math.fsum(math.log(x + i) for i in range(k))
        assert float(log_rising(x, float(k))) == pytest.approx(exact, rel=1e-13, abs=1e-9)


def test_log_posterior_and_its_gradient_match_scipy():
    random = np.random.default_rng(0)
    n = random.integers(1, 3000, 2000)
    y = random.binomial(n, random.beta(2, 5, len(n)))
    terms = likelihood_terms(BatchCounts.of(y, n))

    def exact(position):
        conc = special.expit([position[0], -position[0]]) * np.exp(position[1])
        likelihood = stats.betabinom.logpmf(y, n, *conc) - special.gammaln([n + 1, y + 1, n - y + 1]).T @ [1, -1, -1]
        return likelihood.sum() + (stats.halfcauchy.logpdf(conc, scale=2) + np.log(conc)).sum()

    ours = jax.jit(jax.value_and_grad(log_posterior, argnums=1))
    for position in np.array([[-0.9, 2.0], [3.0, -4.0], [-1.0, 9.0]]):
        value, gradient = ours(terms, position)
        assert float(value) == pytest.approx(exact(position), abs=1e-5)
        slopes = [(exact(position + step) - exact(position - step)) / 2e-4 for step in np.eye(2) * 1e-4]
        assert np.asarray(gradient) == pytest.approx(slopes, rel=1e-5, abs=1e-2)


def test_any_number_of_distinct_values_condenses_into_the_table():
    values = np.geomspace(1, MAX_TRIALS, 200_000).astype(np.int64)
    points, weights = condense(Frequencies.of(values))
    assert len(points) <= MAX_TERMS
    for x in (1e-6, 3.0, 1e7):
        assert special.gammaln(x + points) @ weights == pytest.approx(special.gammaln(x + values).sum(), rel=1e-13)


@pytest.mark.parametrize(
    ("memory", "offset", "decimals"), [(0, 0, 9), (0.9, 0, 9), (-0.4, 0, 9), (0.5, 1, 9), (0.5, 0, 0)]
)
def test_diagnostics_match_arviz(memory, offset, decimals):
    draws = np.random.default_rng(1).standard_normal((4, 1000))
    for i in range(1, 1000):
        draws[:, i] += memory * draws[:, i - 1]
    draws[0] += offset
    draws = draws.round(decimals)
    assert r_hat_and_ess(draws) == pytest.approx((float(arviz.rhat(draws)), float(arviz.ess(draws))), rel=1e-6)


def test_chains_that_never_move_are_the_worst_there_is():
    assert r_hat_and_ess(np.ones((4, 1000))) == (math.inf, 0)


def test_central_moments_match_the_mass_function():
    for n, conc1, conc0 in [(1, 2.0, 3.0), (12, 0.2, 5.0), (300, 40.0, 9.0)]:
        y = np.arange(n + 1)
        mass, deviation = stats.betabinom.pmf(y, n, conc1, conc0), y - n * conc1 / (conc1 + conc0)
        assert central_moments(n, conc1, conc0) == pytest.approx((mass @ deviation**2, mass @ deviation**4))
