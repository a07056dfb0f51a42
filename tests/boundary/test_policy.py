"""A region's own policy, and its record of what has left."""

import json

import pytest
from exported import all_text, statistics
from kit import shop
from kit.workspaces import cli, run, write_config

from ab_assets import InputError, Workspace

REGIONS = ("eu", "us")
METRICS = {name: shop.METRICS[name] for name in ("revenue", "load_p90")}


def settings(**top):
    """Two experiments, of which only `trial` has segments, and no floors unless given."""
    config = {key: value for key, value in shop.config(REGIONS, days=2, metrics=METRICS).items() if "min_" not in key}
    config["experiments"]["plain"] = config["experiments"]["trial"] | {"segments": []}
    return config | top


@pytest.fixture
def folder(tmp_path):
    return shop.lay_out(tmp_path, shop.split(shop.rows(2, units=3000, days=2), REGIONS), settings())


def segments(folder, region):
    cells = next(iter(statistics(folder, region, "2026-03-02")["metrics"].values()))["cells"]
    return {cell["segment"][1] for cell in cells[1:]}


def test_a_stricter_policy_replaces_what_has_left_and_the_audit_shows_both(folder):
    run(folder)
    assert segments(folder, "eu") == {"ios", "web", None}
    (folder / "eu/_POLICY.yaml").write_text("min_units: 10\nmin_segment_units: 1000\nsegments: [Platform]\n")
    run(folder)
    assert (segments(folder, "eu"), segments(folder, "us")) == ({"(other)"}, {"ios", "web", None})

    (folder / ".ab/exchange/eu/note.txt").write_text("put here by hand")
    audit = json.loads(cli(folder, "audit", "--region", "eu", "--format", "json").stdout)
    assert audit == Workspace(folder).audit("eu")
    sent = [each for each in audit["exports"] if each["file"].endswith("trial/2026-03-02.statistics.json")]
    assert [(each["min_units"], each["min_segment_units"], each["labels"], each["in_exchange"]) for each in sent] == [
        (5, 50, {"platform": [None, "ios", "web"]}, False),
        (10, 1000, {"platform": ["(other)"]}, True),
    ]
    present = {str(path) for path in (folder / ".ab/exchange/eu").rglob("*.*")}
    assert {each["file"] for each in audit["exports"] if each["in_exchange"]} == present - set(audit["unlogged"])
    assert audit["unlogged"] == [str(folder / ".ab/exchange/eu/note.txt")]
    text = cli(folder, "audit", "--region", "eu").stdout
    assert "min_units 10 and min_segment_units 1000, by ab.yaml and _POLICY.yaml" in text
    assert "trial, platform: (empty), (other), ios, web" in text


@pytest.mark.parametrize(
    ("policy", "top", "message", "spared"),
    [
        ("segments: [country]", {}, "trial would export the values of `platform`", ["plain"]),
        ("segments: []", {}, "trial would export the values of `platform`", ["plain"]),
        ("min_segment_units: 50", {"min_segment_units": 1}, "`min_segment_units` is 1 in ab.yaml", ["plain"]),
        ("min_units: 5", {"min_units": 1}, "`min_units` is 1 in ab.yaml, but .*_POLICY.yaml needs at least 5", []),
        ("min_unit: 5", {}, "unknown key `min_unit`. Did you mean `min_units`?", []),
        ("segments:", {}, "segments: write a list of columns", []),
        ("min_units: 5\nmin_units: 1", {}, "not valid YAML", []),
        ("- 5", {}, "it has no keys", []),
    ],
)
def test_what_asks_for_more_than_the_policy_allows_stops_in_that_region(folder, policy, top, message, spared):
    (folder / "eu/_POLICY.yaml").write_text(policy)
    with pytest.raises(InputError, match=message):
        run(write_config(folder, settings(**top)), "eu")
    assert [path.name for path in (folder / ".ab/exchange/eu").glob("*/")] == spared
    assert "ios" not in all_text(folder)


def test_a_policy_that_cannot_be_read_is_not_taken_for_none(folder):
    (folder / "eu/_POLICY.yaml").symlink_to(folder / "not mounted")
    with pytest.raises(InputError, match="Nothing leaves until it can be read"):
        run(folder, "eu")


def test_the_policy_covers_batches_and_covariates_too(folder):
    (folder / "eu/_POLICY.yaml").write_text("segments: []")
    for metric in {"kind": "proportion", "posterior": "platform"}, {"kind": "proportion", "covariates": ["platform"]}:
        config = settings(metrics={"revenue": metric | {"source": "orders"}})
        with pytest.raises(InputError, match="plain would export the values of `platform`"):
            run(write_config(folder, config), "eu")


def test_check_shows_what_would_leave_and_exports_nothing(folder):
    (folder / "us/_POLICY.yaml").write_text("min_segment_units: 1000")
    assert cli(folder, "check", AB_ASSETS_REGION="eu").stdout.startswith(
        "trial would export from eu (min_units 5, min_segment_units 50):\n"
        "  revenue: units, means, co-moments\n"
        "  load_p90: units, rows by rounded value\n"
        "  values of `platform`: ios, web\n"
    )
    assert Workspace(folder).check().to_dict()["leaving"]["us"]["trial"]["labels"] == {"platform": []}
    assert not (folder / ".ab/exchange").exists()

    (folder / "us/_POLICY.yaml").write_text("segments: []")
    (problem,) = Workspace(folder).check().problems
    assert "us/_POLICY.yaml does not list" in problem
