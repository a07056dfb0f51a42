"""Restatements, archived days, edits and forgetting, each against a clean run."""

import shutil

import duckdb
import pandas as pd
import pytest
from kit import shop
from kit.workspaces import cli, run, write_config, write_table

from ab_assets import InputError, NotReadyError, Workspace
from ab_assets.regional.reader import job
from ab_assets.regional.tally import requests
from ab_assets.regional.tally.shard import measures_of

DAYS = 5


def config(**options):
    return shop.config(["eu"], DAYS, retention="1d", **options)


@pytest.fixture
def tables():
    return shop.rows(3, days=DAYS)


@pytest.fixture
def folder(tmp_path, tables):
    """All but the last day, run."""
    shop.deliver(tmp_path / "live/eu", tables, last=shop.day(DAYS - 2))
    run(write_config(tmp_path / "live", config()))
    return tmp_path / "live"


def finish(folder, tables, expected, settings=None):
    shop.deliver(folder / "eu", tables, first=shop.day(DAYS - 1))
    clean = shop.lay_out(folder.parent / "clean", {"eu": expected}, settings or config())
    (clean / "eu/_COMPLETE").write_text(str(shop.day(DAYS - 1)))
    shop.assert_same_days(run(folder), run(clean), DAYS)


def spy(monkeypatch, module, name):
    calls, real = [], getattr(module, name)
    monkeypatch.setattr(module, name, lambda job, *more: calls.append(job) or real(job, *more))
    return calls


def age_out(folder, through):
    for path in (folder / "eu").glob("*/2026*"):
        if path.stem <= str(shop.day(through)):
            path.unlink()


def take_back(folder, offset, *, thin):
    """Removes a day's orders for good."""
    (folder / f"eu/orders/{shop.day(offset)}.parquet").unlink()
    write_config(folder, config() | {"retention": None})
    with pytest.raises(InputError, match="is held"):
        run(folder)
    Workspace(folder).accept("eu", *["orders", shop.day(offset), shop.day(offset)] * thin)


def without(tables, name, offset):
    return tables | {name: tables[name][tables[name][shop.TIMES[name]].dt.date != shop.day(offset)]}


def test_a_new_day_reads_only_its_files_and_goes_on_from_saved_state(folder, tables, monkeypatch):
    reads, shards = spy(monkeypatch, job, "_read_file"), spy(monkeypatch, requests, "tally_shard")
    run(folder)
    assert reads == shards == []
    shop.deliver(folder / "eu", tables, first=shop.day(DAYS - 1))
    run(folder)
    assert sorted(read.name for read in reads) == [f"{name}/2026-03-05.parquet" for name in sorted(tables)]
    (shard,) = shards
    assert list(shard.wanted) == [shop.day(4)]
    resumed = {measure: day for measure, (day, _) in shard.resume.items()}
    assert resumed == dict.fromkeys(measures_of(shard.experiment, shard.wanted), shop.day(3))
    assert all(measure in resumed for metric in shard.experiment.metrics.values() for measure in metric.measures)


def test_a_backfill_reads_each_file_once_for_all_experiments(tmp_path, tables, monkeypatch):
    settings = config()
    settings["experiments"]["later"] = settings["experiments"]["trial"] | {"start": shop.day(2)}
    reads = spy(monkeypatch, job, "_read_file")
    run(shop.lay_out(tmp_path, {"eu": tables}, settings))
    assert sorted(read.name for read in reads) == sorted(shop.daily_files(tables))


def test_an_edit_recomputes_only_the_metric_that_it_touches(folder, tables, monkeypatch):
    settings = config(metrics=shop.METRICS | {"revenue": shop.METRICS["revenue"] | {"cap": 9}})
    with monkeypatch.context() as patch:
        reads, shards = spy(patch, job, "_read_file"), spy(patch, requests, "tally_shard")
        run(write_config(folder, settings))
    assert reads == []
    assert {shard.experiment.summarised[key].name for shard in shards for key in shard.wanted[shop.day(0)]} == {
        "revenue"
    }
    finish(folder, tables, tables, settings)


def test_a_resend_of_the_same_size_and_time_restates_its_day_and_no_earlier(folder, tables):
    path, first = folder / "eu/orders/2026-03-03.parquet", folder / ".ab/global/scorecards/trial/2026-03-02.json"
    written = first.stat().st_mtime_ns
    on_day = tables["orders"].ordered_at.dt.date == shop.day(2)
    tables["orders"].loc[on_day, "amount"] = tables["orders"].amount[on_day].to_numpy()[::-1]
    write_table(folder / "resent.parquet", tables["orders"][on_day])
    shutil.copystat(path, folder / "resent.parquet")
    shutil.copy2(folder / "resent.parquet", path)
    finish(folder, tables, tables)
    assert first.stat().st_mtime_ns == written


def test_a_file_removed_from_the_middle_restates_once_accepted(folder, tables):
    take_back(folder, 1, thin=True)
    finish(folder, tables, without(tables, "orders", 1))


def test_removing_the_newest_files_withdraws_that_day_once_accepted(folder):
    take_back(folder, 3, thin=False)
    workspace = run(folder)
    for region in (None, "eu"):
        assert workspace.scorecard("trial", region=region).to_dict()["day"] == "2026-03-03"
    assert not list(folder.glob(".ab/exchange/eu/trial/2026-03-04*"))


def test_archived_rows_still_count_even_through_a_restatement(folder, tables):
    age_out(folder, 1)
    run(folder)
    take_back(folder, 3, thin=True)
    finish(folder, tables, without(tables, "orders", 3))


@pytest.mark.parametrize("run_between", [False, True])
def test_old_files_compacted_into_one_are_not_counted_twice(folder, tables, run_between):
    age_out(folder, 1)
    if run_between:
        run(folder)
    for name, table in tables.items():
        write_table(folder / "eu" / name / "old.csv", table[table[shop.TIMES[name]].dt.date <= shop.day(1)])
    finish(folder, tables, tables)


def test_late_rows_for_an_archived_day_are_added(folder, tables):
    age_out(folder, 1)
    run(folder)
    late = tables["orders"].head(1).assign(ordered_at=pd.Timestamp("2026-03-02 10:30"))
    write_table(folder / "eu/orders/late.csv", late)
    finish(folder, tables, tables | {"orders": pd.concat([tables["orders"], late])})


def test_a_workspace_that_was_moved_goes_on(folder, tables):
    age_out(folder, 0)
    run(folder)
    finish(moved := folder.rename(folder.with_name("moved")), tables, tables)
    with duckdb.connect(moved / "eu/.ab/store/raw.duckdb", read_only=True) as raw:
        assert raw.sql("from orders").shape[0] == len(tables["orders"])


def test_an_edit_that_needs_archived_rows_is_refused_and_keeps_the_scorecards(folder, tables):
    age_out(folder, 1)
    before = run(folder).scorecard("trial").to_dict()
    doubled = shop.METRICS | {"revenue": shop.METRICS["revenue"] | {"sum": "amount * 2"}}
    write_config(folder, config(metrics=doubled))
    assert "has archived them without that" in cli(folder, "run", status=2).stderr
    write_config(folder, config())
    shop.assert_same(run(folder).scorecard("trial"), before)
    finish(folder, tables, tables)


@pytest.mark.parametrize("part", ["facts/*", "state/*/*"])
def test_a_store_cut_short_by_a_power_cut_is_made_again(folder, tables, part):
    for path in folder.glob(f"eu/.ab/store/{part}"):
        path.write_bytes(path.read_bytes()[:100])
    finish(folder, tables, tables)


@pytest.mark.parametrize("text_ids", [False, True])
def test_forgotten_units_leave_the_store_and_stay_out(tmp_path, text_ids):
    tables, folder = shop.rows(3, days=DAYS, text_ids=text_ids), tmp_path / "live"
    shop.deliver(folder / "eu", tables, last=shop.day(DAYS - 2))
    run(write_config(folder, config()))
    age_out(folder, 0)
    gone = tables["views"].user_id.drop_duplicates().head(30)
    (tmp_path / "ids.txt").write_text("\n".join([*map(str, gone), "nobody"]))
    assert "30 of the 31" in cli(folder, "forget", "--region", "eu", tmp_path / "ids.txt").stderr
    finish(folder, tables, {name: table[~table.user_id.isin(gone)] for name, table in tables.items()})
    write_table(tmp_path / "ids.csv", pd.DataFrame({"why": "asked", "User_ID": gone}))
    assert run(folder).forget("eu", tmp_path / "ids.csv") == (30, 0)


def test_backfill_keeps_to_its_days_and_experiment(tmp_path, tables):
    settings = config(metrics={"revenue": shop.METRICS["revenue"]})
    settings["experiments"]["other"] = settings["experiments"]["trial"]
    shop.lay_out(tmp_path, {"eu": tables}, settings)
    arguments = ("backfill", "--from", "2026-03-02", "--to", "2026-03-03", "--experiment", "trial")
    cli(tmp_path, *arguments)
    cards = {path: path.stat().st_mtime_ns for path in tmp_path.glob(".ab/global/scorecards/*/2026*")}
    assert sorted(f"{path.parent.name}/{path.stem}" for path in cards) == ["trial/2026-03-02", "trial/2026-03-03"]
    cli(tmp_path, *arguments)
    assert all(path.stat().st_mtime_ns > written for path, written in cards.items())
    with pytest.raises(NotReadyError):
        run(tmp_path, "global").scorecard("other")
