"""The calibration script with few experiments: enough to catch a broken formula, not to measure a rate."""

import numpy as np
import pytest
from scipy import stats

from ab_assets.scorecard.verdict import DAILY_LOOKS_SHARE
from benchmarks.calibration import daily_looks, fixed_horizon, percentile_table

EXPERIMENTS = 120


def most(runs, rate=0.05):
    """The share that a true `rate` exceeds one time in a thousand."""
    return stats.binom.ppf(0.999, runs, rate) / runs


def test_each_kind_and_option_keeps_its_error_rate():
    alarms = {}
    for place, scenario in enumerate(scenario for scenario in fixed_horizon.SCENARIOS if scenario.size == 1):
        rates = fixed_horizon.measure(scenario, EXPERIMENTS, 1000, np.random.default_rng(place))
        name = scenario.metric, scenario.data
        assert rates.tested == 1, name
        assert max(rates.false_positives, 1 - rates.covers_diff, 1 - (rates.covers_lift or 1)) <= most(EXPERIMENTS), (
            name
        )
        if not scenario.tied:
            alarms[name] = rates.false_positives
    assert 0.035 <= np.mean(list(alarms.values())) <= 0.065


@pytest.mark.parametrize("model", ["normal", "log-normal"])
def test_a_percentiles_interval_allows_for_clusters(model):
    covered, _ = percentile_table.coverage(model, 1000, 400, np.random.default_rng(0))
    assert 1 - covered <= most(400)
    assert covered < 0.99


def decisions(design, experiments):
    found = daily_looks.first_decisions(design, [DAILY_LOOKS_SHARE], experiments, np.random.default_rng(0))
    return found[DAILY_LOOKS_SHARE]


def test_daily_looks_at_no_effect_seldom_decide():
    assert len(decisions(daily_looks.NO_EFFECT[0], EXPERIMENTS)) / EXPERIMENTS <= most(EXPERIMENTS)


def test_a_harmful_change_is_stopped_early():
    found = decisions(daily_looks.HARM, 40)
    assert [verdict for verdict, _ in found] == ["stop"] * 40
    assert np.median([day for _, day in found]) <= 8
