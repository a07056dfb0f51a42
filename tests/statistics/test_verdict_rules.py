import numpy as np
import pandas as pd
import pytest
from kit.workspaces import result, run
from scipy import stats
from small_trials import arms, day, trial, with_z, write_trial

from ab_assets import InputError

METRICS = {
    "goal": {"kind": "mean", "sum": "goal"},
    "delay": {"kind": "mean", "sum": "delay", "better": "lower"},
    "shown": {"kind": "mean", "sum": "shown"},
}


def planted(**treatments):
    """Each treatment is given as the z of some of the metrics."""
    zs = {"a": {}} | treatments
    columns = {name: np.concatenate([with_z(own.get(name, 0)) for own in zs.values()]) for name in METRICS}
    return arms(**dict.fromkeys(zs, with_z(0))).assign(**columns)


@pytest.mark.parametrize(
    ("treatments", "verdict", "named"),
    [
        ({"b": {"goal": 5}}, "ship", "In b, goal (+1.3%) is significantly better"),
        ({"b": {"goal": -5}}, "stop", "In b, goal (-1.3%) is significantly worse"),
        ({"b": {"goal": 5, "delay": 5}}, "stop", "delay (+1.3%) is significantly worse"),
        ({"b": {"delay": -5}}, "inconclusive", "No goal is significantly better"),
        ({"b": {"shown": 9}}, "inconclusive", "No goal is significantly better"),
        ({"b": {"goal": 5, "shown": -9}}, "ship", "goal"),
        ({"b": {"goal": 5, "delay": 5}, "c": {"goal": 5}}, "ship", "In c, goal"),
        ({"b": {"goal": 5, "delay": 5}, "c": {}}, "inconclusive", "In b, delay"),
        ({"b": {"goal": -5}, "c": {"delay": 5}}, "stop", "in c, delay"),
        # A guardrail takes none of the goal's alpha: one treatment needs a z of 1.96, and two of 2.24.
        ({"b": {"goal": 1.9}}, "inconclusive", "No goal"),
        ({"b": {"goal": 2.0}}, "ship", "for delay, harm up to +0.51% is not ruled out"),
        ({"b": {"goal": 2.2}, "c": {}}, "inconclusive", "No goal"),
        ({"b": {"goal": 2.3}, "c": {}}, "ship", "goal"),
        # Harm is tested in both, so it needs 2.24. From 1.96 a guardrail is not clear.
        ({"b": {"goal": 5, "delay": 1.9}}, "ship", "goal"),
        ({"b": {"goal": 5, "delay": 2.2}}, "inconclusive", "the guardrail delay looks worse"),
        ({"b": {"goal": 5, "delay": 2.3}}, "stop", "delay"),
    ],
)
def test_the_verdict_of_a_single_look(tmp_path, treatments, verdict, named):
    variants = dict.fromkeys(["a", *treatments], 1)
    users = planted(**treatments).assign(region="eu")
    card = trial(tmp_path, users, metrics=METRICS, variants=variants, goals=["goal"], guardrails=["delay"])
    assert card["verdict"] == verdict
    assert named in card["reason"]


def test_each_treatment_has_its_own_verdict_and_the_larger_gain_wins(tmp_path):
    users = planted(b={"goal": 4}, c={"goal": 9, "delay": 5}, d={"goal": 6}, e={}).assign(region="eu")
    roles = {"goals": ["goal"], "guardrails": ["delay"]}
    card = trial(tmp_path, users, metrics=METRICS, variants=dict.fromkeys("abcde", 1), **roles)
    assert {name: arm["verdict"] for name, arm in card["arms"].items()} == {
        "b": "ship",
        "c": "stop",
        "d": "ship",
        "e": "inconclusive",
    }
    assert (card["verdict"], card["winner"], card["reason"]) == ("ship", "d", card["arms"]["d"]["reason"])
    assert [caution[:18] for caution in card["cautions"]] == ["b could ship too. ", "Stop c: delay (+1."]


@pytest.mark.parametrize(("alpha", "verdict"), [(0.1, "ship"), ("5%", "inconclusive")])
def test_alpha_sets_the_threshold_and_leaves_the_interval(tmp_path, alpha, verdict):
    card = trial(tmp_path, arms(a=with_z(0), b=with_z(1.8)), goals=["x"], alpha=alpha)
    found = result(card, "x")
    assert (card["verdict"], card["rule"]) == (verdict, "single")
    assert found["threshold"] == card["levels"]["fixed"] == pytest.approx(card["alpha"])
    assert found["low"] < 0


@pytest.mark.parametrize(("better", "base"), [("lower", 10), ("higher", 10), ("higher", -10)])
@pytest.mark.parametrize("evidence", [1.95, 1.97])
def test_a_margin_is_ruled_out_by_a_test_against_the_scaled_control(tmp_path, better, base, evidence):
    control, gain = np.tile([-30, 30], 1500) + base, 1 if better == "higher" else -1
    at_margin = control * (1 - gain * np.sign(base) * 0.2)
    se = np.hypot(stats.sem(at_margin), stats.sem(control))
    delay = np.concatenate([control, control - base + at_margin.mean() + gain * evidence * se])
    metrics = METRICS | {"delay": METRICS["delay"] | {"better": better}}
    roles = {"goals": ["goal"], "guardrails": ["delay"], "margins": {"delay": "20%"}}
    card = trial(tmp_path, planted(b={"goal": 5}).assign(delay=delay), metrics=metrics, **roles)
    found = result(card, "delay")
    assert (found["margin"], found["clear"]) == (0.2, evidence > 1.96)
    assert card["verdict"] == ("ship" if evidence > 1.96 else "inconclusive")
    assert "margin of 20%" in card["reason"]


@pytest.mark.parametrize(
    ("keys", "first"),
    [({"end": "2026-03-08"}, 8), ({}, 7), ({"end": "2026-03-08", "margins": {"delay": "3%"}}, 1)],
    ids=["on the last day", "after a week without an end", "at once with a margin"],
)
def test_when_a_guardrail_is_clear(tmp_path, keys, first):
    users = planted(b={"goal": 9}).assign(entered=day(1), region="eu")
    roles = {"goals": ["goal"], "guardrails": ["delay"]}
    workspace = run(write_trial(tmp_path, users, metrics=METRICS, complete=8, **roles, **keys))
    verdicts = [workspace.scorecard("trial", f"2026-03-0{n}").to_dict()["verdict"] for n in range(1, 9)]
    assert verdicts == ["wait"] * (first - 1) + ["ship"] * (9 - first)


@pytest.mark.parametrize("margins", [{}, {"delay": "3%"}])
@pytest.mark.parametrize(("in_b", "verdict"), [(0, "ship"), (1, "inconclusive")])
def test_a_guardrail_without_variance_is_clear_only_if_the_arms_agree(tmp_path, margins, in_b, verdict):
    users = planted(b={"goal": 5}).assign(delay=np.repeat([0, in_b], 3000))
    card = trial(tmp_path, users, metrics=METRICS, goals=["goal"], guardrails=["delay"], margins=margins)
    assert card["verdict"] == verdict


def test_significant_harm_stops_within_its_margin_too_and_says_so(tmp_path):
    roles = {"goals": ["goal"], "guardrails": ["delay"], "margins": {"delay": "5%"}}
    card = trial(tmp_path, planted(b={"goal": 9, "delay": 4}), metrics=METRICS, **roles)
    assert card["verdict"] == "stop"
    assert "within its margin" in card["cautions"][0]


def test_a_withheld_region_is_a_caution(tmp_path):
    users = arms(a=with_z(0), b=with_z(5)).assign(region=np.where(np.arange(6000) % 1500, "eu", "jp"))
    card = trial(tmp_path, users, goals=["x"], top={"min_units": 5})
    assert card["verdict"] == "ship"
    assert any("jp left out" in caution for caution in card["cautions"])


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"margins": {"x": "3%"}}, "margins.*`x` is not a guardrail"),
        ({"guardrails": ["x"], "margins": {"x": 3}}, "margins.x.*such as 1%"),
        ({"alpha": 0.95}, "alpha.*such as 0.05"),
        ({"guardrails": ["x"], "margins": {"x": "0%"}}, "margins.*acceptable harm"),
        ({"effect": "2%"}, "effect.*Name one in `goals`"),
        ({"alpha": 0}, "alpha.*such as 0.05"),
    ],
)
def test_a_bad_key_of_the_decision_is_refused(tmp_path, keys, message):
    with pytest.raises(InputError, match=message):
        trial(tmp_path, arms(a=[1], b=[1]), **keys)


def test_an_arm_that_is_switched_off_does_not_hold_back_a_stop(tmp_path):
    card = trial(tmp_path, arms(a=with_z(0), b=with_z(-2.1)), variants={"a": 1, "b": 1, "off": 0}, goals=["x"])
    assert card["verdict"] == "stop"


@pytest.mark.parametrize(
    ("z", "verdicts"),
    # The first of two looks spends an eighth of 2.5% on a gain (z = 2.73), and half on harm (2.24).
    [(1.9, ["wait", "inconclusive"]), (2.7, ["wait", "ship"]), (2.8, ["ship", "ship"]), (-2.3, ["stop", "stop"])],
)
def test_an_early_look_needs_more_evidence_than_the_last(tmp_path, z, verdicts):
    users = arms(a=with_z(0), b=with_z(z)).assign(entered=day(1), region="eu")
    workspace = run(write_trial(tmp_path, users, complete=2, end="2026-03-02", goals=["x"]))
    assert [workspace.scorecard("trial", f"2026-03-0{n}").to_dict()["verdict"] for n in (1, 2)] == verdicts


def test_a_segment_never_decides(tmp_path):
    users = arms(a=with_z(0), b=with_z(0)).assign(half=np.arange(6000) // 2 % 2)
    users["x"] += (users.variant == "b") * (users.half - 0.5)
    card = trial(tmp_path, users, goals=["x"], segments=["half"])
    assert result(card, "x", segment={"half": "0"})["z"] < -10
    assert card["verdict"] == "inconclusive"


def test_regions_that_tell_different_stories_are_flagged(tmp_path):
    zs = {"eu": 9, "us": 0, "jp": -3}
    users = pd.concat([arms(a=with_z(0), b=with_z(z)).assign(region=region) for region, z in zs.items()])
    card = trial(tmp_path, users.assign(user=range(len(users))), goals=["x"])
    assert card["verdict"] == "ship"
    alone = {own["region"]: (own["verdict"], own["differs"]) for own in card["by_region"]}
    assert alone == {"eu": ("ship", False), "us": ("inconclusive", True), "jp": ("stop", True)}
    found = result(card, "x")
    assert {own["region"]: own["diff"] / own["se"] for own in found["by_region"]} == pytest.approx(zs, abs=1e-9)
    means = np.array([with_z(z).mean() for z in zs.values()])
    logs, weights = np.log(means / 10), 2999 / (1 / means**2 + 1 / 10**2)
    q = weights @ (logs - np.average(logs, weights=weights)) ** 2
    assert found["p_regions_differ"] == pytest.approx(stats.chi2.sf(q, 2), rel=1e-6, abs=0)
    assert card["cautions"] == ["In jp alone, x (-0.77%) is significantly worse in b."]


def test_regions_with_one_effect_do_not_differ(tmp_path):
    card = trial(tmp_path, arms(a=with_z(0), b=with_z(6)), goals=["x"])
    assert [own["differs"] for own in card["by_region"]] == [False] * 3
    assert result(card, "x")["p_regions_differ"] == pytest.approx(1)


@pytest.mark.parametrize(("z", "outcome"), [(2.3, None), (2.45, "better")])
def test_a_metric_that_is_only_shown_shares_its_level_with_all(tmp_path, z, outcome):
    """The one goal needs a z of 1.96, and each of three metrics 2.39."""
    card = trial(tmp_path, planted(b={"goal": 2, "shown": z}), metrics=METRICS, goals=["goal"])
    assert (result(card, "goal")["outcome"], result(card, "shown")["outcome"]) == ("better", outcome)
