"""Decisions that stay, and verdicts that do not change without a word."""

import json
import logging

import pytest
from kit import shop, teams
from kit.workspaces import cli, run, write_config

from ab_assets import InputError, NotReadyError, Workspace
from ab_assets.pipeline.run import sum_up
from ab_assets.pipeline.sides import Sides


def test_a_decided_scorecard_is_the_same_after_edits_restatements_and_removal(tmp_path):
    settings = teams.config(hold="0")
    settings["metrics"]["median"] = {"kind": "percentile", "at": 50, "source": "orders", "each": "amount"}
    settings["experiments"]["trial"]["owner"] = "payments"
    workspace = run(teams.company(tmp_path, settings), posteriors=True)
    open_card = workspace.scorecard("trial").to_dict()
    cli(tmp_path, "decide", "trial", "ship", "--why", "Revenue is up <b>a lot</b>")

    def shown():
        scorecard = run(tmp_path, posteriors=True).scorecard("trial")
        page = (tmp_path / ".ab/global/pages/experiments/trial.html").read_text()
        assert not list(tmp_path.glob(".ab/exchange/*/*/*.distributions.*"))
        return scorecard.to_dict(), scorecard.sources, workspace.scorecard("trial", shop.day(1)).to_dict(), page

    frozen = shown()
    assert frozen[0] | {"decision": None} == open_card
    expected = {"choice": "ship", "variant": "b", "why": "Revenue is up <b>a lot</b>", "day": "2026-03-04"}
    assert frozen[0]["decision"].items() >= expected.items()

    settings["metrics"]["revenue"] = settings["metrics"]["revenue"] | {"cap": 1}
    settings["experiments"]["trial"]["owner"] = "someone else"
    write_config(tmp_path, settings)
    assert shown() == frozen
    teams.deliver(tmp_path, "eu", 0, gain=-9)
    assert shown() == frozen
    write_config(tmp_path, settings | {"experiments": {}})
    assert shown() == frozen
    assert json.loads(cli(tmp_path, "show", "trial", "--format", "json").stdout) == frozen[0]
    assert "ship (decided: ship)" in cli(tmp_path, "status").stdout

    write_config(tmp_path, settings | {"experiments": {"trial": {"strat": 1}}})
    assert Workspace(tmp_path).scorecard("trial").to_dict() == frozen[0]

    write_config(tmp_path, settings)
    cli(tmp_path, "decide", "trial", "--undo")
    reopened = run(tmp_path).scorecard("trial").to_dict()
    assert (reopened["decision"], reopened["verdict"] != "ship") == (None, True)


def test_an_experiment_decided_early_waits_for_nobody(tmp_path):
    write_config(tmp_path, teams.config(["eu"]))
    teams.deliver(tmp_path, "eu", 0, last=shop.day(1))
    workspace = run(tmp_path)
    assert workspace.status()["regions"]["eu"]["late"]
    workspace.decide("trial", "stop", "The team has moved on")
    status = workspace.status()
    assert (status["regions"]["eu"]["late"], status["experiments"]["trial"]["waiting_for"]) == (False, [])
    teams.deliver(tmp_path, "eu", 0)
    assert run(tmp_path).scorecard("trial").to_dict()["day"] == "2026-03-02"


def test_what_cannot_be_decided_is_refused(tmp_path):
    workspace = Workspace(teams.company(tmp_path, teams.config(["eu"])))
    with pytest.raises(NotReadyError):
        workspace.decide("trial", "ship", "Why not")
    run(tmp_path)
    for arguments, message in [
        (("trial", "ship", " "), "--why"),
        (("trial", "launch", "x"), "one of ship, stop, inconclusive"),
        (("trial", "ship", "x", "a"), "no treatment `a`"),
        (("trial", "stop", "x", "b"), "the arm that ships"),
        (("trail", "ship", "x"), "Did you mean `trial`"),
        (("trial",), "or else --undo"),
    ]:
        with pytest.raises(InputError, match=message):
            workspace.decide(*arguments)
    with pytest.raises(InputError, match="not decided"):
        workspace.decide("trial", undo=True)
    workspace.decide("trial", "inconclusive", "x")
    with pytest.raises(InputError, match="Reopen it with --undo"):
        workspace.decide("trial", "ship", "x")


def test_a_damaged_decision_is_reported_and_nothing_is_merged_over_it(tmp_path):
    run(teams.company(tmp_path, teams.config(["eu"]))).decide("trial", "ship", "x")
    record, card = (
        tmp_path / ".ab/global/decisions/trial.json",
        tmp_path / ".ab/global/scorecards/trial/2026-03-04.json",
    )
    record.write_bytes(record.read_bytes().replace(b'"ship"', b'"stop"'))
    before = card.read_bytes()
    teams.deliver(tmp_path, "eu", 0, gain=0)
    for attempt in (lambda: run(tmp_path, posteriors=True), lambda: Workspace(tmp_path).scorecard("trial")):
        with pytest.raises(InputError, match="holds a decision, is damaged"):
            attempt()
    assert card.read_bytes() == before


@pytest.mark.parametrize("change", ["edit", "restatement", "restatement after a withdrawal"])
def test_run_status_and_the_page_say_that_an_ended_experiments_verdict_changed(tmp_path, caplog, change):
    settings = teams.config(["eu"])
    workspace = run(teams.company(tmp_path, settings))
    assert workspace.scorecard("trial").to_dict()["verdict"] == "ship"
    if change == "edit":
        settings["metrics"]["revenue"] = settings["metrics"]["revenue"] | {"where": "amount < 15"}
        write_config(tmp_path, settings)
    else:
        if "withdrawal" in change:
            (tmp_path / "eu/_COMPLETE").write_text("2026-03-02")
            assert run(tmp_path).scorecard("trial").to_dict()["day"] == "2026-03-02"
            (tmp_path / "eu/_COMPLETE").unlink()
        teams.deliver(tmp_path, "eu", 0, gain=-5)
    run(tmp_path, posteriors=True)
    (note,) = workspace.status()["experiments"]["trial"]["notes"]
    assert "2026-03-04 changed from ship to" in note
    assert ("revenue was edited" if change == "edit" else "restated") in note
    assert note in workspace.scorecard("trial").to_dict()["cautions"]
    assert "changed from ship" in (tmp_path / ".ab/global/pages/experiments/trial.html").read_text()
    with caplog.at_level(logging.INFO, "ab_assets"):
        sum_up(Sides.open(workspace.host()))
    assert f"trial: {note}" in caplog.messages
