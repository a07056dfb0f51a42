import numpy as np
import pytest
from kit.workspaces import result
from scipy import integrate, optimize, stats
from small_trials import MEAN, arms, trial, with_z

from ab_assets.stats.sequential import sequential_bound, sequential_p


def test_at_the_planned_size_the_always_valid_interval_reaches_3_035_errors(tmp_path):
    found = result(trial(tmp_path, arms(a=with_z(0), b=with_z(3.035)), planned_units=6000), "x")
    assert (found["high_sequential"] - found["diff"]) / found["se"] == pytest.approx(3.035, abs=5e-4)
    assert found["low_sequential"] == pytest.approx(0, abs=5e-4 * found["se"])
    assert found["p_sequential"] == pytest.approx(0.05, abs=1e-4)


@pytest.mark.parametrize("units", [50, 10_000, 400_000])
def test_the_always_valid_p_is_one_over_a_mixed_likelihood_ratio(units):
    z, prior_sd = sequential_bound(units, 10_000), np.sqrt(7.9362 * units / 10_000)
    mixed, _ = integrate.quad(
        lambda mean: stats.norm.pdf(z, mean) * stats.norm.pdf(mean, 0, prior_sd), -30, 30, epsabs=0
    )
    assert stats.norm.pdf(z) / mixed == pytest.approx(0.05, rel=1e-3)
    assert sequential_p(z, units, 10_000) == pytest.approx(0.05)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("cuped", [False, True])
def test_the_lifts_interval_ends_where_its_own_test_turns_significant(tmp_path, sign, cuped):
    random = np.random.default_rng(0)
    past = random.lognormal(size=(2, 60))
    a, b = sign * past * random.lognormal(0, 0.5, (2, 60))
    users = arms(a=a, b=b).assign(past=past.ravel())
    found = result(
        trial(tmp_path, users, metrics={"x": MEAN["x"] | {"cuped": {"sum": "past"}}} if cuped else MEAN), "x"
    )
    theta = stats.linregress(users.past, users.x).slope * cuped
    adjusted_a, adjusted_b = a - theta * past[0], b - theta * past[1]
    critical = stats.t.ppf(0.975, stats.ttest_ind(adjusted_b, adjusted_a, equal_var=False).df)
    for end, side in (("lift_low", 1), ("lift_high", -1)):
        test = stats.ttest_ind(adjusted_b, adjusted_a + found[end] * sign * a, equal_var=False)
        assert test.statistic == pytest.approx(side * critical)


def test_a_control_that_may_be_0_gives_the_lift_no_interval(tmp_path):
    found = result(trial(tmp_path, arms(a=with_z(1) - 10, b=with_z(9) - 10)), "x")
    assert (found["lift"], found["lift_low"], found["lift_high"]) == (pytest.approx(8), None, None)
    assert "holds 0" in found["note"]


def test_the_detectable_effect_is_found_80_percent_of_the_time(tmp_path):
    found = result(trial(tmp_path, arms(a=with_z(0), b=with_z(1))), "x")
    needed = optimize.brentq(lambda shift: stats.nct.sf(stats.t.ppf(0.975, 5998), 5998, shift) - 0.8, 1, 5)
    assert found["detectable"] == pytest.approx(needed * np.sqrt(2 / 2999), rel=1e-4)
    assert found["detectable_lift"] == pytest.approx(found["detectable"] / 10)
