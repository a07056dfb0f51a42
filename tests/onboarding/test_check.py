"""`check` finds what is wrong before any run, shows no id, and writes nothing."""

import json

import pytest
from kit.workspaces import cli, run, write_config

from ab_assets import Workspace

CONFIG = """\
unit: user_id
regions:
  eu: {data: eu}
  jp: {summaries: jp.csv}
assignments: {files: users.csv, experiment: test, variant: variant, time: at}
sources:
  orders: {files: orders/*.csv, time: at}
metrics:
  revenue: {kind: mean, source: orders, sum: amount}
experiments:
  checkout:
    start: 2026-03-01
    variants: {control: 50, one_page: 50}
    segments: [platform]
"""
SUMMARIES = """\
experiment,day,metric,variant,units,mean,sd
checkout,2026-03-01,revenue,control,50,1,1
checkout,2026-03-01,revenue,one_page,50,2,1
"""


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "eu/orders").mkdir(parents=True)
    users = "".join(f"zq{n},checkout,{('control', 'one_page')[n % 2]},2026-03-01,ios,zqe{n}\n" for n in range(200))
    (tmp_path / "eu/users.csv").write_text("user_id,test,variant,at,platform,email\n" + users)
    (tmp_path / "eu/orders/1.csv").write_text("user_id,at,amount,order_id\nzq1,2026-03-01,5,zqo1\n")
    (tmp_path / "jp.csv").write_text(SUMMARIES)
    return write_config(tmp_path, CONFIG)


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_a_sound_workspace_passes_untouched_and_gives_the_fingerprints_of_its_parcels(folder):
    before = sorted(folder.rglob("*"))
    report = json.loads(cli(folder, "check", "--format", "json").stdout)
    assert sorted(folder.rglob("*")) == before
    assert (report["ok"], report["problems"], report["notes"], report["files"]) == (True, [], [], {"eu": 2, "jp": 1})

    run(folder)
    listed = json.loads((folder / "eu/.ab/store/manifest.json").read_text())["experiments"]["checkout"]
    printed = report["experiments"]["checkout"]
    assert (printed["definition"], [printed["metrics"]["revenue"]]) == (listed["definition"], listed["metrics"])
    assert Workspace(folder).check().ok


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("sum: amount", "sum: amuont", ["line 9: metrics.revenue", "Did you mean `amount`?"]),
        ("sum: amount", "sum: amount +", ["line 9: metrics.revenue", "not one expression"]),
        ("sum: amount", "sum: order_id", ["line 9: metrics.revenue", "line 2: column `order_id` holds text"]),
        ("[platform]", "[platfrom]", ["line 11: experiments.checkout", "Did you mean `platform`?"]),
        ("unit: user_id", "unit: userid", ["no column `userid`", "Did you mean `user_id`?"]),
        ("variant: variant", "variant: varient", ["Did you mean `variant`?"]),
        ("variant: variant", "variant: email", ["line 13: experiments.checkout.variants", "not declared"]),
        ("experiment: test", "experiment: email", ["no assignment in `eu` belongs to this experiment"]),
        ("one_page: 50", "onepage: 50", ["variants.onepage", "Did you mean `one_page`?"]),
        ("one_page: 50", "one_page: 25, third: 25", ["variants.third", "no unit in `eu`"]),
        (
            "  checkout:",
            "  chekout:",
            ["in `eu` belongs to this experiment. Did you mean `checkout`?", "jp.csv has no"],
        ),
        ("start: 2026-03-01", "start: 2026-04-01", ["line 12: experiments.checkout.start", "dated before"]),
        ("orders/*.csv", "order/*.csv", ["line 7: sources.orders.files", "Did you mean `orders/*.csv`?"]),
        ("orders/*.csv", "[orders/*.csv, refunds.csv]", ["matches refunds.csv"]),
        ("*.csv,", "*.csv, unit: order_id,", ["line 7: sources.orders", "no id in column `order_id` matches"]),
        ("*.csv,", "*.csv, where: amont > 0,", ["line 7: sources.orders.where", "Did you mean `amount`?"]),
        ("data: eu", "data: eur", ["line 3: regions.eu.data", "Did you mean `eu`?"]),
        ("jp.csv", "jpn.csv", ["line 4: regions.jp.summaries", "Did you mean `jp.csv`?"]),
        ("  revenue:", "  revenues:", ["jp.csv lacks it", "Did you mean `revenue`?"]),
    ],
)
def test_a_mistake_is_found_with_its_mend(folder, old, new, expected):
    edit(folder / "ab.yaml", old, new)
    findings = Workspace(folder).check()
    for part in expected:
        assert part in "\n".join(findings.problems)
    assert "zq" not in json.dumps(findings.to_dict()).replace(str(folder), "")


def test_columns_are_checked_while_the_region_still_waits_for_its_first_day(folder):
    (folder / "eu/_COMPLETE").write_text("2026-02-01")
    edit(folder / "ab.yaml", "sum: amount", "sum: amuont")
    assert "Did you mean `amount`?" in Workspace(folder).check().problems[0]


@pytest.mark.parametrize(
    ("units", "rows", "named", "ok"), [(1, 1, False, True), (4, 9, False, False), (5, 1, True, False)]
)
def test_an_undeclared_variant_is_named_only_when_enough_units_have_it(folder, units, rows, named, ok):
    with (folder / "eu/users.csv").open("a") as file:
        file.writelines(f"new{n},checkout,stray,2026-03-01,ios,\n" for n in range(units) for _ in range(rows))
    findings = Workspace(folder).check()
    (message,) = findings.problems + findings.notes
    assert ("`stray`" in message, findings.ok) == (named, ok)


def test_an_experiment_that_has_not_begun_needs_no_rows(folder):
    edit(folder / "ab.yaml", "experiments:\n", "experiments:\n  next: {start: 2199-01-01, variants: {a: 1, b: 1}}\n")
    findings = Workspace(folder).check()
    assert (findings.ok, len(findings.notes)) == (True, 2)


def test_a_host_checks_only_its_own_region(folder, monkeypatch):
    edit(folder / "jp.csv", "one_page", "zq1")
    refused = cli(folder, "check", status=2, AB_ASSETS_REGION="global")
    assert "jp.csv, line 3" in refused.stderr
    assert "zq1" not in refused.stderr
    monkeypatch.setenv("AB_ASSETS_REGION", "eu")
    findings = Workspace(folder).check()
    assert (findings.ok, findings.files) == (True, {"eu": 2})


def test_a_message_id_that_repeats_is_proposed_as_the_key(folder):
    rows = "".join(f"zq{n % 30},2026-03-01 10:{n:02},5,zqm{n % 30}\n" for n in range(36))
    (folder / "eu/orders/1.csv").write_text("user_id,at,amount,message_id\n" + rows)
    (note,) = Workspace(folder).check().notes
    assert all(part in note for part in ("line 7: sources.orders", "6 of 36 rows", "set `key: message_id`"))
    edit(folder / "ab.yaml", "*.csv,", "*.csv, key: message_id,")
    assert Workspace(folder).check().notes == []


@pytest.mark.parametrize(
    ("guardrail", "regions", "cause"),
    [
        ("{kind: mean, source: orders, sum: amount, window: 8d}", "[eu]", "no unit's `window` closes"),
        ("{kind: mean, source: orders, sum: amount, window: 7d}", "[eu]", None),
        ("{kind: percentile, at: 90, source: orders, each: amount}", "[eu, jp]", "`summaries` of `jp` cannot supply"),
        ("{kind: mean, source: orders, count: amount}", "[eu, jp]", "`summaries` of `jp` do not supply"),
    ],
)
def test_a_guardrail_that_can_never_be_clear_is_named_beforehand(folder, guardrail, regions, cause):
    edit(folder / "ab.yaml", "experiments:\n", f"  load: {guardrail}\nexperiments:\n")
    edit(folder / "ab.yaml", "segments: [platform]", f"end: 2026-03-07\n    guardrails: [load]\n    regions: {regions}")
    notes = [note for note in Workspace(folder).check().notes if "`load` can never be clear" in note]
    assert [cause in note for note in notes] == [True] * bool(cause)


def test_a_mistake_that_stops_only_one_experiment_is_a_problem_too(folder):
    edit(folder / "ab.yaml", "experiments:\n", "experiments:\n  other: {start: 2026-03-01, varients: {a: 1, b: 1}}\n")
    assert "Did you mean `variants`?" in "\n".join(Workspace(folder).check().problems)


def test_columns_that_are_not_in_use_may_share_a_name(folder):
    (folder / "eu/orders/1.csv").write_text("user_id,at,amount,order_id,x,x\nzq1,2026-03-01,5,zqo1,1,2\n")
    assert Workspace(folder).check().problems == []
