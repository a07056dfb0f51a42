"""Splits that change over time or by region: declared, undeclared, and too small to leave a region."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from kit.workspaces import result, run, write_config
from ruamel.yaml import YAML
from small_trials import SPEND, day, orders_of, trial, write_trial

from ab_assets import InputError, Workspace
from ab_assets.boundary.parcel import Parcel, Stratum, Tally
from ab_assets.scorecard.health import health_of
from ab_assets.scorecard.pairs import merged

RAMP = [{"from": "2026-03-01", "variants": {"a": 90, "b": 10}}, {"from": "2026-03-08", "variants": {"a": 50, "b": 50}}]


def entrants(shares, units=1500, region=None, seed=0):
    """A/A, with the treatment's share for each day. Later entrants have had less time, and so have a lower `x`."""
    random, days = np.random.default_rng(seed), np.repeat(np.arange(len(shares)), units)
    users = pd.DataFrame({"user": seed * 10**6 + np.arange(len(days)), "entered": [day(number + 1) for number in days]})
    users["variant"] = np.where(random.random(len(days)) < np.array(shares)[days], "b", "a")
    users["x"] = random.poisson(len(shares) - days + 5 * (days % 2))
    return users.assign(region=region) if region else users


def drafted(card):
    return YAML(typ="base").load(re.search("`phases: (.*)`", card["reason"])[1])


@pytest.mark.parametrize(
    ("shares", "declared"),
    [([0.1] * 7 + [0.5] * 7, {"a": 70, "b": 30}), ([0.4, 0.6] * 7, {"a": 50, "b": 50})],
    ids=["a ramp", "opposite splits by day"],
)
def test_an_undeclared_change_of_split_is_unhealthy_and_its_draft_mends_it(tmp_path, shares, declared):
    users = entrants(shares)
    card = trial(tmp_path, users, variants=declared, goals=["x"])
    assert result(card, "x")["p"] < 1e-6
    assert (card["health"]["sample_ratio"]["p"] > 0.01, card["verdict"]) == (True, "unhealthy")
    changes = [number for number, share in enumerate(shares) if number == 0 or share != shares[number - 1]]
    expected = [(str(day(number + 1).date()), round(100 * shares[number])) for number in changes]
    assert [(phase["from"], float(phase["variants"]["b"])) for phase in drafted(card)] == expected
    card = trial(tmp_path, users, variants=declared, goals=["x"], phases=drafted(card))
    assert (card["verdict"], result(card, "x")["p"] > 0.05) == ("wait", True)


def test_the_draft_gives_each_region_its_own_ramp(tmp_path):
    users = pd.concat([entrants([0.1, 0.5, 0.5], 2000, "eu"), entrants([0.1, 0.1, 0.5], 2000, "us", seed=1)])
    phases = drafted(trial(tmp_path, users))
    found = [(phase["regions"], phase["from"][-2:], phase["variants"]["b"]) for phase in phases]
    assert found == [(["eu"], "01", "10"), (["eu"], "02", "50"), (["us"], "01", "10"), (["us"], "03", "50")]
    assert trial(tmp_path, users, phases=phases)["health"]["sample_ratio"]["ok"]


def test_a_steady_loss_is_not_taken_for_a_ramp(tmp_path):
    check = trial(tmp_path, entrants([0.46] * 5))["health"]["sample_ratio"]
    assert (check["ok"], check["phases"]) == (False, None)


def test_a_trigger_that_the_treatment_affects_fails_the_sample_ratio(tmp_path):
    users = entrants([0.5] * 2, 3000)
    seen = users[np.random.default_rng(1).random(len(users)) < np.where(users.variant == "b", 0.6, 0.5)]
    orders = orders_of(*zip(seen.user, seen.entered, seen.x, strict=True))
    card = trial(tmp_path, users, orders, {"spend": SPEND}, trigger={"source": "orders"})
    check = card["health"]["sample_ratio"]
    assert (check["p_assigned"] > 0.05, check["p"] < 1e-4, card["verdict"]) == (True, True, "unhealthy")
    assert "the treatment affects the `trigger`" in card["reason"]


def test_a_stratum_with_a_small_arm_stays_in_its_region(tmp_path):
    us = entrants([0.1] * 7 + [0.5] * 2, 100, "us", seed=1)
    eu = entrants([0.1] * 7 + [0.5] * 2, 100, "eu")
    is_early = eu.entered < day(8)
    early = pd.concat([eu[is_early & (eu.variant == "a")].head(30), eu[is_early & (eu.variant == "b")].head(3)])
    options = {"top": {"min_units": 5}, "phases": RAMP}
    card = trial(tmp_path / "small", pd.concat([us, early.assign(x=10**6), eu[~is_early]]), **options)
    without = trial(tmp_path / "without", pd.concat([us, eu[~is_early]]), **options)
    assert (card["units"], card["results"]) == (without["units"], without["results"])
    assert [caution for caution in card["cautions"] if "that eu assigned at 90/10 are left out" in caution]
    for path in (tmp_path / "small/.ab/exchange/eu").rglob("*09.statistics.json"):
        assert list(json.loads(path.read_text())["strata"]) == ["0"]
        break
    else:
        pytest.fail("no parcel was exported")


def test_arms_that_never_ran_together_are_not_compared(tmp_path):
    phases = [{"from": "2026-03-01", "variants": {"a": 1}}, {"from": "2026-03-02", "variants": {"b": 1}}]
    found = result(trial(tmp_path, entrants([0, 1], 100), phases=phases), "x")
    assert (found["p"], found["diff"], found["control"]["units"]) == (None, None, 100)
    assert "No phase has units in both arms" in found["note"]


def test_summaries_give_each_phase_its_own_lines(tmp_path):
    users = entrants([0.1] * 7 + [0.5] * 2, 100, "eu")
    expected = result(trial(tmp_path / "rows", users, phases=RAMP), "x")
    lines = users.assign(phase=1 + (users.entered >= day(8))).groupby(["phase", "variant"], as_index=False).x
    lines = lines.agg(units="size", mean="mean", sd="std").assign(experiment="trial", day="2026-03-09", metric="x")
    experiment = {"start": "2026-03-01", "variants": {"a": 1, "b": 1}, "phases": RAMP}
    config = {"regions": {"eu": {"summaries": "eu.csv"}}, "metrics": {"x": {"kind": "mean"}}}
    folder = write_config(tmp_path / "summaries", config | {"experiments": {"trial": experiment}})
    lines.to_csv(folder / "eu.csv", index=False)
    found = result(run(folder).scorecard("trial"), "x")
    assert [found[key] for key in ("diff", "se")] == pytest.approx([expected[key] for key in ("diff", "se")], rel=1e-9)
    lines.head(2).drop(columns="phase").to_csv(folder / "eu.csv", index=False)
    with pytest.raises(InputError, match=r"line 2: `phase` must say under which"):
        run(folder)


@pytest.mark.parametrize(
    ("daily", "phases", "trigger"),
    [(20, RAMP, None), (3000, RAMP, {"where": "x > 0"})],
    ids=["a small ramp", "a ramp with a trigger"],
)
def test_clean_splits_are_ever_unhealthy_in_at_most_2_percent_over_14_looks(tmp_path, daily, phases, trigger):
    runs = 1000
    folder = write_trial(tmp_path, entrants([0.5], 3), phases=phases, trigger=trigger)
    experiment, random = Workspace(folder).host().experiment("trial"), np.random.default_rng(1)
    alarms = sum(_ever_unhealthy(experiment, daily, random) for _ in range(runs))
    assert alarms <= 0.02 * runs


def _ever_unhealthy(experiment, daily, random):
    tallies = dict.fromkeys(experiment.regions, Tally((0, 0)))
    for today in (day(number).date() for number in range(1, 15)):
        for region in tallies:
            start = experiment.calendar.start_of(today)
            stratum = [own for since, own in experiment.phases.schedule(region) if since <= start][-1]
            assigned = random.multinomial(daily, np.array(experiment.splits[stratum], float))
            entered = tuple(random.binomial(assigned, 0.3 if experiment.trigger else 1).tolist())
            tallies[region] += Tally(
                entered, strata={stratum: Stratum(entered, {str(today): tuple(assigned.tolist())})}
            )
        parcels = [Parcel(region, "trial", today, "", tally) for region, tally in tallies.items()]
        if not health_of(experiment, parcels, merged(experiment, parcels))["sample_ratio"]["ok"]:
            return True
    return False
