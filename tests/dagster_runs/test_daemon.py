"""The real daemon, with no command typed after it starts."""

import sys

import dagster as dg
from kit import shop
from kit.dagster_home import free_port, instance, is_listening, serving, wait_until
from kit.workspaces import run, write_config, write_table

from ab_assets import NotReadyError, Workspace

METRICS = {name: shop.METRICS[name] for name in ("revenue", "load_p90")}


def agrees(folder, expected, experiment="trial", days=range(4)):
    try:
        for day in map(shop.day, days):
            shop.assert_same(Workspace(folder).scorecard(experiment, day), expected.scorecard(experiment, day))
    except (NotReadyError, AssertionError):
        return False
    return True


def test_late_files_a_restatement_and_a_new_experiment_are_followed(tmp_path):
    regions, live, port = shop.split(shop.rows(0), ["eu", "us"]), tmp_path / "live", free_port()
    settings = shop.config(regions, metrics=METRICS, hold="0")
    expected = run(shop.lay_out(tmp_path / "first", regions, settings))
    shop.deliver(live / "eu", regions["eu"])
    shop.deliver(live / "us", regions["us"], last=shop.day(2))
    write_config(live, settings)

    def state(day):
        with instance(live) as dagster:
            arrival = dg.AssetKey(["us", "arrival"])
            partitions = dg.DailyPartitionsDefinition("2026-03-01")
            return getattr(dagster.get_status_by_partition(arrival, [day], partitions)[day], "name", None)

    with serving(live, [sys.executable, "-m", "ab_assets", "ui", "--port", str(port)]) as ui:
        wait_until(lambda: agrees(live, expected, days=range(3)), "the first three days merge")
        wait_until(lambda: state("2026-03-04") == "FAILED", "the missing day turns red")
        assert Workspace(live).status()["experiments"]["trial"] == {
            "merged_through": "2026-03-03",
            "waiting_for": ["us"],
        }

        shop.deliver(live / "us", regions["us"], first=shop.day(3))
        wait_until(lambda: agrees(live, expected), "the late day merges")
        wait_until(lambda: state("2026-03-04") == "MATERIALIZED", "the late day turns green")

        orders = regions["eu"]["orders"]
        restated = orders.ordered_at.dt.date == shop.day(1)
        orders.loc[restated, "amount"] *= 3
        settings["experiments"]["earlier"] = settings["experiments"]["trial"] | {"start": shop.day(-1)}
        expected = run(shop.lay_out(tmp_path / "second", regions, settings))
        assert not agrees(live, expected)
        write_table(live / "eu/orders/2026-03-02.parquet", orders[restated])
        write_config(live, settings)
        wait_until(lambda: agrees(live, expected), "the restatement reaches every later day")
        wait_until(lambda: agrees(live, expected, "earlier", range(-1, 4)), "the new experiment merges")
        wait_until(lambda: not list(live.glob(".ab/exchange/*/*/*.distributions.json")), "distributions expire")
        ui.terminate()
        assert ui.wait(60) == 0
        assert not is_listening(port)
