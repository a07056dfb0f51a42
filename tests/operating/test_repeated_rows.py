"""Rows that are delivered twice."""

import shutil

import pandas as pd
import pytest
from kit.ledger import orders
from kit.workspaces import result, run, write_table

from ab_assets import InputError


def parcels(ledger):
    return {path: path.stat().st_mtime_ns for path in ledger.folder.glob(".ab/exchange/eu/trial/*")}


def test_a_file_with_the_same_bytes_counts_once(week):
    shutil.copy(week.path("1.csv"), week.path("1 (1).csv"))
    assert week.total() == 1400
    week.delete(1)
    assert week.total() == 1400


def test_a_compacted_file_beside_its_inputs_is_held_and_alone_restates_nothing(week):
    before = parcels(week)
    compacted = orders(0, 1).sample(frac=1, random_state=0).iloc[:, ::-1].astype({"amount": int})
    week.send("all.parquet", compacted)
    with pytest.raises(
        InputError, match=r"2026-03-01 to 2026-03-02.*200 of 200 rows.*orders/0.csv and orders/all.parq"
    ):
        run(week.folder)
    week.delete(0, 1)
    assert week.total() == 1400
    assert parcels(week) == before


def test_hourly_files_that_overlap_by_ten_minutes_are_held(week):
    week.delete(3)
    day = orders(3)
    for start in pd.date_range("2026-03-04", periods=24, freq="h"):
        week.send(f"{start:%H}h.csv", day[day.ordered_at.between(start, start + pd.Timedelta("70min"))])
    with pytest.raises(InputError, match=r"held on 2026-03-04.*in two files"):
        run(week.folder)
    week.set(key="order_id")
    assert week.total() == 1400


def test_rows_that_differ_only_in_a_column_out_of_use_are_not_copies(week):
    week.send("second.csv", orders(1).assign(order_id=lambda rows: rows.order_id + "b"))
    assert week.total() == 1600


def test_repeats_inside_a_file_a_few_copies_and_declared_repeats_all_count(week):
    week.send("1.csv", pd.concat([orders(1)] * 2))
    week.send("few.csv", orders(2, units=[1, 2]))
    assert week.total() == 1602
    week.send("again.parquet", orders(3))
    week.set(repeats=True)
    assert week.total() == 1802


def test_accepted_copies_count_and_do_not_hold_the_day_again(week):
    week.send("again.parquet", orders(3))
    week.accept()
    week.send("late.csv", orders(3, units=[1], minute=1))
    assert week.total() == 1601


def test_assignments_that_no_metric_reads_may_repeat_and_be_compacted(week):
    week.config["assignments"]["files"] = "users*"
    week.config["experiments"]["trial"]["enrol_until"] = "2026-03-01"
    week.set()
    write_table(week.data / "users.parquet", pd.read_csv(week.data / "users.csv", parse_dates=["assigned_at"]))
    assert week.total() == 1400
    (week.data / "users.csv").unlink()
    assert week.total() == 1400


def test_a_table_without_times_or_ids_is_one_day(empty):
    empty.config = {
        "assignments": {"files": "users/*", "variant": "variant"},
        **{key: empty.config[key] for key in ("regions", "experiments", "min_units")},
        "metrics": {"revenue": {"kind": "mean", "sum": "amount"}},
    }
    empty.config["sources"] = {}
    users = pd.DataFrame({"name": range(40), "variant": ["a", "b"] * 20, "amount": 1})
    write_table(empty.data / "users/first.csv", users[:20])
    write_table(empty.data / "users/second.csv", users[20:])
    empty.set()
    assert empty.total() == 40
    write_table(empty.data / "users/all.csv", users)
    with pytest.raises(InputError, match="`assignments` is held on its one day"):
        run(empty.folder)


def test_with_a_key_events_delivered_again_count_once_at_their_first_time(week):
    week.config["metrics"]["early"] = {"kind": "mean", "source": "orders", "sum": "amount", "window": "1h"}
    again = orders(0, 1, units=range(1, 60, 2))
    week.send("again.csv", again.assign(ordered_at=again.ordered_at + pd.Timedelta("3h")))
    week.set(key="order_id")
    assert week.total() == 1400
    assert result(week.workspace.scorecard("trial"), "early")["treatment"]["value"] == pytest.approx(0.04)


def test_rows_that_share_a_key_and_differ_are_held_and_a_null_key_matches_nothing(week):
    week.set(key="order_id", retention="7d")
    week.send("keyless.csv", pd.concat([orders(1, units=[1], minute=1).assign(order_id=None)] * 2))
    assert week.total() == 1402
    week.delete(1)
    assert week.total() == 1402
    week.send("other.csv", orders(2, units=[1]).assign(amount=5))
    with pytest.raises(
        InputError, match=r"1 values of `order_id` whose rows differ.*orders/2.csv and orders/other.csv"
    ):
        run(week.folder)


def test_a_key_that_no_file_has_is_an_error(week):
    week.set(key="orderid")
    with pytest.raises(InputError, match=r"sources.orders.key.*Did you mean `order_id`"):
        run(week.folder)
