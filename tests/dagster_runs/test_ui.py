"""`dagster dev` with the repository's own files, in Chromium. AB_ASSETS_SCREENSHOTS names a folder for pictures."""

import os
import shutil
import sys
from pathlib import Path

import dagster as dg
from kit import shop
from kit.dagster_home import free_port, instance, is_listening, materialize, serving, wait_until, with_home
from kit.workspaces import REPOSITORY, cli, write_config
from playwright.sync_api import expect, sync_playwright

OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


def test_a_late_day_turns_from_red_to_green_when_materialised_in_the_ui(tmp_path):
    regions, port = shop.split(shop.rows(0), ["eu", "us"]), free_port()
    shop.deliver(tmp_path / "eu", regions["eu"])
    shop.deliver(tmp_path / "us", regions["us"], last=shop.day(2))
    settings = shop.config(regions, metrics={"revenue": shop.METRICS["revenue"]})
    cli(write_config(tmp_path, settings), "run")
    materialize(tmp_path, "us/arrival", "2026-03-04...2026-03-04", status=1)
    pictures = Path(os.environ.get("AB_ASSETS_SCREENSHOTS", tmp_path))
    workspace, address = str(REPOSITORY / "workspace.yaml"), f"http://127.0.0.1:{port}"
    command = [sys.executable, "-m", "dagster", "dev", "-w", workspace, "--host", "127.0.0.1", "--port", str(port)]
    environment = with_home(tmp_path) | {"AB_ASSETS_CONFIG": str(tmp_path / "ab.yaml")}

    with serving(tmp_path, command, environment), sync_playwright() as playwright:
        wait_until(lambda: is_listening(port), "the webserver starts")
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE)
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        page.set_default_timeout(60_000)
        page.route(lambda url: not url.startswith(address), lambda route: route.abort())

        def graphql(query):
            return page.request.post(f"{address}/graphql", data={"query": query}).json()["data"]

        # Or the sensor would get there before the click.
        selector = '{repositoryName: "__repository__", repositoryLocationName: "ab_assets", sensorName: "us_due"}'
        sensor = graphql(f"{{ sensorOrError(sensorSelector: {selector}) {{ ... on Sensor {{ id }} }} }}")
        graphql(f'mutation {{ stopSensor(id: "{sensor["sensorOrError"]["id"]}") {{ __typename }} }}')

        late_day = f"{address}/assets/us/arrival?view=partitions&partition=2026-03-04"
        page.goto(late_day)
        expect(page.get_by_text("Failed (1)")).to_be_visible(timeout=90_000)
        expect(page.get_by_text("Materialized (3)")).to_be_visible()
        page.get_by_text("View logs").wait_for()
        page.screenshot(path=pictures / "late-day-red.png")

        shop.deliver(tmp_path / "us", regions["us"], first=shop.day(3))
        page.get_by_role("button", name="Materialize").first.click()
        page.get_by_role("dialog").get_by_role("button", name="Launch 1 run").click()

        def green():
            page.wait_for_timeout(100)  # the page's requests pass its route only while Playwright is called
            with instance(tmp_path) as dagster:
                return "2026-03-04" in dagster.get_materialized_partitions(dg.AssetKey(["us", "arrival"]))

        wait_until(green, "the run from the UI ends", 90)
        page.goto(late_day)
        expect(page.get_by_text("Materialized (4)")).to_be_visible(timeout=90_000)
        expect(page.get_by_text("Failed (0)")).to_be_visible()
        page.get_by_text("delay (hours)").first.wait_for()
        page.screenshot(path=pictures / "late-day-green.png")

        page.goto(f"{address}/assets/global/scorecard?view=partitions&partition=2026-03-03")
        page.get_by_text("Show Markdown").first.click()
        expect(page.get_by_role("dialog").get_by_role("table").filter(has_text="revenue").first).to_be_visible()
        page.screenshot(path=pictures / "preview.png", animations="disabled")

        # The running definitions have no partition for its first day, and no one reloads them.
        settings["experiments"]["earlier"] = settings["experiments"]["trial"] | {
            "start": shop.day(-1),
            "regions": ["eu"],
        }
        write_config(tmp_path, settings)
        merged = tmp_path / ".ab/global/scorecards/earlier"
        wait_until(lambda: len(list(merged.glob("2026*"))) == 5, "a new experiment is picked up", 90)
