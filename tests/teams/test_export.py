"""`export`, and the files of the `results` asset."""

import io

import duckdb
import pandas as pd
import pytest
from kit import shop, teams
from kit.workspaces import cli, run, write_config

from ab_assets import InputError

ORDER = ["experiment", "scope", "day", "metric"]


def same_table(found, expected):
    found = found.assign(day=found.day.astype(str)).sort_values(ORDER, ignore_index=True)
    assert list(found.columns) == list(expected.columns)
    as_text = [pd.read_csv(io.StringIO(each.to_csv(index=False))) for each in (found, expected)]
    pd.testing.assert_frame_equal(*as_text, check_dtype=False, rtol=1e-12)


def test_each_format_and_the_asset_hold_what_show_prints(tmp_path):
    settings = teams.config()
    settings["experiments"]["a/b 'test'"] = settings["experiments"]["trial"]
    workspace = run(teams.company(tmp_path, settings), posteriors=True)
    shown = [
        pd.read_csv(io.StringIO(workspace.scorecard(name, day, region).render("csv")))
        for name in settings["experiments"]
        for day in teams.DAYS
        for region in (None, "eu", "us")
    ]
    expected = pd.concat(shown).sort_values(ORDER, ignore_index=True)
    assert "Wrote 24 results" in cli(tmp_path, "export", "out.csv").stderr
    same_table(pd.read_csv(tmp_path / "out.csv"), expected)
    for _ in range(2):  # the second replaces the first
        assert [workspace.export(tmp_path / f"out.{suffix}") for suffix in ("parquet", "duckdb")] == [24, 24]
    same_table(pd.read_parquet(tmp_path / "out.parquet"), expected)
    with duckdb.connect(tmp_path / "out.duckdb", read_only=True) as database:
        same_table(database.table("results").df(), expected)
    same_table(duckdb.read_parquet(f"{tmp_path}/.ab/global/results/*/*.parquet").df(), expected)
    with pytest.raises(InputError, match=r"one of \.parquet, \.csv, \.duckdb"):
        workspace.export(tmp_path / "out.xlsx")


def test_one_more_day_rewrites_only_what_changed_and_an_open_file_stays_readable(tmp_path):
    settings = teams.config(["eu"])
    settings["experiments"]["ended"] = settings["experiments"]["trial"] | {"end": shop.day(1)}
    teams.deliver(write_config(tmp_path, settings), "eu", 0, last=shop.day(2))
    store = tmp_path / ".ab/global"

    def written():
        run(tmp_path, posteriors=True)
        files = [*store.glob("results/*/*"), store / "pages/experiments/ended.html"]
        return {path.relative_to(store).as_posix(): path.stat().st_mtime_ns for path in files}

    before = written()
    teams.deliver(tmp_path, "eu", 0, first=shop.day(3))
    assert {name for name, _ in written().items() - before.items()} == {"results/trial/2026-03-04.parquet"}

    path = store / "results/trial/2026-03-04.parquet"
    with path.open("rb") as being_read:
        teams.deliver(tmp_path, "eu", 0, gain=-5)
        written()
        assert set(pd.read_parquet(being_read).verdict) == {"ship"}
    assert set(pd.read_parquet(path).verdict) == {"stop"}

    del settings["experiments"]["ended"]
    run(write_config(tmp_path, settings), posteriors=True)
    assert not list(store.glob("results/ended/*"))
    assert not (store / "pages/experiments/ended.html").exists()
