"""Five files, each with one order of 1 for every unit: the mean says how many days' rows count."""

import os
import shutil
import time

import pandas as pd
import pytest
from kit import shop
from kit.workspaces import result, run, write_config, write_table

from ab_assets import InputError, Workspace

UNITS = 40


def orders(folder, name, day, units=UNITS, clock="12:00", age_in_days=None):
    path = folder / "eu/orders" / name
    write_table(path, pd.DataFrame({"user_id": range(units), "amount": 1, "ordered_at": f"2026-03-0{day} {clock}"}))
    if age_in_days:
        os.utime(path, (time.time() - age_in_days * 86400,) * 2)


def spread(folder, name, units, first_minute=0):
    """Orders on the first day, each at a minute of its own."""
    times = pd.Timestamp("2026-03-01") + pd.to_timedelta([first_minute + 30 * (unit % 20) for unit in units], "m")
    write_table(folder / "eu/orders" / name, pd.DataFrame({"user_id": units, "amount": 1, "ordered_at": times}))


def mean(folder):
    found = result(run(folder).scorecard("trial"), "revenue")
    return (found["control"]["value"] + found["treatment"]["value"]) / 2


def delete(folder, *days):
    for day in days:
        (folder / f"eu/orders/{day}.csv").unlink()


@pytest.fixture
def settings():
    return shop.config(["eu"], 9, metrics={"revenue": shop.METRICS["revenue"]})


@pytest.fixture
def folder(tmp_path, settings):
    users = {"user_id": range(UNITS), "variant": ["a", "b"] * (UNITS // 2), "platform": "", "assigned_at": "2026-03-01"}
    write_table(tmp_path / "eu/assignments/all.csv", pd.DataFrame(users))
    for day in range(1, 6):
        orders(tmp_path, f"{day}.csv", day, age_in_days=10 - day)
    assert mean(write_config(tmp_path, settings)) == 5
    return tmp_path


def test_a_small_late_file_does_not_keep_the_days_after_it_from_ageing_out(folder):
    orders(folder, "late.csv", 1, units=2, clock="13:00")
    assert mean(folder) == pytest.approx(5.05)
    delete(folder, 1, 2, 3)
    assert mean(folder) == pytest.approx(5.05)


def test_a_replaced_day_outlives_its_neighbours_when_files_are_deleted_by_age(folder):
    delete(folder, 1, 2, 3)
    orders(folder, "1_fixed.csv", 1, units=30)
    assert mean(folder) == 4.75
    delete(folder, 4)
    assert mean(folder) == 4.75


def test_a_late_row_that_looks_like_an_aged_out_one_only_adds(folder):
    delete(folder, 1)
    run(folder)
    orders(folder, "late.csv", 1, units=4)
    assert mean(folder) == pytest.approx(5.1)


def test_other_rows_for_an_aged_out_day_are_refused_until_their_name_says_what_they_are(folder):
    delete(folder, 1, 2)
    run(folder)
    orders(folder, "corrected.csv", 1, units=30, clock="11:00")
    with pytest.raises(InputError, match=r"corrected.csv .* orders/1.csv, which has aged out"):
        run(folder)
    (folder / "eu/orders/corrected.csv").rename(folder / "eu/orders/1.csv")
    assert mean(folder) == 4.75


@pytest.mark.parametrize("order", [(1, "1b"), ("1b", 1)])
def test_the_oldest_days_parts_age_out_one_by_one(folder, order):
    shutil.rmtree(folder / "eu/.ab")
    spread(folder, "1.csv", range(20))
    spread(folder, "1b.csv", range(20, 40))
    assert mean(folder) == 5
    for name in order:
        delete(folder, name)
        assert mean(folder) == 5


@pytest.mark.parametrize(
    ("first_minute", "apart"), [(0, False), (700, False), (1, True)], ids=["a copy", "later hours", "sent afterwards"]
)
def test_another_file_of_the_oldest_day_may_still_be_taken_back(folder, first_minute, apart):
    shutil.rmtree(folder / "eu/.ab")
    spread(folder, "1.csv", range(UNITS))
    if apart:
        run(folder)
    spread(folder, "extra.csv", range(UNITS), first_minute)
    assert mean(folder) == 6
    delete(folder, "extra")
    assert mean(folder) == 5


@pytest.mark.parametrize("run_between", [False, True])
def test_a_small_part_of_the_oldest_file_replaces_it(folder, run_between):
    spread(folder, "1.csv", range(UNITS))
    run(folder)
    spread(folder, "1_fixed.csv", range(6))
    if run_between:
        run(folder)
    delete(folder, 1)
    assert mean(folder) == pytest.approx(4.15)


def test_a_small_part_of_an_aged_out_file_never_counts_twice(folder):
    spread(folder, "1.csv", range(UNITS))
    run(folder)
    delete(folder, 1)
    run(folder)
    spread(folder, "again.csv", range(6))
    with pytest.raises(InputError, match=r"again.csv .* orders/1.csv, which has aged out"):
        run(folder)


@pytest.mark.parametrize("aged", [(), (1,)])
def test_a_mistyped_pattern_costs_no_scorecard_and_no_row(folder, settings, aged):
    delete(folder, *aged)
    run(folder)
    right = settings["sources"]["orders"]
    settings["sources"]["orders"] = right | {"files": "order/*"}
    with pytest.raises(InputError, match="Mend the pattern"):
        run(write_config(folder, settings))
    assert Workspace(folder).scorecard("trial").card["day"] == "2026-03-05"
    delete(folder, len(aged) + 1)
    settings["sources"]["orders"] = right
    assert mean(write_config(folder, settings)) == 5


def test_an_aged_out_files_name_may_be_used_for_a_new_day(folder):
    delete(folder, 1)
    run(folder)
    orders(folder, "1.csv", 6)
    assert mean(folder) == 6


def test_files_deleted_as_soon_as_they_are_read_all_count(folder):
    delete(folder, 1, 2, 3, 4, 5)
    for hour in (10, 11, 12):
        orders(folder, f"{hour}.csv", 6, clock=f"{hour}:00")
        run(folder)
        delete(folder, hour)
        assert mean(folder) == hour - 4


def test_a_renamed_source_keeps_its_aged_out_rows(folder, settings):
    delete(folder, 1, 2, 3)
    run(folder)
    settings["sources"]["purchases"] = settings["sources"].pop("orders")
    settings["metrics"]["revenue"] = settings["metrics"]["revenue"] | {"source": "purchases"}
    assert mean(write_config(folder, settings)) == 5


def test_a_moved_table_goes_on_once_its_old_pattern_is_listed(folder, settings):
    delete(folder, 1)
    run(folder)
    (folder / "eu/orders").rename(folder / "eu/sales")
    settings["sources"]["orders"]["files"] = ["sales/*"]
    with pytest.raises(InputError, match="list the old pattern"):
        run(write_config(folder, settings))
    settings["sources"]["orders"]["files"].append("orders/*")
    assert mean(write_config(folder, settings)) == 5


def test_status_and_check_know_that_a_whole_table_aged_out(folder):
    (folder / "eu/assignments/all.csv").unlink()
    assert Workspace(folder).status()["regions"]["eu"]["complete_through"] == "2026-03-05"
    assert run(folder).check().problems == []


def test_an_unmounted_volume_costs_no_scorecard(folder):
    (folder / "eu").rename(folder / "away")
    (folder / "eu").mkdir()
    assert mean(folder) == 5
    (folder / "eu").rmdir()
    (folder / "away").rename(folder / "eu")
    orders(folder, "6.csv", 6)
    assert mean(folder) == 6


def test_a_store_restored_from_a_backup_is_believed(folder):
    shutil.copytree(folder / "eu/.ab", folder / "backup")
    orders(folder, "6.csv", 6)
    run(folder)
    delete(folder, 6)
    shutil.rmtree(folder / "eu/.ab")
    (folder / "backup").rename(folder / "eu/.ab")
    assert mean(folder) == 5


def test_a_lost_store_is_made_again_only_if_the_files_can_do_that(folder):
    shutil.rmtree(folder / "eu/.ab")
    assert mean(folder) == 5
    delete(folder, 1)
    run(folder)
    shutil.rmtree(folder / "eu/.ab")
    with pytest.raises(InputError, match="not the store that this region had"):
        run(folder)
    assert result(Workspace(folder).scorecard("trial"), "revenue")["control"]["value"] == 5


@pytest.mark.parametrize(("name", "content"), [("ids.txt", "1,2,3"), ("ids.jsonl", '{"id": 4}'), ("ids.txt", "")])
def test_forget_refuses_a_list_that_it_does_not_understand(folder, name, content):
    (folder / name).write_text(content)
    with pytest.raises(InputError, match=name):
        Workspace(folder).forget("eu", folder / name)
