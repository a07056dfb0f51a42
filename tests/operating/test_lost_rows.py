"""Rows that leave the files: holds, `retention` and `accept`."""

import shutil
from datetime import UTC, datetime, timedelta

import pandas as pd
import pytest
from kit import shop
from kit.ledger import UNITS, orders
from kit.workspaces import cli, run

from ab_assets import InputError
from ab_assets.config import calendar
from ab_assets.regional import ingest, raw_tables


def held(ledger, pattern):
    before = ledger.stored_total()
    with pytest.raises(InputError, match=pattern):
        run(ledger.folder)
    assert ledger.stored_total() == before


@pytest.mark.parametrize("dated_names", [False, True])
def test_a_rolling_export_is_held_and_with_retention_every_day_counts(empty, dated_names):
    def export(last):
        shutil.rmtree(empty.path(""), ignore_errors=True)
        empty.send(f"export{last * dated_names}.csv", orders(*range(last - 6, last + 1)))

    export(6)
    assert empty.total() == 1400
    for last in (7, 8):
        export(last)
        held(empty, r"`orders` is held on 2026-03-01.* 0 rows in its files, and had 200.*`retention`.*accept")
    empty.set(retention="7d")
    assert empty.total() == 1800
    export(9)
    assert empty.total() == 2000


def test_rolling_exports_that_stay_need_a_key_too(empty):
    empty.set(retention="7d")
    empty.send("6.csv", orders(*range(7)))
    run(empty.folder)
    empty.send("7.csv", orders(*range(1, 8)))
    held(empty, "in two files, such as orders/6.csv and orders/7.csv.*`key`")
    empty.set(key="order_id")
    assert empty.total() == 1600
    empty.delete(6)
    assert empty.total() == 1600


def test_the_last_days_of_an_archived_week_sent_again_count_once(empty):
    empty.set(retention="7d")
    empty.send("week.csv", orders(*range(7)))
    run(empty.folder)
    empty.delete("week.csv")
    assert empty.total() == 1400
    empty.send("week.csv", orders(4, 5, 6))
    assert empty.total() == 1400


def test_late_rows_under_an_archived_files_name_are_added_and_stay(week):
    week.set(retention="7d")
    week.delete(0)
    run(week.folder)
    week.send("0.csv", orders(0, units=[3, 4], minute=1))
    assert week.total() == 1402
    week.delete(0)
    assert week.total() == 1402


@pytest.mark.parametrize("deletions", [[1, 0], ["0b.csv", 0], [0, "0b.csv", 1, 2, 3]], ids=str)
def test_retention_may_delete_in_any_order(week, deletions):
    week.set(retention="7d")
    week.send("0b.csv", orders(0, minute=1))
    week.send("sample.csv", orders(0, units=[1], minute=2))
    for name in deletions:
        assert week.total() == 1601
        week.delete(name)
    assert week.total() == 1601


def test_new_rows_do_not_hide_that_retention_took_as_many(week):
    week.set(retention="7d")
    week.delete(0)
    week.send("late.csv", orders(0, minute=1))
    held(week, "is archived with 200 rows, and its files hold 200 others")
    assert "200 rows before, 400 now" in week.accept(keep=True)
    assert week.total() == 1600


def test_other_values_for_an_archived_row_are_held_until_keep_takes_them(week):
    week.set(retention="7d")
    week.delete(0)
    run(week.folder)
    week.send("fix.csv", orders(0, units=[5]).assign(amount=11))
    held(week, "give other values to 1 of its rows")
    week.accept(keep=True)
    assert week.total() == 1410


def test_a_bad_first_file_is_held_and_gone_after_accept(week):
    week.delete(0)
    assert "`orders` is held on 2026-03-01" in cli(week.folder, "run", status=2).stderr
    assert "is held" in week.region()["problems"][0]
    assert "200 rows before, 0 now" in cli(week.folder, "accept", "--region", "eu", "--dry-run").stdout
    held(week, "is held")
    assert "200 rows before, 0 now" in cli(week.folder, "accept", "--region", "eu").stdout
    assert week.total() == 1200


def test_a_folder_rebuilt_without_a_bogus_day_is_held_then_thin_then_gone(week):
    shutil.rmtree(week.path(""))
    week.send("part-0.parquet", orders(0, 1, 2))
    week.send("part-1.parquet", orders(4, 5, 6))
    held(week, r"held on 2026-03-04\.")
    assert "now thin on 2026-03-04" in week.accept()
    assert week.total() == 600
    week.accept("orders", "2026-03-04", "2026-03-04")
    assert week.total() == 1200


def test_small_losses_add_up_and_a_hold_ends_when_the_rows_return(week):
    for left in (199, 198):
        week.send("2.csv", orders(2, units=range(left)))
        assert week.total() == 1200 + left
    week.send("2.csv", orders(2, units=range(197)))
    held(week, "has 197 rows in its files, and had 200")
    week.send_days(2)
    assert week.total() == 1400


def test_a_file_removed_in_time_does_not_slip_into_the_archive_later(week, monkeypatch):
    age = datetime.now(UTC) - datetime(2026, 3, 1, tzinfo=UTC) + timedelta(days=1)
    week.set(retention=f"{age.total_seconds():.0f}s")
    week.delete(0)
    held(week, "is held")
    monkeypatch.setattr(ingest, "now", lambda: calendar.now() + 30 * 86400 * 10**6)
    week.send("late.csv", orders(0, units=[1], minute=1))
    held(week, "is held")


def test_a_hold_stops_only_the_experiments_that_read_that_day(week):
    week.config["experiments"]["later"] = week.config["experiments"]["trial"] | {"start": shop.day(1)}
    week.config["assignments"].pop("time")
    week.set()
    run(week.folder)
    week.delete(0)
    week.send_days(7)
    held(week, "is held")
    assert week.stored_total("later") == 1400


def test_losses_are_counted_before_where(week):
    week.set(where="amount > 0")
    week.send("1.csv", orders(1).assign(amount=[0, 1] * (UNITS // 2)))
    assert week.total() == 1300
    week.send("1.csv", orders(1)[1::2])
    held(week, "has 100 rows in its files, and had 200")


def test_forgotten_units_are_no_loss_in_either_order(week):
    for first, tell_first in ((0, True), (20, False)):
        (week.folder / "ids.txt").write_text("\n".join(map(str, range(first, first + 20))))
        if tell_first:
            week.workspace.forget("eu", week.folder / "ids.txt")
        for day in range(7):
            week.send(f"{day}.csv", orders(day, units=range(first + 20, UNITS)))
        if not tell_first:
            held(week, "is held")
            week.workspace.forget("eu", week.folder / "ids.txt")
        assert week.total() == 7 * (UNITS - first - 20)


def test_an_edit_that_moves_rows_between_days_is_no_loss(week):
    for day in range(7):
        week.send(f"{day}.csv", orders(day).assign(ordered_at=lambda rows: rows.ordered_at.dt.tz_localize("UTC")))
    run(week.folder)
    week.config["timezone"] = "Pacific/Auckland"
    week.set()
    assert week.total() == 1400


def test_accept_asks_which_table_when_several_are_held(week):
    week.delete(0)
    users = pd.read_csv(week.data / "users.csv")
    users[:100].to_csv(week.data / "users.csv", index=False)
    with pytest.raises(InputError, match=r"`assignments` and `orders`. Name one with --table"):
        week.accept()
    week.accept("orders")
    held(week, "`assignments` is held")
    week.accept()
    assert week.total() == 600


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["order"], "Did you mean `orders`"),
        ([None, "2026-03-01", "2026-03-01"], "--table"),
        (["orders", "2026-03-01"], "--to"),
    ],
)
def test_accept_refuses_what_is_unclear(week, arguments, message):
    with pytest.raises(InputError, match=message):
        week.accept(*arguments)


def test_accept_with_days_takes_back_an_archived_one(week):
    week.set(retention="7d")
    week.delete(0)
    assert week.total() == 1400
    assert "No day needs accepting" in week.accept()
    week.accept("orders", "2026-03-01", "2026-03-01")
    assert week.total() == 1200


def test_a_mistyped_pattern_costs_no_scorecard_and_no_row(week):
    week.set(retention="7d", files="order/*")
    held(week, "Mend the pattern")
    week.delete(0)
    week.set(files="orders/*")
    assert week.total() == 1400


def test_a_renamed_source_and_a_moved_folder_keep_archived_rows(week):
    week.set(retention="7d")
    week.delete(0, 1)
    run(week.folder)
    week.config["sources"]["purchases"] = week.config["sources"].pop("orders")
    week.config["metrics"]["revenue"]["source"] = "purchases"
    week.set()
    assert week.total() == 1400
    week.path("").rename(week.data / "sales")
    week.set(files="sales/*")
    assert week.total() == 1400


@pytest.mark.parametrize("edit", [{"sum": "amount * 2"}, {"where": "amount < 5"}])
def test_an_edit_that_needs_archived_rows_waits_for_their_files(week, edit):
    week.set(retention="7d")
    week.delete(0)
    run(week.folder)
    (week.config["metrics"]["revenue"] if "sum" in edit else week.config["sources"]["orders"]).update(edit)
    week.set()
    held(week, "needs the rows of 2026-03-01 again.*orders/0.csv")
    week.send_days(0)
    assert week.total() == (2800 if "sum" in edit else 1400)


def test_archived_rows_go_a_month_after_their_last_experiment(week, monkeypatch):
    week.set(retention="7d")
    week.delete(0, 1)
    run(week.folder)
    trial = week.config["experiments"]["trial"]
    week.config["experiments"]["trial"] = trial | {"start": shop.day(2)}
    week.config["assignments"].pop("time")
    week.set()
    run(week.folder)
    assert len(list(week.store.glob("facts/*"))) == 8
    monkeypatch.setattr(raw_tables, "now", lambda: calendar.now() + 31 * 86400 * 10**6)
    assert week.total() == 1000
    assert len(list(week.store.glob("facts/*"))) == 6
    week.config["experiments"]["trial"] = trial
    week.set()
    held(week, "held on 2026-03-01 to 2026-03-02.*damaged or deleted")


def test_an_unmounted_volume_costs_no_scorecard(week):
    week.data.rename(week.folder / "away")
    week.data.mkdir()
    assert week.total() == 1400
    week.data.rmdir()
    (week.folder / "away").rename(week.data)
    week.send_days(7)
    assert week.total() == 1600


def test_status_and_check_know_of_a_table_that_is_all_archived(week):
    week.set(retention="7d")
    week.delete(*range(7))
    assert (week.region()["complete_through"], week.region()["problems"]) == ("2026-03-07", [])
    assert run(week.folder).check().problems == []


@pytest.mark.parametrize(("name", "content"), [("ids.txt", "1,2,3"), ("ids.jsonl", '{"id": 4}'), ("ids.txt", "")])
def test_forget_refuses_a_list_that_it_does_not_understand(week, name, content):
    (week.folder / name).write_text(content)
    with pytest.raises(InputError, match=name):
        week.workspace.forget("eu", week.folder / name)
