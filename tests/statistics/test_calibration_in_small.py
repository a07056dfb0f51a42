"""The calibration script with few experiments: enough to catch a broken formula, not to measure a rate."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from benchmarks.calibration import daily_looks, designs, first_release, fixed_horizon, health, percentile_table, plans
from benchmarks.calibration.simulation import FLOORS_AT_1
from benchmarks.calibration.trials import Trial, conversion, revenue

EXPERIMENTS = 120
RARE = Trial("", conversion(0.001), 100_000, (0.05,), looks=7)


def most(runs, rate=0.05):
    """The share that a true `rate` exceeds one time in a thousand."""
    return stats.binom.ppf(0.999, runs, rate) / runs


def assert_calibrated(rates, runs, name):
    assert rates.tested == 1, name
    assert max(rates.false_positives, 1 - rates.covers_diff, 1 - (rates.covers_lift or 1)) <= most(runs), name


def test_each_kind_and_option_keeps_its_error_rate():
    alarms = []
    for place, scenario in enumerate(scenario for scenario in fixed_horizon.SCENARIOS if scenario.size == 1):
        # A fold reaches this interval in about one run of 300. test_folded_tails.py has it under the default floors.
        own = replace(scenario, floors=FLOORS_AT_1) if scenario.metric == "p95 over units" else scenario
        rates = fixed_horizon.measure(own, EXPERIMENTS, 1000, np.random.default_rng(place))
        assert_calibrated(rates, EXPERIMENTS, (scenario.metric, scenario.data))
        if not scenario.tied and scenario.control_size == 1:
            alarms.append(rates.false_positives)
    assert 0.035 <= np.mean(alarms) <= 0.065


def test_triggers_and_funnels_keep_their_error_rate():
    for name, rates in designs.measure(60, 600, np.random.default_rng(0)).items():
        assert_calibrated(rates, 60, name)


@pytest.mark.parametrize("model", ["normal", "log-normal"])
def test_a_percentiles_interval_allows_for_clusters(model):
    covered, _ = percentile_table.coverage(model, 1000, 400, np.random.default_rng(0))
    assert 1 - covered <= most(400)
    assert covered < 0.99


@pytest.mark.parametrize("end", [True, False])
@pytest.mark.parametrize(
    "trial",
    [RARE, Trial("", conversion(0.03), 20_000, one_day=True), Trial("", revenue, 5000, (0.1, 0.5), looks=7)],
    ids=["rare events in a small arm", "all enter on day 1", "a ramp"],
)
def test_daily_looks_at_no_effect_seldom_decide(trial, end):
    found = daily_looks.without_effect(trial, trial.totals(np.random.default_rng(0), 400), end=end)
    assert max(found["ship"], found["stop"]) <= most(400, 0.025)


def test_the_simulation_finds_the_false_stops_of_welchs_test_in_a_small_arm():
    assert (first_release.outcomes(RARE, RARE.totals(np.random.default_rng(0), 400)) == -1).any(axis=1).mean() > 0.2


@pytest.mark.parametrize("lift", [0.15, -0.15])
def test_the_runs_that_are_not_read_have_no_verdict(lift):
    trial = Trial("", conversion(0.03), 20_000, (0.2, 0.5), looks=7)
    totals = trial.totals(np.random.default_rng(0), 60, lift)
    screened, read = (daily_looks.without_effect(trial, totals, end=True, screen=screen) for screen in (True, False))
    verdict = "ship" if lift > 0 else "stop"
    assert 0.1 < screened[verdict] == read[verdict] < 0.9


def test_harm_at_the_margin_seldom_ships():
    assert daily_looks.ships_at_margin(RARE, 0.5, 300, np.random.default_rng(0)) <= most(300, 0.025)


def test_clean_data_is_seldom_unhealthy():
    assert health.ever_unhealthy(health.TRIALS[-1], 60, np.random.default_rng(0)) <= most(60, 0.02)


def test_a_planned_experiment_has_its_power():
    used = plans.usage(plans.PLANS[0], 200, np.random.default_rng(0))
    assert used.power == pytest.approx(0.8, abs=0.08)
    assert used.average / used.most == pytest.approx(0.734, abs=0.05)
