"""Percentiles near the tails that regions fold under the default floors."""

from dataclasses import replace

import numpy as np
import pytest
from kit.workspaces import result
from scipy import stats
from small_trials import MEAN, arms, trial

from benchmarks.calibration import fixed_horizon, populations
from benchmarks.calibration.simulation import FLOORS_AT_1

RUNS = 300
DEFAULT_FLOORS = {"min_units": 5, "min_segment_units": 50}


@pytest.mark.parametrize(
    ("at", "population", "units", "fewest", "most"),
    [
        (99, populations.even, 1000, 0, 0.01),
        (99, populations.even, 3000, 0.1, 0.9),
        (99, populations.skewed, 3000, 0.1, 0.9),
        (1, populations.even, 3000, 0.1, 0.9),
        (95, populations.skewed, 1000, 0.98, 1),
    ],
)
def test_every_test_that_is_given_is_that_of_pooled_rows_and_keeps_its_level(at, population, units, fewest, most):
    scenario = fixed_horizon.Scenario("", "", {"kind": "percentile", "sum": "x", "at": at}, population)
    pooled, random = replace(scenario, floors=FLOORS_AT_1), np.random.default_rng(0)
    base, changed = fixed_horizon.true_values(scenario, 1_000_000, random)
    for gain, truth in ((0, 0), (fixed_horizon.GAIN, changed - base)):
        misses = []
        for _ in range(RUNS):
            both = [fixed_horizon.arm_of(scenario, units, own, random) for own in (0, gain)]
            found = fixed_horizon.result_of(scenario, *both)
            if found.p is not None:
                exact = fixed_horizon.result_of(pooled, *both)
                assert found.diff == pytest.approx(exact.diff, rel=1e-9)
                # An interval that ends on a tie is interpolated towards the next value, which can be a fold's limit.
                assert found.se == pytest.approx(exact.se, rel=0.01)
                misses.append(not found.low <= truth <= found.high)
        assert sum(misses) <= stats.binom.ppf(0.999, len(misses), 0.05)
        assert gain or fewest <= len(misses) / RUNS <= most


def test_a_guardrail_in_a_folded_tail_has_a_value_and_is_never_clear(tmp_path):
    users = arms(a=np.arange(1000), b=np.arange(1000)).assign(gain=lambda users: users.user)
    metrics = {"gain": MEAN["x"] | {"sum": "gain"}} | {
        f"p{at}": {"kind": "percentile", "at": at, "sum": "x"} for at in (95, 99)
    }
    card = trial(tmp_path, users, metrics=metrics, top=DEFAULT_FLOORS, goals=["gain"], guardrails=["p95", "p99"])
    found = result(card, "p99")
    assert (found["control"]["value"], found["control"]["high"], found["p"], found["low"]) == (989, None, None, None)
    assert "a lower `min_units`" in found["note"]
    assert (result(card, "p95")["clear"], found["clear"], card["verdict"]) == (True, False, "inconclusive")
    assert "p99 cannot be judged (folded tails leave no test" in card["reason"]


@pytest.mark.parametrize(("units", "tested"), [(1000, False), (50_000, True)])
def test_a_tiny_region_voids_no_test_beside_which_its_folded_units_are_nothing(tmp_path, units, tested):
    users = arms(a=np.linspace(0, 1, units), b=np.linspace(0, 1, units))
    users["region"] = np.where(users.user % (units // 10) == 7, "jp", "eu")
    metrics = {"x": {"kind": "percentile", "at": 90, "sum": "x"}}
    found = result(trial(tmp_path, users, metrics=metrics, top=DEFAULT_FLOORS), "x")
    assert (found["p"] is not None) == tested
    assert "the most extreme units of jp" in found["note"]
