"""Thresholds that allow for daily looks, and depend on nothing but the days' rows."""

import numpy as np
import pandas as pd
import pytest
from kit.workspaces import result, run
from scipy import stats
from small_trials import SPEND, arms, day, orders_of, with_z, write_trial

from ab_assets.scorecard.card import Card
from ab_assets.stats.spending import next_boundary


def bounds_of(information, spent):
    boundary, bounds = None, []
    for ratio, total in zip(np.append(0, information[:-1]) / information, spent, strict=True):
        boundary = next_boundary(boundary, np.sqrt(ratio), total)
        bounds.append(boundary.bound)
    return np.array(bounds)


def chance_of_passing(information, bounds):
    correlations = np.sqrt(np.minimum.outer(information, information) / np.maximum.outer(information, information))
    return 1 - stats.multivariate_normal(cov=correlations, seed=0, abseps=2e-6, releps=2e-6).cdf(bounds)


def test_five_looks_give_the_bounds_of_lan_and_demets():
    """Their spending function like O'Brien and Fleming's, at a one-sided 2.5%."""
    passed = np.arange(1, 6) / 5
    spent = 2 * stats.norm.sf(stats.norm.isf(0.0125) / np.sqrt(passed))
    assert bounds_of(passed, spent) == pytest.approx([4.877, 3.357, 2.680, 2.290, 2.031], abs=1e-3)


@pytest.mark.parametrize("seed", range(6))
def test_bounds_spend_their_alpha_however_information_grows(seed):
    random = np.random.default_rng(seed)
    information = np.cumprod(1 + random.choice([0.006, 0.05, 1, 50], 4))
    spent = random.choice([0.002, 0.025, 0.25]) * (np.sort(random.choice(14, 4, replace=False) + 1) / 14) ** (
        seed % 3 + 1
    )
    assert chance_of_passing(information, bounds_of(information, spent)) == pytest.approx(spent[-1], abs=3e-5)


def test_a_thousand_looks_at_the_same_data_err_on_the_safe_side():
    spent = 0.025 * (np.arange(1, 1001) / 1000) ** 3
    bounds = bounds_of(np.ones(1000), spent)
    assert (bounds >= stats.norm.isf(spent) - 1e-9).all()
    assert (bounds[1:] < stats.norm.isf(np.diff(spent))).all()


def shop(gain=0.0):
    """Everyone enters on day 1 and goes on ordering, so information grows while units do not."""
    random = np.random.default_rng(0)
    users = arms(a=np.zeros(600), b=np.zeros(600)).assign(entered=day(1), region=["eu", "us"] * 600)
    rows = [
        (user, day(number), random.lognormal(3, 0.3) * (1 + gain * (user >= 600)))
        for number in range(1, 5)
        for user in np.flatnonzero(random.random(1200) < 0.3)
    ]
    return users, orders_of(*rows)


def merged(folder, users, orders, complete, **keys):
    metrics = {"spend": SPEND, "p90": {"kind": "percentile", "at": 90, "source": "orders", "each": "amount"}}
    keys = {"goals": ["spend"], "guardrails": ["p90"], "margins": {"p90": "50%"}, "end": "2026-03-04"} | keys
    keys = {key: value for key, value in keys.items() if value}
    return run(
        write_trial(folder, users, orders, metrics, top={"hold": "0", "tolerance": "50%"}, complete=complete, **keys)
    )


def cards(workspace, region=None):
    return [workspace.scorecard("trial", day(number).date(), region=region).to_dict() for number in range(1, 5)]


def thresholds(workspace):
    scopes = cards(workspace) + cards(workspace, "eu")
    results = [own for card in scopes for own in card["results"]]
    regional = [own["threshold"] for card in scopes for own in card["results"][0]["by_region"]]
    return [own[key] for own in results for key in ("z_better", "z_worse", "p_sequential")] + regional


def test_a_scorecards_bounds_spend_its_alpha_over_the_information_that_it_had(tmp_path):
    workspace = merged(tmp_path, *shop(), 4)
    found = [result(card, "spend") for card in cards(workspace)]
    information = np.array([((own["control"]["value"] + own["treatment"]["value"]) / own["se"]) ** 2 for own in found])
    assert information[-1] > 3 * information[0]
    assert chance_of_passing(information, [own["z_better"] for own in found]) == pytest.approx(0.025, abs=3e-5)
    assert chance_of_passing(information, [own["z_worse"] for own in found]) == pytest.approx(0.0125, abs=3e-5)
    alone = [result(card, "spend")["threshold"] for card in cards(workspace, "eu")]
    assert [own["by_region"][0]["threshold"] for own in found] == alone
    assert [Card.from_dict(card).to_dict() for card in cards(workspace)] == cards(workspace)


@pytest.mark.parametrize("end", ["2026-03-04", None])
def test_thresholds_are_the_same_day_by_day_at_once_and_after_a_restatement(tmp_path, end):
    users, orders = shop()
    expected = thresholds(merged(tmp_path / "at once", users, orders, 4, end=end))
    for complete in range(1, 5):
        daily = merged(tmp_path / "daily", users, orders, complete, end=end)
    assert thresholds(daily) == pytest.approx(expected, rel=1e-9)
    # Half of day 2's orders are dated day 3 at first: only day 2's totals differ, but later thresholds do too.
    moved = (orders.placed == day(2)) & (orders.user % 4 < 2)
    wrong = merged(tmp_path / "restated", users, orders.assign(placed=orders.placed.mask(moved, day(3))), 4, end=end)
    assert thresholds(wrong) != pytest.approx(expected, rel=1e-3)
    assert thresholds(merged(tmp_path / "restated", users, orders, 4, end=end)) == pytest.approx(expected, rel=1e-9)


def test_without_an_end_the_always_valid_test_has_all_the_alpha_and_is_tuned_to_the_first_day(tmp_path):
    users = arms(a=with_z(0, 1400), b=with_z(3.05, 1400)).assign(region="eu")
    users["entered"] = day(1) + pd.to_timedelta(users.user // 2 % 14, unit="D")
    card = run(write_trial(tmp_path, users, complete=14, goals=["x"])).scorecard("trial").to_dict()
    assert result(card, "x")["z_better"] == pytest.approx(3.035, abs=1e-3)
    assert (card["verdict"], card["rule"], card["levels"]) == ("ship", "always_valid", {"sequential": 0.05, "fixed": 0})


def test_a_ship_that_a_restatement_takes_back_is_a_caution_from_then_on(tmp_path):
    def cautions(gain, complete):
        workspace = merged(tmp_path, *shop(gain), complete)
        return [workspace.scorecard("trial", region=region).to_dict()["cautions"] for region in (None, "eu")]

    assert cautions(0.8, 2) == [[], []]
    changed = ["The verdict of 2026-03-02 changed from ship to wait, since its rows were restated."]
    assert cautions(0, 3) == cautions(0, 4) == [changed, changed]
    assert (
        cautions(0.8, 4)
        == [["The verdict of 2026-03-04 changed from inconclusive to ship, since its rows were restated."]] * 2
    )


def test_a_verdict_that_later_days_undo_is_a_caution(tmp_path):
    users = arms(a=np.tile(with_z(0), 2), b=np.append(with_z(5), with_z(-5)))
    users["entered"] = np.tile(np.repeat([day(1), day(2)], 3000), 2)
    card = run(write_trial(tmp_path, users, complete=2, end="2026-03-03", goals=["x"])).scorecard("trial").to_dict()
    assert card["verdict"] == "wait"
    assert card["cautions"] == ["The verdict was ship on 2026-03-01, and the days since have changed it."]
