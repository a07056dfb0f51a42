"""Days whose rows have not all come."""

from datetime import UTC, datetime, timedelta

import pandas as pd
import pytest
from kit import shop
from kit.ledger import UNITS, orders
from kit.workspaces import cli, run, write_table


def has(ledger):
    """How many days the region has, and whether it is late. Before a run, `status` says the same."""
    before = ledger.region()
    run(ledger.folder)
    after = ledger.region()
    assert (before["complete_through"], before["late"]) == (after["complete_through"], after["late"])
    assert ledger.workspace.scorecard("trial").to_dict()["day"] == after["complete_through"]
    return int(after["complete_through"][-2:]), after["late"]


@pytest.fixture
def ended(empty):
    empty.config["experiments"]["trial"]["end"] = shop.day(6)
    empty.set()
    return empty


def test_days_that_have_not_synced_make_the_region_late(ended):
    ended.send_days(0, 1, 2, 5, 6)
    assert has(ended) == (3, True)
    for said in (cli(ended.folder, "run").stderr, cli(ended.folder, "status").stdout):
        assert "`orders` is thin on 2026-03-04" in said
        assert "accept --region eu --table orders --from 2026-03-04" in said
    ended.send_days(3, 4)
    assert has(ended) == (7, False)


@pytest.mark.parametrize("one_file", [False, True])
def test_one_stray_row_does_not_vouch_for_the_days_before_it(ended, one_file):
    ended.set(files="orders/all.csv" if one_file else "orders/*")
    ended.send("all.csv", pd.concat([orders(0, 1), orders(19, units=[1])]))
    assert has(ended) == (2, True)


@pytest.mark.parametrize("mend", ["accept", "steady", "complete", "one file"])
def test_a_day_that_is_rightly_empty_can_be_declared_so(ended, mend):
    ended.send("all.csv", orders(0, 1, 2, 4, 5, 6))
    assert has(ended) == (3, True)
    if mend == "accept":
        assert "No day needs" in ended.accept()
        assert "2026-03-04: thin, and accepted" in ended.accept("orders", "2026-03-01", "2026-03-07")
    elif mend == "complete":
        (ended.data / "_COMPLETE").write_text("2026-03-07")
    else:
        ended.set(**{"steady": False} if mend == "steady" else {"files": "orders/all.csv"})
    assert has(ended) == (7, False)
    assert ended.stored_total() == 1200


def test_a_small_table_needs_only_a_row_on_or_after_the_day(ended):
    ended.send("all.csv", orders(0, 1, 4, units=range(49)))
    assert has(ended) == (5, True)


def test_archived_days_say_how_many_rows_are_usual(ended):
    ended.set(retention="1d")
    ended.send_days(0, 1, 2)
    run(ended.folder)
    ended.delete(0, 1, 2)
    ended.send("3.csv", orders(3, units=range(19)))
    assert has(ended) == (3, True)


def test_assignment_files_that_stop_are_late_unless_enrolment_closed(ended):
    ended.send_days(*range(7))
    ended.config["assignments"]["files"] = "users/*"
    users = pd.read_csv(ended.data / "users.csv")
    for day, entered in ((0, users[:100]), (1, users[100:])):
        write_table(ended.data / f"users/{day}.csv", entered.assign(assigned_at=shop.day(day)))
    ended.set()
    assert has(ended) == (2, True)
    assert "`enrol_until`" in cli(ended.folder, "status").stdout
    ended.config["experiments"]["trial"]["enrol_until"] = shop.day(1)
    ended.set()
    assert has(ended) == (7, False)
    ended.config["experiments"]["trial"]["enrol_until"] = shop.day(0)
    ended.set()
    assert sum(run(ended.folder).scorecard("trial").to_dict()["units"].values()) == UNITS // 2


def test_a_row_just_after_midnight_does_not_end_the_wait_for_another_producer(empty):
    today = (datetime.now(UTC).date() - shop.START).days
    empty.config["experiments"]["trial"]["start"] = shop.day(today - 3)
    empty.config["assignments"].pop("time")
    empty.config["regions"]["eu"]["due"] = "24h"
    empty.set()
    empty.send("first.csv", orders(today - 3, today - 2, today - 1, units=range(100)))
    midnight = pd.Timestamp(shop.day(today)) + timedelta(microseconds=1)
    empty.send("first-today.csv", orders(today, units=[1]).assign(ordered_at=midnight))
    empty.send("second.csv", orders(today - 3, today - 2, units=range(100, 200)))
    assert (empty.total(), empty.region()["late"]) == (400, False)
