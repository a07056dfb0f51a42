"""Inputs on which experiment tools have given a wrong verdict."""

import numpy as np
import pandas as pd
import pytest
from kit.workspaces import result, run, write_table
from scipy import stats
from small_trials import MEAN, SPEND, arms, day, orders_of, trial, with_z, write_trial

RATE = {"x": {"kind": "proportion", "where": "x = 1"}}
GUARDED = {"goals": ["x"], "guardrails": ["guard"]}
GUARD = {"kind": "mean", "sum": "guard"}


def ones(count, units):
    """That many of the units convert, spread evenly."""
    return np.diff(np.arange(units + 1) * count // units)


def daily(users, days):
    """Units enter evenly over that many days, two at a time."""
    return users.assign(entered=day(1) + pd.to_timedelta(users.user // 2 % days, unit="D"), region="eu")


def test_no_events_in_a_small_arm_are_no_evidence(tmp_path):
    a, b = ones(10, 10_000), ones(0, 100)
    card = trial(tmp_path, arms(a=a, b=b), metrics=RATE, variants={"a": 100, "b": 1}, goals=["x"])
    assert card["verdict"] == "inconclusive"
    assert result(card, "x")["z"] == pytest.approx(stats.ttest_ind(b, a).statistic)
    assert result(card, "x")["p"] > 0.7


@pytest.mark.parametrize("small_sd", [0.3, 3])
@pytest.mark.parametrize("units", [1000, 1240, 1260, 20_000])
def test_unequal_arms_take_the_larger_of_welchs_error_and_students(tmp_path, units, small_sd):
    random = np.random.default_rng(0)
    a, b = random.normal(10, 1, units), random.normal(10, small_sd, 1000)
    found = result(trial(tmp_path, arms(a=a, b=b).assign(region="eu"), variants={"a": units, "b": 1000}), "x")
    welch, student = (stats.ttest_ind(b, a, equal_var=equal).statistic for equal in (False, True))
    assert found["z"] == pytest.approx(min(welch, student, key=abs) if units > 1250 else welch)


def test_a_hurt_guardrail_holds_back_a_strong_goal_before_the_end(tmp_path):
    users = arms(a=with_z(0), b=with_z(9)).assign(guard=np.concatenate([ones(285, 3000), ones(200, 3000)]))
    metrics = MEAN | {"guard": GUARD}
    workspace = run(write_trial(tmp_path, daily(users, 13), metrics=metrics, complete=13, end="2026-03-14", **GUARDED))
    cards = [workspace.scorecard("trial", day(n).date()).to_dict() for n in range(1, 14)]
    assert result(cards[-1], "guard")["lift"] == pytest.approx(-0.3, abs=0.01)
    assert cards[-1]["verdict"] == "stop"
    assert "ship" not in [card["verdict"] for card in cards]


def test_a_guardrail_whose_window_never_closes_is_not_clear(tmp_path):
    users = daily(arms(a=with_z(0), b=with_z(9)), 1)
    metrics = MEAN | {"guard": SPEND | {"window": "30d"}}
    card = trial(tmp_path, users, orders_of((0, day(1), 5)), metrics, complete=2, end="2026-03-02", **GUARDED)
    assert (card["verdict"], result(card, "guard")["clear"]) == ("inconclusive", False)
    assert "the guardrail guard cannot be judged" in card["reason"]


def test_a_guardrail_that_a_region_cannot_supply_is_not_clear(tmp_path):
    users = arms(a=with_z(0), b=with_z(9)).assign(guard=np.tile(with_z(0), 2), region="eu")
    summaries = {"experiment": "trial", "day": "2026-03-01", "variant": ["a", "b"], "metric": "x"}
    write_table(tmp_path / "cn.csv", pd.DataFrame(summaries | {"units": 500, "mean": 10, "sd": 1}))
    top = {"regions": {"eu": {"data": "eu"}, "cn": {"summaries": "cn.csv"}}}
    card = trial(tmp_path, users, metrics=MEAN | {"guard": GUARD}, top=top, **GUARDED)
    assert (card["verdict"], result(card, "x")["outcome"]) == ("inconclusive", "better")
    assert "the guardrail guard cannot be judged (no global result, since the summaries of cn" in card["reason"]


def test_crashes_that_look_worse_on_the_last_day_do_not_ship(tmp_path):
    users = arms(a=with_z(0), b=with_z(9)).assign(guard=np.concatenate([ones(29, 3000), ones(47, 3000)]))
    metrics = MEAN | {"guard": GUARD | {"better": "lower"}}
    card = trial(tmp_path, daily(users, 14), metrics=metrics, complete=14, end="2026-03-14", **GUARDED)
    found = result(card, "guard")
    assert (found["lift"], found["lift_low"], found["worst_lift"]) == pytest.approx((0.62, 0.03, 1.70), abs=0.01)
    assert (card["verdict"], found["outcome"], card["winner"]) == ("inconclusive", None, None)
    assert "the guardrail guard looks worse (+62.1%" in card["reason"]


def test_a_large_gain_on_few_units_is_found_before_the_end(tmp_path):
    users = daily(arms(a=ones(30, 150), b=ones(66, 150)), 13)
    card = trial(tmp_path, users, metrics=RATE, complete=13, end="2026-03-14", goals=["x"])
    assert (card["verdict"], card["winner"], result(card, "x")["outcome"]) == ("ship", "b", "better")


def test_clear_guardrails_take_none_of_the_goals_alpha(tmp_path):
    users = arms(a=with_z(0), b=with_z(2.81), c=with_z(0)).assign(guard=np.tile(with_z(0), 3))
    guards = dict.fromkeys(["one", "two", "three"], GUARD)
    keys = {"variants": dict.fromkeys("abc", 1), "goals": ["x"], "guardrails": list(guards), "end": "2026-03-14"}
    card = trial(tmp_path, daily(users, 14), metrics=MEAN | guards, complete=14, **keys)
    found = result(card, "x", "b")
    assert found["p"] == pytest.approx(0.005, abs=1e-4)
    assert 0.015 < found["threshold"] < 0.025
    assert (card["verdict"], card["winner"]) == ("ship", "b")


@pytest.mark.parametrize("better", ["higher", "lower"])
def test_medians_of_0_are_neither_better_nor_worse(tmp_path, better):
    metrics = {"x": {"kind": "percentile", "at": 50, "sum": "x", "better": better}}
    card = trial(tmp_path, arms(a=ones(300, 3000), b=ones(600, 3000)), metrics=metrics, goals=["x"])
    found = result(card, "x")
    assert (found["control"]["value"], found["treatment"]["value"]) == (0, 0)
    assert (card["verdict"], found["outcome"]) == ("inconclusive", None)
    assert "percentiles are equal" in found["note"]


@pytest.mark.parametrize(("us", "differ"), [((10, 11), True), ((10, 20), False)], ids=["equal diffs", "equal lifts"])
def test_regions_are_compared_on_lifts(tmp_path, us, differ):
    noise = with_z(0) - 10
    own = {"eu": (1, 2), "us": us}
    users = pd.concat([arms(a=noise + a, b=noise + b).assign(region=region) for region, (a, b) in own.items()])
    p = result(trial(tmp_path, users.assign(user=range(len(users)))), "x")["p_regions_differ"]
    assert p < 1e-9 if differ else p == pytest.approx(1)


@pytest.mark.parametrize("seed", range(3))
def test_equal_rates_have_a_lift_of_exactly_0(tmp_path, seed):
    random = np.random.default_rng(seed)
    users = arms(a=random.permutation(ones(310, 1000)), b=random.permutation(ones(341, 1100)))
    metrics = RATE | {"ratio": {"kind": "ratio", "sum": "x * 0.7", "per": {"count": "*"}}}
    card = trial(tmp_path, users, metrics=metrics, variants={"a": 10, "b": 11})
    assert [(own["diff"], own["lift"], own["p"]) for own in card["results"]] == [(0, 0, 1)] * 2
