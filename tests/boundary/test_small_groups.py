"""Arms, segments, batches and windows with too few units."""

import json

import pandas as pd
import pytest
from exported import distributions, statistics
from kit import shop
from kit.workspaces import result, run, write_config, write_table

from ab_assets.boundary.groups import with_pooled_batches
from ab_assets.boundary.policy import Floors
from ab_assets.metrics.summary import Summary
from ab_assets.stats.moments import Moments


def flat(folder, regions, metrics=None, segments=()):
    """Each region is a list of (variant, platform, how many units)."""
    for number, (region, groups) in enumerate(regions.items()):
        frame = pd.DataFrame([g[:2] for g in groups for _ in range(g[2])], columns=["variant", "platform"])
        write_table(folder / region / "users.csv", frame.assign(user_id=frame.index + 1000 * number, x=frame.index % 7))
    experiment = {"start": "2026-03-01", "variants": {"a": 1, "b": 1}, "segments": list(segments)}
    config = {
        "unit": "user_id",
        "min_segment_units": 5,
        "regions": {region: {"data": region} for region in regions},
        "assignments": {"files": "users.csv", "variant": "variant"},
        "metrics": metrics or {"x": {"kind": "mean", "sum": "x"}},
        "experiments": {"trial": experiment},
    }
    return run(write_config(folder, config)).scorecard("trial").to_dict()


@pytest.mark.parametrize(("others", "holds"), [(6, True), (60, False)])
def test_a_small_arm_withholds_the_region_but_for_its_sample_ratio(tmp_path, others, holds):
    card = flat(tmp_path, {"eu": [("a", "", 30), ("b", "", 30)], "is": [("a", "", 4), ("b", "", others)]})
    assert (card["units"], card["regions"]) == ({"a": 30, "b": 30}, ["eu"])
    assert (card["health"]["withheld"]["ok"], card["health"]["withheld"]["regions"]) == (False, ["is"])
    assert (card["verdict"] != "unhealthy", card["health"]["sample_ratio"]["ok"]) == (holds, holds)
    exported = statistics(tmp_path, "is")
    assert exported.pop("sample_ratio_holds") is holds
    assert exported.keys() == {"format", "region", "experiment", "day", "definition", "variants", "withheld"}


def test_small_segments_pool_until_the_pool_is_not_small_itself(tmp_path):
    sizes = {"ios": 30, "web": 20, "tv": 8, "fridge": 2, "watch": 1}
    regions = {
        "eu": [(variant, platform, size) for variant in "ab" for platform, size in sizes.items()],
        "us": [(variant, "tv", 10) for variant in "ab"],
    }
    card = flat(tmp_path, regions, segments=["platform"])
    units = {r["segment"]["platform"]: r["control"]["units"] for r in card["results"] if r["segment"]}
    assert units == {"ios": 30, "web": 20, "tv": 10, "(other)": 11}
    assert "eu" in result(card, "x", segment={"platform": "tv"})["note"]
    assert "fridge" not in json.dumps(statistics(tmp_path, "eu"))


def test_both_arms_pool_a_batch_that_is_small_in_one(tmp_path):
    sizes = {"a": {"p": 2, "q": 30, "r": 14, "s": 20}, "b": {"p": 9, "q": 30, "r": 14, "s": 20}}
    groups = [(variant, platform, size) for variant in "ab" for platform, size in sizes[variant].items()]
    flat(tmp_path, {"eu": groups}, {"x": {"kind": "proportion", "where": "x > 2", "posterior": "platform"}})
    assert [{each["name"]: each["units"] for each in arm["batches"]} for arm in distributions(tmp_path, "eu")] == [
        {"(other)": 16, "q": 30, "s": 20},
        {"(other)": 23, "q": 30, "s": 20},
    ]


def test_days_join_until_both_arms_have_enough_units_and_successes():
    def arm(*days):
        batches = {f"day {day}": (n, y, n, y, n) for day, (y, n) in enumerate(days)}
        return Summary(Moments.counted(0), named_batches=batches)

    control = arm((0, 9), (0, 3), (6, 20), (2, 20), (4, 20), (0, 20), (1, 20))
    treatment = arm((5, 9), (0, 9), (6, 20), (7, 20), (0, 20), (0, 20), (0, 20))
    assert [each.named_batches for each in with_pooled_batches([control, treatment], None, Floors(5, 50, 5, True))] == [
        {"day 0": (9, 0, 9), "day 1": (23, 6, 23), "day 3": (80, 7, 80)},
        {"day 0": (9, 5, 9), "day 1": (29, 6, 29), "day 3": (80, 7, 80)},
    ]


def test_a_window_that_few_units_have_finished_is_withheld_alone(tmp_path):
    regions = shop.split(shop.rows(0), ["eu", "us"])
    first_day = regions["us"]["assignments"].assigned_at < pd.Timestamp("2026-03-02 01:00")
    early = regions["us"]["assignments"][first_day & (regions["us"]["assignments"].assigned_at >= "2026-03-01")]
    regions["us"]["assignments"] = pd.concat([early.head(3), regions["us"]["assignments"][~first_day]])
    metrics = {"revenue": shop.METRICS["revenue"], "late": shop.METRICS["revenue"] | {"window": "3d"}}
    workspace = run(shop.lay_out(tmp_path, regions, shop.config(regions, metrics=metrics, min_units=5)))
    card, eu = workspace.scorecard("trial").to_dict(), workspace.scorecard("trial", region="eu")
    assert result(card, "late")["control"] == result(eu, "late")["control"]
    assert "Without us" in result(card, "late")["note"]
    assert result(card, "revenue")["control"]["units"] > result(eu, "revenue")["control"]["units"]
    assert card["health"]["withheld"]["regions"] == ["us"]
    assert [metric["name"] for metric in statistics(tmp_path, "us", day="2026-03-04")["metrics"].values()] == [
        "revenue"
    ]
