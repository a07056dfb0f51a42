"""Dagster's view, against the real daemon and through the webserver, with no `run` typed.

The tests of one class share a daemon, and each leaves the workspace as it found it. AB_ASSETS_SCREENSHOTS names a
folder for pictures.
"""

import copy
import os
import shutil
import signal
import sys
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from types import SimpleNamespace

import dagster as dg
import pytest
from kit import shop, teams
from kit.dagster_home import Ui, free_port, instance, is_listening, serving, wait_until, with_home
from kit.teams import DAYS
from kit.webhook import webhook
from kit.workspaces import REPOSITORY, run, write_config
from playwright.sync_api import expect, sync_playwright

from ab_assets import Workspace

OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
GREEN, RED = dict.fromkeys(DAYS, "green"), dict.fromkeys(DAYS, "red")
TODAY = str(datetime.now(UTC).date())


@contextmanager
def started(folder, command=None, environment=None):
    port = free_port()
    command = [sys.executable, "-m", *(command or ["ab_assets", "ui"]), "--port", str(port)]
    with serving(folder, command, environment) as process:
        wait_until(lambda: is_listening(port), "the webserver starts")
        yield Ui(port), process


@contextmanager
def browsing(ui, path, picture):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE)
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        page.set_default_timeout(120_000)
        expect.set_options(timeout=120_000)
        page.route(lambda url: not url.startswith(ui.address), lambda route: route.abort())
        page.goto(f"{ui.address}/{path}")
        yield page
        if folder := os.environ.get("AB_ASSETS_SCREENSHOTS"):
            page.screenshot(path=Path(folder) / f"{picture}.png", animations="disabled")


def shows(ui, expected, what):
    wait_until(lambda: ui.colours().items() >= expected.items(), lambda: f"{what}: {ui.colours()}")


def all_is_well(ui):
    def well():
        return (
            all(days == GREEN for days in ui.colours().values()) and not ui.failed_checks() and not ui.unsynced(DAYS[3])
        )

    wait_until(well, lambda: f"all turns green: {ui.colours()} {ui.failed_checks()} {ui.unsynced(DAYS[3])}")


def failure_of(folder, asset):
    """The message of the run that a red day links to."""
    with instance(folder) as dagster:
        (record,) = dagster.get_asset_records([dg.AssetKey(asset.split("/"))])
        events = dagster.all_logs(record.asset_entry.last_run_id, dg.DagsterEventType.STEP_FAILURE)
    return events[0].dagster_event.step_failure_data.user_failure_data.description if events else ""


@pytest.fixture(scope="class")
def host(tmp_path_factory):
    folder, settings = tmp_path_factory.mktemp("host"), teams.config(["eu-west", "eu_west"], hold="0")
    settings["metrics"]["median"] = {"kind": "percentile", "at": 50, "source": "orders", "each": "amount"}
    trial = settings["experiments"]["trial"]
    settings["experiments"] |= {f"trial_{number}": trial for number in range(2, 7)}
    settings["experiments"]["running"] = {"start": TODAY, "variants": trial["variants"], "metrics": "revenue"}
    with_home(teams.company(folder, settings))
    with (folder / ".ab/dagster/dagster.yaml").open("a") as file:
        file.write(f"storage: {{sqlite: {{base_dir: {folder / 'own-storage'}}}}}\n")
    with started(folder) as (ui, process):
        all_is_well(ui)
        yield SimpleNamespace(folder=folder, settings=settings, ui=ui)
        process.terminate()
        assert process.wait(120) == 0


class TestOneHost:
    """Its storage is the team's own, and Dagster would give its two regions one name."""

    def test_own_storage_and_regions_whose_names_differ_by_a_dash(self, host, tmp_path):
        assert {"eu-west/statistics", "eu_west/statistics", "global/posteriors"} <= host.ui.colours().keys()
        expected = run(teams.company(tmp_path, host.settings))
        shop.assert_same_days(Workspace(host.folder), expected, 4)
        wait_until(lambda: not list(host.folder.glob(".ab/exchange/*/*/*.distributions.*")), "distributions expire")
        Workspace(host.folder).backfill(DAYS[3], DAYS[3], "eu-west")
        assert list(host.folder.glob("own-storage/history/runs.db"))
        assert not list(host.folder.glob(".ab/dagster/history/**/*.db"))

    def test_the_preview_has_a_short_line_for_each_of_six_experiments(self, host):
        with browsing(host.ui, f"assets/global/scorecard?view=partitions&partition={DAYS[3]}", "preview") as page:
            lines = page.get_by_role("listitem").filter(has_text="Page: ")
            expect(lines).to_have_count(6)
            reason = Workspace(host.folder).scorecard("trial_6").to_dict()["reason"]
            expect(lines.last).to_have_text(f"trial_6: ship. {reason} Page: pages/experiments/trial_6.html")
            expect(lines.first).to_be_in_viewport()

    def test_a_malformed_file_is_red_and_named_and_all_clears_once_it_is_mended(self, host):
        ui, bad = host.ui, host.folder / "eu-west/orders/bad.parquet"
        bad.write_text("half a file")
        shows(
            ui, {"eu-west/raw/orders": RED, "eu-west/raw/assignments": GREEN, "eu_west/raw/orders": GREEN}, "it is red"
        )
        assert "bad.parquet" in failure_of(host.folder, "eu-west/raw/orders")
        assert "bad.parquet" in Workspace(host.folder).status()["regions"]["eu-west"]["problems"][0]
        for check in ("eu-west/statistics/all_experiments", "global/scorecard/all_experiments"):
            wait_until(lambda check=check: "bad.parquet" in ui.failed_checks().get(check, ""), "the check names it")
        with browsing(ui, f"assets/eu-west/raw/orders?view=partitions&partition={DAYS[3]}", "malformed") as page:
            expect(page.get_by_text("Failed (4)")).to_be_visible()
            page.get_by_text("View logs").first.click()
            page.get_by_text("bad.parquet").first.wait_for()

        by_hand = ui.launch(
            assets=["eu-west/raw/orders", "eu-west/statistics"], days=(DAYS[0], "2026-03-06")
        )  # two are not due
        assert ui.outcome(by_hand) == "FAILURE"
        bad.unlink()
        all_is_well(ui)

    def test_latest_is_skipped_while_it_is_not_due(self, host):
        with browsing(host.ui, "assets/eu-west/arrival?view=partitions", "latest") as page:
            page.get_by_role("button", name="Materialize").first.click()
            page.get_by_role("dialog").get_by_role("button", name="Latest").click()
            with page.expect_response(lambda response: "LaunchPipelineExecution" in response.url) as launch:
                page.get_by_role("dialog").get_by_role("button", name="Launch 1 run").click()
            clicked = launch.value.json()["data"]["launchPipelineExecution"]["run"]["id"]
        assert host.ui.outcome(clicked) == "SUCCESS"
        assets = [*host.ui.colours(), "global/pages"]
        assert host.ui.outcome(host.ui.launch(assets=assets, days=(TODAY, TODAY))) == "SUCCESS"
        assert all(days == GREEN for days in host.ui.colours().values())

    def test_days_that_a_region_loses_are_held_and_after_accept_not_green(self, host):
        ui, lost = host.ui, GREEN | dict.fromkeys(DAYS[2:], "red")
        for day in DAYS[2:]:
            (host.folder / f"eu_west/orders/{day}.parquet").unlink()
        shows(ui, {"eu_west/raw/orders": lost}, "the held days turn red")
        assert "held" in ui.failed_checks()["eu_west/statistics/all_experiments"]
        assert (
            ui.outcome(ui.launch("accept", config={"ops": {"accept_files": {"config": {"region": "eu_west"}}}}))
            == "SUCCESS"
        )
        assets = ("eu_west/arrival", "eu_west/statistics", "eu_west/scorecard", "global/scorecard", "global/posteriors")
        shows(ui, dict.fromkeys(assets, lost) | {"eu-west/scorecard": GREEN}, "withdrawn days turn red")
        status = Workspace(host.folder).status()
        assert (status["regions"]["eu_west"]["missing_day"], status["experiments"]["trial"]["merged_through"]) == (
            DAYS[2],
            DAYS[1],
        )
        with browsing(ui, f"assets/global/scorecard?view=partitions&partition={DAYS[3]}", "withdrawn") as page:
            expect(page.get_by_text("Failed (2)")).to_be_visible()
            page.get_by_text("No experiment has a scorecard for this day.").first.wait_for()
            expect(page.get_by_text("6 ship")).to_have_count(0)
        teams.deliver(host.folder, "eu_west", 1)
        all_is_well(ui)

    def test_the_failed_check_of_an_experiment_goes_with_it(self, host):
        edited = copy.deepcopy(host.settings)
        edited["experiments"]["skewed"] = edited["experiments"]["trial"] | {
            "variants": {"a": 3, "b": 1},
            "regions": "eu-west",
        }
        write_config(host.folder, edited)
        wait_until(
            lambda: "skewed" in host.ui.failed_checks().get("global/scorecard/sample_ratio", ""), "the check fails"
        )
        write_config(host.folder, host.settings)
        all_is_well(host.ui)


def test_alerts_new_regions_and_killed_runs_through_a_restart(tmp_path):
    settings = teams.config(["eu"], notify="${TEAM_CHAT_URL}")
    teams.company(tmp_path, settings)
    with ExitStack() as stack:
        chat = stack.enter_context(webhook())
        environment, chat.mood = os.environ | {"TEAM_CHAT_URL": chat.url}, "refuse"
        with started(tmp_path, environment=environment) as (ui, process):
            wait_until(lambda: chat.attempts, "an alert is refused")
            chat.mood = "hang"
            all_is_well(ui)
            wait_until(lambda: "hang" in chat.attempts, "it is tried again")
            chat.mood = "accept"
            wait_until(lambda: chat.messages, "it goes through")

            write_config(tmp_path, teams.config(["eu", "us"], notify="${TEAM_CHAT_URL}"))
            shows(ui, {"us/arrival": RED, "global/scorecard": RED, "global/posteriors": RED}, "a new region is overdue")
            wait_until(lambda: "Region `us` lacks 2026-03-01" in ui.sensor_says("global_due"), "the sensor names it")
            wait_until(lambda: len(chat.messages) == 2 and not Workspace(tmp_path).status()["problems"], "it is told")

            killed = ui.launch(assets=["eu/statistics"], days=(DAYS[0], DAYS[3]))
            with instance(tmp_path) as dagster:
                wait_until(lambda: ".dagster/grpc_info" in dagster.get_run_by_id(killed).tags, "it starts", pause=0.02)
                os.killpg(process.pid, signal.SIGKILL)
                assert not dagster.get_run_by_id(killed).is_finished
                pod = slow_pod(dagster)

        with started(tmp_path, environment=environment) as (ui, _):
            teams.deliver(tmp_path, "us", 1, gain=-30)
            all_is_well(ui)
            wait_until(lambda: len(chat.messages) == 3, "the new verdict is told")
            assert (ui.status(killed), ui.status(pod)) == ("FAILURE", "STARTING")
    assert chat.titles == ["trial: ship", "Region us is late", "trial: stop"]


def slow_pod(dagster):
    """A run of ours that a cluster took ten minutes ago, and has not begun."""
    job = dg.GraphDefinition("scorecards").to_job()
    pod = dagster.create_run_for_job(job, status=dg.DagsterRunStatus.STARTING, tags={"ab-assets/scope": "elsewhere"})
    then = datetime.now(UTC).timestamp() - 600
    dagster.store_event(dg.EventLogEntry(None, 20, "Creating the pod", pod.run_id, then))
    return pod.run_id


def test_the_merges_host_rebuilds_a_deleted_history_and_says_who_is_late(tmp_path):
    """Under `dagster dev`, with the repository's own files."""
    teams.deliver(write_config(tmp_path, teams.config()), "eu", 0)
    teams.deliver(tmp_path, "us", 1, last=shop.day(1))
    Workspace(tmp_path).run()
    shutil.rmtree(tmp_path / ".ab/dagster/history")
    command = ["dagster", "dev", "-w", str(REPOSITORY / "workspace.yaml"), "--host", "127.0.0.1"]
    environment = with_home(tmp_path) | {"AB_ASSETS_CONFIG": str(tmp_path / "ab.yaml"), "AB_ASSETS_REGION": "global"}
    with started(tmp_path, command, environment) as (ui, _):
        merged = dict.fromkeys(DAYS[:2], "green")
        shows(ui, {"global/scorecard": merged | dict.fromkeys(DAYS[2:], "red"), "global/posteriors": merged}, "rebuilt")
        assert "Region `us` lacks 2026-03-03" in failure_of(tmp_path, "global/scorecard")
        wait_until(
            lambda: "Region `us` lacks 2026-03-03" in ui.sensor_says("global_due"), "the sensor names the region"
        )
        with browsing(ui, "assets/global/scorecard?view=checks&checkDetail=all_experiments", "late") as page:
            page.get_by_text("Region `us` lacks 2026-03-03").first.wait_for()
        teams.deliver(tmp_path, "us", 1)
        run(tmp_path, "us")
        all_is_well(ui)
