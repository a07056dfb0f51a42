"""Errors in `ab.yaml` name the key, the line and the mend."""

import json
from datetime import date, timedelta

import pytest
from kit.workspaces import cli, write_config

from ab_assets.config import limits
from ab_assets.errors import InputError
from ab_assets.host import Host

CONFIG = """\
unit: user_id
assignments:
  files: users.csv
  variant: variant
sources:
  orders: {files: orders/*.csv, time: at}
metrics:
  revenue: {kind: mean, source: orders, sum: amount}
experiments:
  test:
    start: 2026-03-01
    variants: {control: 50, new: 50}
    goals: [revenue]
"""


def loaded(folder, text):
    return Host.load(write_config(folder, text)).config


def refusal(folder, text):
    with pytest.raises(InputError) as caught:
        loaded(folder, text)
    return str(caught.value)


@pytest.mark.parametrize(
    ("old", "new", "line", "key", "mend"),
    [
        ("  variant:", "  varient:", 4, "assignments.varient", "Did you mean `variant`?"),
        ("  variant: variant\n", "", 2, "assignments.variant", "Add it"),
        ("kind: mean", "kind: maen", 8, "metrics.revenue.kind", "Did you mean `mean`?"),
        ("source: orders", "source: order", 8, "metrics.revenue.source", "Did you mean `orders`?"),
        ("sum: amount", "sum: amount, per: {cout: x}", 8, "metrics.revenue.per.cout", "Did you mean `count`?"),
        ("sum: amount", "sum: amount, cuped: {sun: x}", 8, "metrics.revenue.cuped.sun", "Did you mean `sum`?"),
        ("sum: amount", "sum: amount, at: 95", 8, "metrics.revenue.at", "make the kind percentile"),
        ("sum: amount", "sum: amount, window: 7", 8, "metrics.revenue.window", "such as 7d"),
        ("sum: amount", "sum: amount, window: [7d, 1d]", 8, "metrics.revenue.window", "a later end"),
        ("sum: amount", "sum: amount, cap: lots", 8, "metrics.revenue.cap", "such as p99"),
        ("sum: amount", "sum: user_id", 8, "metrics.revenue.sum", "Measure another column"),
        (", sum: amount", "", 8, "metrics.revenue", "exactly one of"),
        ("{kind: mean, source: orders, sum: amount}", "\n  other: {kind: mean}", 8, "metrics.revenue", "write keys"),
        ("[revenue]", "[revenu]", 13, "experiments.test.goals", "Did you mean `revenue`?"),
        ("2026-03-01", "01/03/2026", 11, "experiments.test.start", "year-month-day"),
        ("2026-03-01", "2026-02-30", 11, "experiments.test.start", "no such day"),
        ("goals: [revenue]", "end: 2026-02-01", 13, "experiments.test.end", "before `start`"),
        ("goals: [revenue]", "segments: [User_ID]", 13, "experiments.test.segments", "another column"),
        ("goals: [revenue]", "planned_units: 20,000", 13, "experiments.test.planned_units", "digits alone"),
        ("{control: 50, new: 50}", "[control, new]", 12, "experiments.test.variants", "planned weight"),
        ("new: 50", "new: half", 12, "experiments.test.variants.new", "write a number"),
        ("new: 50", "Control: 50", 12, "experiments.test.variants.Control", "Rename one"),
        ("users.csv", "../users.csv", 3, "assignments.files", "without `..`"),
        ("users.csv", "users**.csv", 3, "assignments.files", "whole folders"),
        ("users.csv", '"a\\0.csv"', 3, "assignments.files", "Remove it"),
        ("unit: user_id", "unit: user_id\ntimezone: Europe/Berln", 2, "timezone", "Did you mean `Europe/Berlin`?"),
        ("unit: user_id", "unit: user_id\nregions: {global: {data: g}}", 2, "regions.global", "Rename"),
        ("unit: user_id\n", "", 5, "sources.orders", "top-level key `unit`"),
    ],
)
def test_an_error_names_key_line_and_mend(tmp_path, old, new, line, key, mend):
    first = refusal(tmp_path, CONFIG.replace(old, new)).splitlines()[0]
    assert f"ab.yaml, line {line}: {key}: " in first
    assert mend in first


def test_a_key_written_twice_names_both_lines(tmp_path):
    message = refusal(tmp_path, CONFIG + "    start: 2026-04-01\n")
    assert "line 14: the key `start` is written twice, here and on line 11" in message


@pytest.mark.parametrize(("old", "new"), [("  files:", "\tfiles:"), ("users.csv", "*.csv")])
def test_broken_yaml_names_its_line(tmp_path, old, new):
    assert "line 3: not valid YAML" in refusal(tmp_path, CONFIG.replace(old, new))


@pytest.mark.parametrize("text", ["", "just words", "- a\n- b\n", "a: 1\n---\nb: 2\n", "? [a]\n: 1\n"])
def test_a_file_that_is_no_config_is_refused(tmp_path, text):
    assert "ab.yaml, line " in refusal(tmp_path, text)


def test_names_stay_as_typed(tmp_path):
    text = CONFIG.replace("control: 50, new: 50", "no: 1, on: 1, off: 1, 1: 1, 2.0: 1, 007: 1, null: 1")
    config = loaded(tmp_path, text.replace("time: at", "time: at, nulls: [NULL, NA]"))
    assert list(config.experiments["test"].variants) == ["no", "on", "off", "1", "2.0", "007", "null"]
    assert config.sources["orders"].nulls == ("NULL", "NA")


def test_anchors_and_merges_share_keys(tmp_path):
    shared = "a: &a {kind: mean, source: orders, sum: x}\n  b: &b {<<: *a, cap: 5}\n  revenue: {<<: [*b, *a], sum: y}"
    metric = loaded(tmp_path, CONFIG.replace("revenue: {kind: mean, source: orders, sum: amount}", shared)).metrics
    assert (metric["revenue"].source, metric["revenue"].cap, metric["revenue"].sum) == ("orders", 5, "y")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_config_saved_on_windows_reads_the_same(tmp_path, encoding):
    expected = loaded(tmp_path, CONFIG)
    (tmp_path / "ab.yaml").write_bytes(CONFIG.replace("\n", "\r\n").encode(encoding))
    assert Host.load(tmp_path).config == expected


def test_the_command_exits_2(tmp_path):
    write_config(tmp_path, CONFIG.replace("goals", "gaols"))
    assert (
        "line 13: experiments.test.gaols: unknown key. Did you mean `goals`?" in cli(tmp_path, "run", status=2).stderr
    )


def sized(limit, size):
    """A config with that many of one thing."""
    names = [f"n{number}" for number in range(size)]
    experiment = {"start": "2026-03-01", "variants": {"a": 1, "b": 1}}
    experiment |= {
        "ARMS": {"variants": dict.fromkeys(names, 1)},
        "SEGMENT_COLUMNS": {"segments": names},
        "DAYS": {"end": str(date(2026, 3, 1) + timedelta(size - 1))},
    }.get(limit, {})
    metric = {"kind": "mean", "sum": "x"}
    config = {"unit": "id", "assignments": {"files": "a.csv", "variant": "v"}}
    config |= {"metrics": {"m": metric}, "experiments": {"e": experiment}}
    config |= {
        "REGIONS": {"regions": {name: {"data": name} for name in names}},
        "SOURCES": {"sources": {name: {"files": name} for name in names}},
        "METRICS": {"metrics": dict.fromkeys(names, metric)},
        "EXPERIMENTS": {"experiments": dict.fromkeys(names, experiment)},
        "NAME_LENGTH": {"metrics": {"m" * size: metric}},
        "SHARDS": {"shards": size},
    }.get(limit, {})
    return json.dumps(config)


@pytest.mark.parametrize(
    "limit",
    ["REGIONS", "SOURCES", "METRICS", "EXPERIMENTS", "ARMS", "SEGMENT_COLUMNS", "DAYS", "NAME_LENGTH", "SHARDS"],
)
def test_a_limit_is_allowed_and_one_more_is_refused(tmp_path, limit):
    most = getattr(limits, limit)
    assert loaded(tmp_path, sized(limit, most)).experiments
    assert f" {most}" in refusal(tmp_path, sized(limit, most + 1))


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 30)}]\n" for n in range(1, 9))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CONFIG + "#" * limits.CONFIG_BYTES, "is over 512 KB"),
        ("a: " + "[" * 200_000, "nested more than 12 deep"),
        ("".join(" " * depth + "a:\n" for depth in range(500)), "nested more than 12 deep"),
        (BOMB, "aliases expand too far"),
        ("a: &a [*a]", "aliases expand too far"),
        ("a: &a {<<: *a}", "aliases expand too far"),
    ],
    ids=["size", "brackets", "indents", "bomb", "loop", "merge loop"],
)
def test_a_config_that_would_exhaust_the_machine_is_refused(tmp_path, text, message):
    assert message in refusal(tmp_path, text)
