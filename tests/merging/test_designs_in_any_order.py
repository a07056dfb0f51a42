"""A design gives one result, however its units are split and in whatever order its rows come."""

import designs
import numpy as np
import pandas as pd
import pytest
from designs import ADJUSTED, METRICS, PHASES, TRIGGER
from kit import shop
from kit.workspaces import result, run, write_config, write_table

EVERYWHERE = PHASES[:2]  # the last is of one region, and so would differ between splits
SHOWN = ["conversion", "click_rate", "day_two_return", "load_p90", "revenue_p90_cap", "checkout"]


def config(regions, unit=None, **top):
    metrics = {name: METRICS[name] for name in SHOWN} | ADJUSTED
    design = {"phases": EVERYWHERE, "trigger": TRIGGER, "where": "age is distinct from 30", "unit": unit}
    return designs.config(regions, metrics, top, **design)


def assert_same_days(workspace, expected):
    shop.assert_same_days(workspace, expected, 4)
    card, other = (own.scorecard("trial").to_dict() for own in (workspace, expected))
    assert (card["assigned"], card["health"]["unmatched"]) == (other["assigned"], other["health"]["unmatched"])
    assert result(card, "checkout")["control"]["steps"] == pytest.approx(result(other, "checkout")["control"]["steps"])


@pytest.fixture(scope="module")
def tables():
    return designs.rows(7, phases=EVERYWHERE)


@pytest.fixture(scope="module", params=[None, "account_id"])
def unit(request):
    return request.param


@pytest.fixture(scope="module")
def whole(tmp_path_factory, tables, unit):
    return run(shop.lay_out(tmp_path_factory.mktemp("whole"), {"all": tables}, config(["all"], unit, shards=1)))


def test_regions_and_shards(tmp_path, tables, unit, whole):
    folder = shop.lay_out(tmp_path, designs.by_region(tables), config(designs.REGIONS, unit, shards=5))
    assert_same_days(run(folder), whole)


def test_day_by_day_and_then_late_rows_that_move_triggers(tmp_path, tables, unit, whole):
    views = tables["views"]
    late = (views.viewed_at.dt.date == shop.day(1)) & (np.arange(len(views)) % 2 == 0)
    write_config(tmp_path, config(["all"], unit, shards=2))
    for day in map(shop.day, range(4)):
        if day == shop.day(3):
            before = run(tmp_path).scorecard("trial", shop.day(1)).to_dict()["units"]
            write_table(tmp_path / "all/views/late.parquet", views[late])
            assert run(tmp_path).scorecard("trial", shop.day(1)).to_dict()["units"] != before
        shop.deliver(tmp_path / "all", tables | {"views": views[~late]}, None if day == shop.START else day, day)
        workspace = run(tmp_path)
    assert_same_days(workspace, whole)


def test_late_rows_of_an_earlier_step_restate_the_later_steps(tmp_path, tables):
    settings = designs.config(["all"], {"checkout": METRICS["checkout"]}, phases=EVERYWHERE, end=None)
    views = tables["views"]
    late = (views.viewed_at.dt.date == shop.day(0)) & views.clicked
    shop.deliver(tmp_path / "late/all", tables | {"views": views[~late]}, last=shop.day(2))
    run(write_config(tmp_path / "late", settings))
    write_table(tmp_path / "late/all/views/late.parquet", views[late])
    shop.deliver(tmp_path / "late/all", tables, first=shop.day(3))
    shop.assert_same_days(run(tmp_path / "late"), run(shop.lay_out(tmp_path / "whole", {"all": tables}, settings)), 4)


@pytest.mark.parametrize("unit", ["account_id"], indirect=True, scope="module")
def test_spark(tmp_path, tables, unit, whole):
    settings = config(["all"], unit, shards=2)
    settings["regions"]["all"] |= {"engine": "spark", "spark": {"master": "local[1]"}}
    assert_same_days(run(shop.lay_out(tmp_path, {"all": tables}, settings)), whole)


def test_verify_finds_nothing_amiss_with_regional_phases_a_trigger_and_home(tmp_path):
    tables = designs.rows(8)
    settings = designs.config(metrics={"checkout": METRICS["checkout"]}, phases=PHASES, trigger=TRIGGER)
    settings["assignments"]["home"] = "region"
    workspace = run(shop.lay_out(tmp_path / "regions", designs.by_region(tables), settings))
    shop.deliver(tmp_path / "copy", tables)
    assert not workspace.verify("trial").findings
    assert not workspace.verify("trial", against=tmp_path / "copy", region_column="region").findings


def test_a_unit_that_is_assigned_in_two_regions_counts_once_with_home(tmp_path, tables):
    assignments = tables["assignments"]
    tables = tables | {"assignments": assignments.assign(home=assignments.region.str.upper())}
    regions = designs.by_region(tables)
    travellers = regions["us"]["assignments"].head(200).assign(assigned_at=pd.Timestamp(shop.day(2)))
    nomads = travellers.head(2).assign(user_id=[-1, -2], home=["mars", None])
    regions["eu"]["assignments"] = pd.concat([regions["eu"]["assignments"], travellers, nomads])
    metrics = {"revenue": METRICS["revenue"]}
    pooled = run(
        shop.lay_out(tmp_path / "pooled", {"all": tables}, designs.config(["all"], metrics, phases=EVERYWHERE))
    )
    settings = designs.config(metrics=metrics, phases=EVERYWHERE)
    settings["assignments"]["home"] = "home"
    card = run(shop.lay_out(tmp_path / "split", regions, settings)).scorecard("trial").to_dict()
    shop.assert_same(card, pooled.scorecard("trial"))
    assert "2 units are left out, since their `home` is empty or names no region." in card["cautions"]
