import json
from datetime import UTC, datetime, timedelta

import pandas as pd
import pytest
from kit import shop
from kit.workspaces import cli, run, write_config, write_table

from ab_assets import InputError, NotReadyError, Workspace

METRICS = {name: shop.METRICS[name] for name in ("revenue", "load_p90")}
NOW = datetime.now(UTC).replace(tzinfo=None)
TODAY = NOW.date()


def recent(folder, orders, due="3d", assigned=(5,), complete=None, one_file=False):
    """Rows at 00:01 on days counted back from today. Returns how many days back the region is complete."""
    settings = shop.config(["eu"], metrics={"revenue": METRICS["revenue"]})
    settings["regions"]["eu"]["due"] = due
    settings["experiments"]["trial"] = {"start": TODAY - timedelta(9), "variants": {"a": 1, "b": 1}}

    if one_file:
        settings["assignments"]["files"], settings["sources"]["orders"]["files"] = "assignments/a.csv", "orders/o.csv"

    def times(days):
        return [pd.Timestamp(TODAY - timedelta(back)) + timedelta(minutes=1) if back else NOW for back in days]

    write_table(folder / "eu/orders/o.csv", pd.DataFrame({"user_id": 1, "amount": 2, "ordered_at": times(orders)}))
    assignments = pd.DataFrame({"user_id": 1, "variant": "a", "assigned_at": times(assigned)})
    write_table(folder / "eu/assignments/a.csv", assignments)
    if complete:
        (folder / "eu/_COMPLETE").write_text(f"{TODAY - timedelta(complete)}\n")
    before = Workspace(write_config(folder, settings)).status()["regions"]["eu"]
    status = run(folder).status()
    assert status["regions"]["eu"]["complete_through"] == before["complete_through"]
    assert status["experiments"]["trial"]["merged_through"] == before["complete_through"]
    return (TODAY - datetime.fromisoformat(before["complete_through"]).date()).days, status["regions"]["eu"]["late"]


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        pytest.param({"orders": [5]}, (5, True), id="a row on the day, and due has passed"),
        pytest.param({"orders": [4]}, (4, False), id="the last day that is due"),
        pytest.param({"orders": [5, 2], "assigned": [5, 2]}, (4, False), id="a row at 00:01 of a day not yet due"),
        pytest.param({"orders": [5, 0], "assigned": [5, 0]}, (4, False), id="a row after the day waits for due"),
        pytest.param({"orders": [5, 0], "assigned": [5, 0], "one_file": True}, (1, False), id="but not in one file"),
        pytest.param({"orders": [5, -26_000]}, (5, True), id="a row dated 2099"),
        pytest.param({"orders": [5, 0], "assigned": [8]}, (4, False), id="enrolment closed: held back until due"),
        pytest.param({"orders": [5, 0], "complete": 7}, (7, True), id="_COMPLETE holds back"),
        pytest.param({"orders": [5], "complete": 1}, (1, False), id="_COMPLETE moves on"),
    ],
)
def test_which_day_a_region_has(tmp_path, case, expected):
    assert recent(tmp_path, **case) == expected


def progress(status):
    return tuple(status["experiments"]["trial"][key] for key in ("merged_through", "waiting_for"))


def test_a_late_region_holds_the_merge_back_and_no_scorecard_is_partial(tmp_path):
    regions = shop.split(shop.rows(0), ["eu", "us"])
    shop.deliver(tmp_path / "eu", regions["eu"])
    write_config(tmp_path, shop.config(regions, metrics=METRICS))
    assert "waiting for" in cli(tmp_path, "run").stderr
    cli(tmp_path, "show", "trial", status=3)

    shop.deliver(tmp_path / "us", regions["us"], last=shop.day(1))
    workspace = run(tmp_path)
    status = json.loads(cli(tmp_path, "status", "--format", "json").stdout)
    assert progress(status) == ("2026-03-02", ["us"])
    assert [(r["complete_through"], r["late"]) for r in status["regions"].values()] == [
        ("2026-03-04", False),
        ("2026-03-02", True),
    ]
    assert "late: 2026-03-03" in cli(tmp_path, "status").stdout
    assert workspace.scorecard("trial", region="eu").to_dict()["day"] == "2026-03-04"
    with pytest.raises(NotReadyError):
        workspace.scorecard("trial", shop.day(2))

    shop.deliver(tmp_path / "us", regions["us"], first=shop.day(2))
    assert progress(run(tmp_path).status()) == ("2026-03-04", [])


def test_a_broken_region_or_metric_stops_only_what_needs_it(tmp_path):
    regions = shop.split(shop.rows(0), ["eu", "us"])
    settings = shop.config(regions, metrics=METRICS | {"typo": {"kind": "mean", "source": "orders", "sum": "amont"}})
    trial = settings["experiments"]["trial"] | {"metrics": ["load_p90"]}
    settings["experiments"] = {
        "trial": trial,
        "eu_only": trial | {"regions": ["eu"]},
        "mistyped": trial | {"regions": ["eu"], "goals": ["typo"]},
    }
    shop.lay_out(tmp_path, regions, settings)
    (tmp_path / "us/views/2026-03-02.parquet").write_text("half a file")
    errors = cli(tmp_path, "run", status=2).stderr
    assert "us/views/2026-03-02.parquet" in errors
    assert "Did you mean `amount`" in errors
    merged = {name: state["merged_through"] for name, state in Workspace(tmp_path).status()["experiments"].items()}
    assert merged == {"trial": None, "eu_only": "2026-03-04", "mistyped": None}


def test_a_pattern_that_misses_the_files_is_an_error_and_not_a_wait(tmp_path):
    settings = shop.config(["eu"], metrics=METRICS)
    settings["sources"]["orders"]["files"] = "order/*"
    with pytest.raises(InputError, match=r"sources.orders.files.*orders/2026"):
        run(shop.lay_out(tmp_path, {"eu": shop.rows(0)}, settings))
