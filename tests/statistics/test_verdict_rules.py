import numpy as np
import pandas as pd
import pytest
from kit.workspaces import result, run
from scipy import stats
from small_trials import arms, day, trial, with_z, write_trial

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
        # Two tests need a z of 2.24, and four of 2.50.
        ({"b": {"goal": 2.2}}, "inconclusive", "No goal"),
        ({"b": {"goal": 2.3}}, "ship", "goal"),
        ({"b": {"goal": 2.45}, "c": {}}, "inconclusive", "No goal"),
        ({"b": {"goal": 2.55}, "c": {}}, "ship", "goal"),
    ],
)
def test_the_verdict_of_a_single_look(tmp_path, treatments, verdict, named):
    variants = dict.fromkeys(["a", *treatments], 1)
    users = planted(**treatments).assign(region="eu")
    card = trial(tmp_path, users, metrics=METRICS, variants=variants, goals=["goal"], guardrails=["delay"])
    assert card["verdict"] == verdict
    assert named in card["reason"]


def test_an_arm_that_is_switched_off_does_not_hold_back_a_stop(tmp_path):
    card = trial(tmp_path, arms(a=with_z(0), b=with_z(-2.1)), variants={"a": 1, "b": 1, "off": 0}, goals=["x"])
    assert card["verdict"] == "stop"


@pytest.mark.parametrize(
    ("z", "verdicts"),
    [(2.0, ["wait", "inconclusive"]), (3.0, ["wait", "ship"]), (4.0, ["ship", "ship"]), (-4.0, ["stop", "stop"])],
)
def test_an_early_look_needs_more_evidence_than_the_last(tmp_path, z, verdicts):
    users = arms(a=with_z(0), b=with_z(z)).assign(entered=day(1), region="eu")
    workspace = run(write_trial(tmp_path, users, complete=2, end="2026-03-02", goals=["x"], planned_units=6000))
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
    # With equal errors, Cochran's Q is the sum of squares of the z values about their mean.
    assert found["p_regions_differ"] == pytest.approx(stats.chi2.sf(7**2 + 2**2 + 5**2, 2), rel=1e-6, abs=0)


def test_regions_with_one_effect_do_not_differ(tmp_path):
    card = trial(tmp_path, arms(a=with_z(0), b=with_z(6)), goals=["x"])
    assert [own["differs"] for own in card["by_region"]] == [False] * 3
    assert result(card, "x")["p_regions_differ"] == pytest.approx(1)


@pytest.mark.parametrize(("z", "outcome"), [(2.3, None), (2.45, "better")])
def test_a_metric_that_is_only_shown_shares_its_level_with_all(tmp_path, z, outcome):
    """The one goal needs a z of 1.96, and each of three metrics 2.39."""
    card = trial(tmp_path, planted(b={"goal": 2, "shown": z}), metrics=METRICS, goals=["goal"])
    assert (result(card, "goal")["outcome"], result(card, "shown")["outcome"]) == ("better", outcome)
