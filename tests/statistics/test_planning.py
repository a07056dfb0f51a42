"""`plan` before an experiment, and `effect` while it runs."""

import json

import numpy as np
import pandas as pd
import pytest
from kit.workspaces import cli, run
from scipy import stats
from small_trials import MEAN, SPEND, arms, day, orders_of, with_z, write_trial

from ab_assets import InputError, plan

SINGLE_LOOK = (stats.norm.isf(0.025) + stats.norm.ppf(0.8)) ** 2


@pytest.mark.parametrize(
    ("given", "variance"),
    [
        ({"rate": 0.1}, 2 * (0.1 * 0.9 + 0.11 * 0.89) / 0.1**2),
        ({"mean": -20, "sd": 50}, 4 * 2.5**2),
        ({"mean": 20, "sd": 50, "split": [90, 10]}, 2.5**2 / 0.09),
    ],
)
def test_a_single_look_needs_the_textbooks_units(given, variance):
    planned = plan(0.1, days=1, **given)
    assert planned.units == planned.expected_units == pytest.approx(SINGLE_LOOK * variance / 0.1**2, rel=0.01)


def test_daily_looks_cost_a_twentieth_and_save_a_quarter():
    single, daily = plan(0.1, rate=0.1, days=1), plan(0.1, rate=0.1)
    assert 1.03 < daily.units / single.units <= 1.06
    assert 0.74 < daily.expected_units / single.units <= 0.8
    curve = {point.day: point.power for point in daily.power_by_day}
    assert curve[14] == pytest.approx(0.8, abs=1e-3)
    assert list(curve.values()) == sorted(curve.values())


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({}, "exactly one of"),
        ({"rate": 0.1, "mean": 3, "sd": 1}, "exactly one of"),
        ({"rate": 10}, "between 0 and 1"),
        ({"rate": 0.95}, "smaller effect"),
        ({"mean": 3}, "positive `sd`"),
        ({"mean": float("nan"), "sd": 1}, "other than 0"),
        ({"rate": 0.1, "power": 80}, "`power` from"),
        ({"rate": 0.1, "days": 10**6}, "1000 `days`"),
        ({"rate": 0.1, "split": [100, 0]}, "positive weights"),
        ({"rate": 0.1, "metric": "x"}, "needs `like`"),
    ],
)
def test_a_plan_that_cannot_be_made_says_why(given, message):
    with pytest.raises(InputError, match=message):
        plan(0.1, **given)


def test_the_command_needs_no_workspace_and_does_not_guess_what_a_bare_number_means(tmp_path):
    given = "plan", "--rate", "10%", "--split", "80/20", "--days", "7"
    printed = json.loads(cli(tmp_path, *given, "--effect", "10%", "--format", "json").stdout)
    assert printed == plan(0.1, rate=0.1, split=[80, 20], days=7).to_dict()
    (planned,) = (line for line in cli(tmp_path, *given, "--effect", "0.1").stdout.splitlines() if "← planned" in line)
    assert planned.split()[:3] == ["7", f"{printed['units']:,}", "80%"]
    assert "10% or 1000%" in cli(tmp_path, *given, "--effect", "10", status=2).stderr


def entering(users, days):
    return users.assign(entered=day(1) + pd.to_timedelta(users.user // 2 % days, unit="D"), region="eu")


def test_a_plan_like_an_earlier_experiment_takes_its_spread_pace_and_margins(tmp_path):
    """Both metrics have a mean of 10 and an sd of 1, and 1,000 units enter a day."""
    users = entering(arms(a=with_z(0), b=with_z(0)), 6)
    metrics = MEAN | {"load": MEAN["x"] | {"better": "lower"}, "week": SPEND | {"window": "2d"}}

    def planned(metric=None, effect=0.005, **keys):
        orders = orders_of(*((user, entered, 5) for user, entered in users[["user", "entered"]].to_numpy()[::2]))
        run(write_trial(tmp_path, users, orders, metrics, complete=6, **keys))
        return plan(effect, like="trial", metric=metric, config=tmp_path)

    alone = planned(goals=["x"])
    assert (alone.days, alone.looks) == (14, 14)
    assert alone.units == pytest.approx(plan(0.005, mean=10, sd=1).units, rel=1e-3)
    # So narrow a margin sets the size, as a goal of that lift would. Its rare false stops add a little.
    guarded = planned(goals=["x"], guardrails=["load"], margins={"load": "0.25%"})
    assert 1 < guarded.units / plan(0.0025, mean=10, sd=1, days=guarded.days).units < 1.02
    assert guarded.margins == {"load": 0.0025}
    unguarded = planned(goals=["x"], guardrails=["load"])
    assert unguarded.expected_units > 0.99 * unguarded.units > alone.units
    windowed = planned("week", 0.05)
    assert windowed.days == np.ceil(windowed.units / 1000) + 2
    with pytest.raises(InputError, match="Did you mean `load`"):
        planned("lod")


def running(folder, z, complete, effect, **keys):
    """1,000 units a day, with a mean of 10 and an sd of 1. `z` is that of the last complete day."""
    users = entering(arms(a=with_z(0, 500 * complete), b=with_z(z, 500 * complete)), complete)
    workspace = run(write_trial(folder, users, complete=complete, goals=["x"], effect=effect, **keys))
    return workspace.scorecard("trial").to_dict()


def test_a_running_experiment_needs_the_days_that_plan_gives(tmp_path):
    card = running(tmp_path, 1, 4, "0.5%", end="2026-03-14")
    assert card["units_needed"] == pytest.approx(plan(0.005, mean=10, sd=1).units, rel=0.005)
    assert (card["effect"], card["days_left"], card["futile"], card["cautions"]) == (0.005, 10, False, [])


def test_no_days_help_once_enrolment_has_closed(tmp_path):
    card = running(tmp_path, 1, 4, "0.5%", end="2026-03-14", enrol_until="2026-03-04")
    assert (card["days_left"], card["units_needed"] > 4000) == (None, True)


@pytest.mark.parametrize(("z", "futile"), [(0.65, True), (0.78, False)])
def test_going_on_is_futile_below_a_conditional_power_of_a_tenth(tmp_path, z, futile):
    chance = stats.norm.cdf((z * np.sqrt(10 / 14) + 2.87 * 4 / 14 - 2.11) / np.sqrt(4 / 14))
    assert (chance < 0.1) == futile
    card = running(tmp_path, z, 10, "0.2%", end="2026-03-14")
    assert (card["verdict"], card["futile"]) == ("wait", futile)
    assert ("futile" if futile else "past `end`") in card["cautions"][0]


@pytest.mark.parametrize(("effect", "futile"), [("2%", True), ("0.5%", False)])
def test_without_an_end_it_is_futile_once_the_effect_is_ruled_out(tmp_path, effect, futile):
    card = running(tmp_path, 0, 4, effect)
    assert card["futile"] == futile
    assert (card["days_left"] == 0) == futile
    if not futile:
        assert card["units_needed"] == pytest.approx(4 * ((3.035 + 0.8416) / 0.05) ** 2, rel=0.02)
