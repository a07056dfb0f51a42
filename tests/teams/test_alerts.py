"""Alerts, through Apprise to a local server."""

import pytest
from kit import shop, teams
from kit.webhook import webhook
from kit.workspaces import run, write_config

from ab_assets import InputError, Workspace


@pytest.fixture
def chat(monkeypatch):
    with webhook() as server:
        monkeypatch.setenv("TEAM_CHAT_URL", server.url)
        yield server


@pytest.fixture
def settings():
    return teams.config(notify=["${TEAM_CHAT_URL}"])


def test_a_first_backfill_sends_only_the_newest_state_and_only_once(tmp_path, chat, settings):
    card = run(teams.company(tmp_path, settings)).scorecard("trial").to_dict()
    run(tmp_path)
    assert [(each["title"], each["message"]) for each in chat.messages] == [
        ("trial: ship", f"As of 2026-03-04: {card['reason']}")
    ]
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and b"secret-token" in path.read_bytes()]


def test_lateness_a_changed_verdict_ill_health_and_a_hold_are_each_sent_once(tmp_path, chat, settings):
    def news():
        before = len(chat.messages)
        for _ in range(2):
            try:
                run(tmp_path)
            except InputError as error:
                assert "held" in str(error)
        return {each["title"]: each["message"] for each in chat.messages[before:]}, len(chat.messages) - before

    write_config(tmp_path, settings)
    teams.deliver(tmp_path, "eu", 0)
    sent, count = news()
    assert ("lacks 2026-03-01" in sent["Region us is late"], count) == (True, 1)
    teams.deliver(tmp_path, "us", 1)
    assert list(news()[0]) == ["trial: ship"]

    settings["experiments"]["trial"]["variants"] = {"a": 3, "b": 1}
    write_config(tmp_path, settings)
    sent, count = news()
    assert ("sample_ratio" in sent["trial: unhealthy"], "changed from ship" in sent["trial: unhealthy"], count) == (
        1,
        1,
        1,
    )

    (tmp_path / "eu/orders/2026-03-02.parquet").unlink()
    sent, count = news()
    assert ("2026-03-02" in sent["Region eu is held up"], count) == (True, 1)


def test_a_server_that_refuses_or_hangs_stops_nothing_and_is_tried_again(tmp_path, chat, settings):
    with webhook() as other:
        settings["notify"] = [f"{other.url}?rto=0.3", *settings["notify"]]
        teams.company(tmp_path, settings)
        for other.mood in ("refuse", "hang"):
            workspace = run(tmp_path)
            assert workspace.scorecard("trial").to_dict()["verdict"] == "ship"
            assert "URL 1 of `notify`" in workspace.status()["problems"][0]
        other.mood = "accept"
        assert run(tmp_path).status()["problems"] == []
        assert other.attempts == ["refuse", "hang", "accept"]
        assert other.titles == chat.titles == ["trial: ship"]


def test_nothing_is_sent_unless_it_is_configured_or_from_a_regions_host(tmp_path, chat, settings, monkeypatch):
    run(teams.company(tmp_path, teams.config()))
    monkeypatch.delenv("TEAM_CHAT_URL")
    run(write_config(tmp_path, settings), "eu")
    assert not chat.attempts
    with pytest.raises(InputError, match=r"line \d+: notify: the environment variable TEAM_CHAT_URL is not set"):
        run(tmp_path)
    monkeypatch.setenv("TEAM_CHAT_URL", "nonsense://secret-token")
    with pytest.raises(InputError, match="Apprise does not know this URL") as refusal:
        run(tmp_path)
    assert "secret-token" not in str(refusal.value)
    assert Workspace(tmp_path).scorecard("trial", shop.day(3))
