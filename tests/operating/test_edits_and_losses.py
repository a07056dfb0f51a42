"""Rows that go or repeat while `ab.yaml` is edited, and in a table that several experiments share."""

import os
import resource
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from kit import shop
from kit.ledger import UNITS, orders
from kit.workspaces import run, write_table

from ab_assets import InputError
from ab_assets.regional.store import row_hashes


@pytest.fixture
def shared(week):
    """Assignments with a file for each of two experiments, of the same units at the same time."""
    users = pd.read_csv(week.data / "users.csv")
    for name in ("trial", "other"):
        write_table(week.data / f"users/{name}.csv", users.assign(experiment=name))
    (week.data / "users.csv").unlink()
    week.config["assignments"] |= {"files": "users/*", "experiment": "experiment"}
    week.config["experiments"]["trial"]["enrol_until"] = shop.START
    week.set()
    run(week.folder)
    return week


@pytest.mark.parametrize("key", [None, "user_id"])
def test_another_experiments_assignments_are_no_copies(shared, key):
    shared.config["assignments"]["key"] = key
    shared.set()
    assert shared.total() == 1400
    (shared.data / "users/trial.csv").unlink()
    with pytest.raises(InputError, match="`assignments` is held"):
        run(shared.folder)


def test_keep_does_not_put_another_experiments_rows_in_place_of_archived_ones(shared):
    (shared.data / "users/other.csv").rename(shared.folder / "other.csv")
    shared.accept()
    shared.config["retention"] = "7d"
    shared.set()
    (shared.data / "users/trial.csv").unlink()
    (shared.folder / "other.csv").rename(shared.data / "users/other.csv")
    assert "200 rows before, 400 now" in shared.accept(keep=True)
    assert shared.total() == 1400


def test_an_edit_during_a_hold_does_not_hide_a_loss(week):
    week.send("more.csv", orders(1, minute=1).assign(amount=2))
    run(week.folder)
    week.set(key="user_id")
    with pytest.raises(InputError, match="whose rows differ"):
        run(week.folder)
    week.delete("more.csv")
    week.set(key="order_id")
    with pytest.raises(InputError, match="200 rows in its files, and had 400"):
        run(week.folder)


def test_keep_refuses_rows_that_were_stored_before_an_edit(week):
    week.delete(1)
    week.set(where="amount > 0")
    with pytest.raises(InputError, match="Undo the edit"):
        week.accept(keep=True)
    week.set(where=None)
    week.accept(keep=True)
    assert week.total() == 1400


def test_rows_that_another_time_zone_moves_do_not_replace_an_archived_day(empty):
    empty.set(retention="7d")
    for day, units in enumerate((40, UNITS, UNITS)):
        empty.send(
            f"{day}.csv",
            orders(day, units=range(units)).assign(ordered_at=lambda o: o.ordered_at.dt.tz_localize("UTC")),
        )
    run(empty.folder)
    empty.delete(0)
    empty.config["timezone"] = "America/Los_Angeles"
    empty.set()
    with pytest.raises(InputError, match="needs the rows of 2026-03-01 again"):
        run(empty.folder)
    del empty.config["timezone"]
    empty.set()
    assert empty.total() == 440


def test_a_source_keeps_its_archived_days_through_renames_and_back(week):
    def rename(name, **keys):
        week.config["sources"] = {name: next(iter(week.config["sources"].values()))}
        week.config["metrics"]["revenue"]["source"] = name
        week.set(**keys)
        assert week.total() == 1400

    week.set(retention="7d", steady=False)
    week.delete(0, 1)
    run(week.folder)
    rename("purchases", files="orders/*.csv")
    week.send("late.csv", orders(7))
    run(week.folder)
    week.delete(2, "late.csv")
    run(week.folder)
    week.config["experiments"]["trial"]["end"] = shop.day(6)
    rename("orders")
    del week.config["experiments"]["trial"]["end"]
    week.set()
    assert week.total() == 1600


def test_a_key_that_comes_with_a_new_export_archives_no_repeats(empty):
    empty.set(retention="7d")
    empty.send("all.csv", pd.concat([orders(0, 1), orders(0, units=range(30))]))
    assert empty.total() == 430
    empty.send("all.csv", pd.concat([orders(0, 1, 2), orders(0, units=range(30))]))
    empty.set(key="order_id")
    assert empty.total() == 600


def test_compacting_rows_that_fail_where_is_no_loss(week):
    week.set(where="user_id >= 0 and ordered_at >= '2026-03-02'")
    week.send("compacted.parquet", orders(0))
    assert week.total() == 1200
    week.delete(0)
    assert week.total() == 1200


def test_a_day_may_have_more_files_than_can_be_open(empty):
    for unit in range(UNITS):
        empty.send(f"{unit}.parquet", orders(0, units=[unit]))
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (len(os.listdir("/dev/fd")) + UNITS // 2, limits[1]))  # noqa: PTH208
    try:
        assert empty.total() == UNITS
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)


def test_rows_match_alike_in_slices(monkeypatch):
    left, right = (
        np.random.default_rng(seed).integers(0, 300, 1000).astype(np.uint64) * np.uint64(10**9 + 7) for seed in (0, 1)
    )
    monkeypatch.setattr(row_hashes, "_ROWS_AT_ONCE", 64)
    in_left, in_right = row_hashes.matched(left, right)
    assert (left[in_left] == right[in_right]).all()
    assert len(set(in_left)) == len(set(in_right)) == (Counter(left) & Counter(right)).total()
