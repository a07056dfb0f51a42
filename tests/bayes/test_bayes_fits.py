"""What callers of `fit_arms`, `compare` and `save_draws` rely on."""

import json

import arviz
import numpy as np
import pytest
from bayes_json import compare

from ab_assets.bayes import fit_arms, generate_batches, save_draws
from ab_assets.bayes.nuts_fit import ATTEMPTS, Attempt, sample_arm
from ab_assets.errors import InputError
from ab_assets.stats.batches import BatchCounts

DAYS = BatchCounts.of([50, 61, 48, 70, 66, 55], [200] * 6)
OTHER_DAYS = BatchCounts.of([64, 58, 75, 59, 71], [200] * 5)
UNITS = BatchCounts.of(np.arange(5000) < 400, np.ones(5000))
RECKLESS = Attempt(target_acceptance=0.01, warm_up=50, thinning=1)


def generated(conc1, conc0, trials, seed=0):
    batches = generate_batches([conc1], [conc0], batches=len(trials), trials=trials, seed=seed)
    return np.array(batches["successes"]), np.array(trials)


def spread_of(successes, trials):
    (fit,) = fit_arms([BatchCounts.of(successes, trials)])
    return fit, compare(fit, fit)


@pytest.mark.parametrize("method", ["nuts", "svi"])
def test_a_fit_depends_on_its_data_and_seed_and_not_on_the_other_arms(method):
    (alone,) = fit_arms([DAYS], method=method, seed=3)
    among_others = fit_arms([UNITS, OTHER_DAYS, DAYS, UNITS], method=method, seed=3)[2]
    (reseeded,) = fit_arms([DAYS], method=method, seed=4)
    assert np.array_equal(alone.draws, among_others.draws)
    assert abs(np.corrcoef(alone.draws.rate.ravel(), reseeded.draws.rate.ravel())[0, 1]) < 0.1


@pytest.mark.parametrize("largest", [1, 40])
def test_units_as_batches_give_the_same_posterior_however_regions_split_them(largest):
    random = np.random.default_rng(0)
    y, n = generated(2, 9, random.integers(1, largest + 1, 20_000))
    (whole,) = fit_arms([BatchCounts.of(y, n)])
    for region in (random.integers(0, 7, len(y)), y > 0):
        first, *rest = (BatchCounts.of(y[region == each], n[region == each]) for each in np.unique(region))
        (merged,) = fit_arms([sum(rest, first)])
        assert np.array_equal(merged.draws.rate, whole.draws.rate)
        assert compare(whole, merged) == compare(whole, whole)


def test_arms_with_the_same_data_are_an_even_bet_with_an_uncertain_lift():
    posterior = compare(*fit_arms([UNITS, UNITS]))
    se = np.sqrt(2 * 0.08 * 0.92 / 5000)
    assert posterior["prob_greater"] == 0.5
    assert posterior["lift"]["high"] - posterior["lift"]["low"] == pytest.approx(2 * 1.96 * se / 0.08, rel=0.1)
    assert posterior["expected_loss"] == pytest.approx(se / np.sqrt(2 * np.pi), rel=0.1)


def test_batches_of_one_trial_say_nothing_of_the_concentration():
    posterior = compare(*fit_arms([UNITS, DAYS]))
    assert [posterior["control"][name] for name in ("conc1", "conc0", "spread")] == [None] * 3
    assert posterior["treatment"]["conc1"]["low"] > 0
    assert (posterior["sound"], posterior["note"]) == (True, None)


@pytest.mark.parametrize("method", ["nuts", "svi"])
def test_extreme_arms_give_strict_json_and_a_density(method):
    arms = [
        ([], []),
        ([1], [1]),
        ([0], [10**12]),
        ([10**12], [10**12]),
        ([0, 50, 0], [50] * 3),
        ([10**11] * 4, [2 * 10**11] * 4),
    ]
    fits = fit_arms([BatchCounts.of(*arm) for arm in arms], method=method)
    for control, treatment in zip(fits, fits[::-1], strict=True):
        density = json.loads(json.dumps(compare(control, treatment), allow_nan=False))["control"]["density"]
        assert np.all(np.diff(density["x"]) > 0)
        assert np.sum(density["y"]) * np.diff(density["x"]).mean() == pytest.approx(1, abs=0.02)


def test_the_density_follows_the_normal_curve_of_a_large_sample():
    density = compare(*fit_arms([UNITS, UNITS]))["control"]["density"]
    se = np.sqrt(0.08 * 0.92 / 5000)
    normal = np.exp(-(((np.array(density["x"]) - 0.08) / se) ** 2) / 2) / (se * np.sqrt(2 * np.pi))
    assert density["y"] == pytest.approx(normal, abs=0.12 * normal.max())


def test_an_arm_without_batches_is_not_sound():
    posterior = compare(*fit_arms([DAYS, BatchCounts.of([0], [0])]))
    assert not posterior["sound"]
    assert "treatment's fit is not sound: there are no trials" in posterior["note"]


def test_a_poor_fit_is_run_again_with_more_care():
    fit = sample_arm(DAYS, 0, [RECKLESS, *ATTEMPTS[1:]])
    assert fit.sound
    assert fit.run.transitions == 8000
    assert fit.run.acceptance == pytest.approx(0.95, abs=0.03)


def test_a_fit_that_stays_poor_is_not_shown_as_sound():
    posterior = compare(sample_arm(DAYS, 0, [RECKLESS, RECKLESS]), *fit_arms([OTHER_DAYS]))
    assert not posterior["sound"]
    assert "control's fit is not sound" in posterior["note"]
    json.dumps(posterior, allow_nan=False)


def test_svi_that_is_stopped_early_is_not_sound():
    posterior = compare(*fit_arms([DAYS, OTHER_DAYS], method="svi", max_steps=20))
    assert posterior["control"]["loss"]["steps"] == 20
    assert "SVI had not converged after 20 steps" in posterior["note"]


def test_heavy_users_who_move_the_totals_the_other_way_get_a_note():
    def arm(light, heavy):
        return BatchCounts.of(*generated(200 * light, 200 * (1 - light), [10] * 2000)) + BatchCounts.of(
            [heavy] * 5, [10_000] * 5
        )

    posterior = compare(*fit_arms([arm(0.3, 4000), arm(0.35, 3000)]))
    assert posterior["prob_greater"] > 0.9
    assert "the average batch's rate rose, while total successes over total trials fell" in posterior["note"]


@pytest.mark.parametrize("batches", [12, 3000])
def test_the_spread_check_matches_a_simulation_of_every_batch(batches):
    random = np.random.default_rng(0)
    y, n = generated(4, 9, 1 + random.geometric(0.05, batches))
    fit, posterior = spread_of(y, n)

    def spread(y):
        return np.sqrt(((y - n * y.sum(axis=-1, keepdims=True) / n.sum()) ** 2).sum(axis=-1) / (n**2).sum())

    conc1, conc0 = (draws.reshape(-1, 1)[::4] for draws in (fit.draws.conc1, fit.draws.conc0))
    replicated = spread(random.binomial(n, random.beta(conc1, conc0, (len(conc1), batches))))
    low, high = np.quantile(replicated, [0.025, 0.975])
    check = posterior["control"]["spread"]
    assert check["observed"] == pytest.approx(spread(y))
    assert (check["low"], check["high"]) == pytest.approx((low, high), abs=0.15 * (high - low))
    assert check["p"] == pytest.approx(np.mean(replicated > spread(y)), abs=0.1)
    assert posterior["note"] is None


def test_the_spread_check_notices_batches_that_the_model_cannot_explain():
    assert "batches differ less than the model expects" in spread_of([30] * 40, [100] * 40)[1]["note"]
    y, n = generated(30, 70, [20] * 2000)
    _, bots = spread_of([*y, 4900, 4950], [*n, 5000, 5000])
    assert "batches differ more than the model expects" in bots["note"]


def test_too_many_trials_and_unknown_methods_are_refused():
    with pytest.raises(InputError, match="at most 1,000,000,000,000"):
        fit_arms([BatchCounts.of([1, 1], [10**12, 1])])
    with pytest.raises(InputError, match="nuts or svi"):
        fit_arms([DAYS], method="gibbs")


def test_arviz_loads_stored_draws_and_agrees_on_their_diagnostics(tmp_path):
    fits = dict(zip(["días/a", "units"], fit_arms([DAYS, UNITS]), strict=True))
    save_draws(tmp_path / "new" / "draws.nc", fits)

    stored = arviz.from_netcdf(tmp_path / "new" / "draws.nc")
    assert stored.attrs["ab_assets_draws_format"] == 1
    days, run = stored.posterior.sel(arm="días/a"), fits["días/a"].run
    assert np.array_equal([days[name] for name in ("rate", "conc1", "conc0")], fits["días/a"].draws)
    assert np.isnan(stored.posterior["conc1"].sel(arm="units")).all()
    assert stored.sample_stats["diverging"].dtype == bool
    assert min(arviz.ess(days[name].values) for name in days.data_vars) == pytest.approx(run.ess)
    assert max(arviz.rhat(days[name].values) for name in days.data_vars) == pytest.approx(run.r_hat)
