"""Inputs on which experiment tools have printed a wrong figure."""

import numpy as np
import pytest
from kit.workspaces import result, run
from scipy import stats
from small_trials import MEAN, SPEND, arms, day, orders_of, trial, with_z, write_trial

NOISE = np.tile([-1.0, 1.0], 30)


def test_a_rise_from_a_negative_mean_is_a_positive_lift(tmp_path):
    found = result(trial(tmp_path, arms(a=NOISE - 10, b=NOISE - 5)), "x")
    assert found["lift"] == pytest.approx(0.5)
    assert 0.4 < found["lift_low"] < 0.5 < found["lift_high"] < 0.6


@pytest.mark.parametrize("control", [NOISE, stats.zscore(np.sqrt(np.arange(60)))], ids=["exactly", "but for rounding"])
def test_a_control_mean_of_0_has_a_diff_and_no_lift(tmp_path, control):
    found = result(trial(tmp_path, arms(a=control, b=NOISE + 2)), "x")
    assert found["diff"] == pytest.approx(2)
    assert found["p"] < 1e-6
    assert (found["lift"], found["lift_low"], found["lift_high"]) == (None, None, None)
    assert "no lift" in found["note"]


def test_a_treatment_of_zeros_has_a_lift_and_no_interval_of_one_point(tmp_path):
    found = result(trial(tmp_path, arms(a=NOISE + 2, b=np.zeros(60))), "x")
    assert (found["lift"], found["lift_low"], found["lift_high"]) == (-1, None, None)
    assert found["low"] < -2 < found["high"]
    assert "0 throughout" in found["note"]


@pytest.mark.parametrize(
    "spec",
    [MEAN["x"], {"kind": "ratio", "sum": "x", "per": {"count": "*"}}, {"kind": "percentile", "at": 50, "sum": "x"}],
    ids=lambda spec: spec["kind"],
)
@pytest.mark.parametrize(
    "treatment", [[0.3], np.full(60, 0.3), np.full(60, 0.1)], ids=["one unit", "no variance", "all the same"]
)
def test_without_a_variance_there_are_values_and_no_test(tmp_path, spec, treatment):
    card = trial(tmp_path, arms(a=np.full(60, 0.1), b=treatment), metrics={"x": spec}, goals=["x"])
    found = result(card, "x")
    assert (found["control"]["value"], found["treatment"]["value"]) == pytest.approx((0.1, treatment[0]))
    assert [found[key] for key in ("se", "z", "p", "low", "p_sequential", "outcome")] == [None] * 6
    assert found["note"]


def test_a_z_of_20_has_a_p_above_0_that_prints_as_a_bound(tmp_path):
    users = arms(a=with_z(0, 300_000), b=with_z(20, 300_000))
    card = run(write_trial(tmp_path, users)).scorecard("trial")
    found = result(card, "x")
    assert found["z"] == pytest.approx(20)
    assert found["p"] == pytest.approx(2 * stats.t.sf(20, 599_998), rel=1e-6, abs=0)
    assert 5.5e-89 < found["p"] < 6e-89
    assert "<0.0001" in card.render("table")


def test_32_bit_integers_give_what_doubles_give(tmp_path):
    random = np.random.default_rng(0)
    users = arms(a=NOISE, b=NOISE).assign(entered=day(1))
    rows = [(user, day(1), amount) for user in users.user for amount in random.integers(1.9e9, 2.1e9, 3)]
    orders = orders_of(*rows).assign(items=random.integers(1, 4, len(rows)), kept=random.integers(2, size=len(rows)))
    metrics = {"spend": SPEND, "kept": {"kind": "ratio", "source": "orders", "sum": "kept", "per": {"sum": "items"}}}
    integers, doubles = (
        trial(tmp_path / kind, users, orders.astype(dict.fromkeys(("amount", "items", "kept"), kind)), metrics)
        for kind in ("int32", "float64")
    )
    assert integers["results"] == doubles["results"]
    control = orders[orders.user < 60]
    assert result(integers, "spend")["control"]["value"] == pytest.approx(control.amount.sum() / 60)
    assert result(integers, "kept")["control"]["value"] == pytest.approx(control.kept.sum() / control["items"].sum())


def test_a_huge_offset_leaves_the_variance_alone(tmp_path):
    noise = np.random.default_rng(0).normal(size=(2, 3000))
    users = arms(a=1e9 + noise[0], b=1e9 + noise[1])
    workspace = run(write_trial(tmp_path, users))
    for region, own in ((None, users), ("eu", users[users.user % 3 == 0])):
        found = result(workspace.scorecard("trial", region=region), "x")
        a, b = (own.x[own.variant == variant] - 1e9 for variant in "ab")
        assert found["control"]["sd"] == pytest.approx(a.std(), rel=1e-9)
        assert found["z"] == pytest.approx(stats.ttest_ind(b, a, equal_var=False).statistic, rel=1e-9)


def test_a_units_orders_are_added_before_they_are_squared(tmp_path):
    users = arms(a=[0] * 4, b=[0] * 4).assign(entered=day(1), region="eu")
    orders = orders_of((0, day(1), 10), (0, day(2), 20))
    run(write_trial(tmp_path, users, orders, {"spend": SPEND}, complete=1))
    found = result(trial(tmp_path, users, orders, {"spend": SPEND}, complete=2), "spend")
    assert found["control"]["sd"] == pytest.approx(np.std([30, 0, 0, 0], ddof=1))


def test_a_percentile_cap_is_of_the_buyers_of_all_arms_and_regions(tmp_path):
    spend = np.zeros(40_000)
    spend[::200] = np.arange(1, 201) * 10
    users = arms(a=spend[:20_000], b=spend[20_000:]).assign(high=spend > 1500)
    card = trial(tmp_path, users, metrics={"x": MEAN["x"] | {"cap": "p99"}}, segments=["high"])
    capped = users.x.clip(upper=1980)
    expected = stats.ttest_ind(capped[20_000:], capped[:20_000], equal_var=False)
    assert result(card, "x")["treatment"]["value"] == pytest.approx(capped[20_000:].mean())
    assert result(card, "x")["p"] == pytest.approx(expected.pvalue)
    assert result(card, "x", segment={"high": "true"})["treatment"]["value"] == pytest.approx(capped[users.high].mean())


def test_a_fixed_cap_limits_a_units_total_and_leaves_no_rows_at_0(tmp_path):
    users = arms(a=[0] * 4, b=[0] * 4).assign(entered=day(1), region="eu")
    orders = orders_of((0, day(1), 400), (0, day(1), 400), (1, day(1), None), (4, day(1), 100))
    found = result(trial(tmp_path, users, orders, {"spend": SPEND | {"cap": 500}}), "spend")
    assert (found["control"]["value"], found["treatment"]["value"]) == (125, 25)


def test_a_constant_covariate_changes_nothing_and_a_missing_one_is_0(tmp_path):
    random = np.random.default_rng(0)
    users = arms(a=random.normal(size=300), b=random.normal(size=300))
    users["past"] = (users.x + random.normal(size=600)).where(random.random(600) < 0.7)
    users = users.assign(filled=users.past.fillna(0), constant=0.1, absent=np.nan)
    covariates = ("past", "filled", "constant", "absent")
    metrics = MEAN | {name: MEAN["x"] | {"cuped": {"sum": name}} for name in covariates}
    card = trial(tmp_path, users, metrics=metrics)
    figures = {name: [result(card, name)[key] for key in ("diff", "se", "p")] for name in metrics}
    assert figures["constant"] == figures["absent"] == pytest.approx(figures["x"])
    assert figures["past"] == pytest.approx(figures["filled"])
    assert figures["past"][1] < 0.9 * figures["x"][1]
    assert card["health"]["missing_values"]["ok"]


def test_null_is_a_segment_and_segments_add_up_to_the_whole(tmp_path):
    random = np.random.default_rng(0)
    users = arms(a=random.lognormal(size=300), b=random.lognormal(size=300))
    users["platform"] = random.choice(["ios", "web", None], 600)
    card = trial(tmp_path, users, segments=["platform"])
    parts = {name: result(card, "x", segment={"platform": name})["control"] for name in ("ios", "web", None)}
    control = users[users.variant == "a"]
    assert parts[None]["value"] == pytest.approx(control.x[control.platform.isna()].mean())
    assert sum(part["units"] for part in parts.values()) == 300
    assert sum(part["units"] * part["value"] for part in parts.values()) == pytest.approx(control.x.sum())


@pytest.mark.parametrize(("regions", "named"), [(["eu"], ["ios", "web", None]), (["eu", "us", "jp"], ["(other)"])])
def test_a_null_segment_needs_as_many_units_in_its_region_as_any_other(tmp_path, regions, named):
    users = arms(a=np.arange(1, 301), b=np.arange(1, 301))
    users = users.assign(platform=np.repeat(["ios", "web", None] * 2, 100), region=np.resize(regions, 600))
    card = trial(tmp_path, users, segments=["platform"], top={"min_units": 5, "min_segment_units": 50})
    assert [own["segment"]["platform"] for own in card["results"][1:]] == named


def test_a_percentile_whose_interval_runs_past_the_data_has_no_test(tmp_path):
    metrics = {"x": {"kind": "percentile", "at": 99, "sum": "x"}}
    found = result(trial(tmp_path, arms(a=np.arange(20), b=np.arange(20) + 1), metrics=metrics), "x")
    assert (found["control"]["value"], found["treatment"]["value"], found["p"]) == (19, 20, None)
    assert "Too few values" in found["note"]


def test_a_constant_arm_is_still_compared_on_a_percentile(tmp_path):
    metrics = {"x": {"kind": "percentile", "at": 95, "sum": "x"}}
    found = result(trial(tmp_path, arms(a=np.zeros(1000), b=np.arange(-699, 301).clip(0)), metrics=metrics), "x")
    assert (found["control"]["value"], found["control"]["se"], found["treatment"]["value"]) == (0, 0, 250)
    assert found["p"] < 1e-6


def test_a_median_of_0_does_not_turn_on_each_arms_smallest_order(tmp_path):
    a, b = (np.concatenate([np.zeros(900), [least], np.arange(20, 119)]) for least in (0.5, 19))
    found = result(trial(tmp_path, arms(a=a, b=b), metrics={"x": {"kind": "percentile", "at": 50, "sum": "x"}}), "x")
    assert (found["control"]["value"], found["treatment"]["value"]) == (0, 0)
    assert found["p"] > 0.05


def test_a_percentiles_interval_is_the_binomial_one_of_order_statistics(tmp_path):
    metrics = {"x": {"kind": "percentile", "at": 90, "sum": "x"}}
    control = result(trial(tmp_path, arms(a=np.arange(1, 1001), b=np.arange(1000)), metrics=metrics), "x")["control"]
    exact = stats.quantile_test(np.arange(1, 1001), p=0.9).confidence_interval()
    assert control["value"] == 900
    assert (control["low"], control["high"]) == pytest.approx(exact, abs=1)
    assert control["low"] <= exact.low < exact.high <= control["high"]
