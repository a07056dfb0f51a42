"""Files that cannot be listed or are unfinished, and stores that are damaged, lost, older, open or full."""

import os
import resource
import shutil
import subprocess
import sys
import threading
from functools import partial
from pathlib import Path

import duckdb
import pytest
from kit.ledger import orders
from kit.workspaces import cli, run

from ab_assets import InputError
from ab_assets.regional.sources import folder


def flip(path, *, unseen=False):
    """`unseen` keeps its size and time, as when a disk decays."""
    status, content = path.stat(), bytearray(path.read_bytes())
    for place in range(len(content) // 3, len(content), 4096):
        content[place] ^= 0x40
    path.write_bytes(content)
    if unseen:
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def zero_the_end(path, *, unseen=False):
    path.write_bytes(path.read_bytes()[:-200] + bytes(200))


def everything(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.name != "lock"}


@pytest.fixture
def archived(week):
    week.set(retention="7d")
    week.delete(0, 1)
    run(week.folder)
    return week


def forget(ledger, *units):
    (ledger.folder / "ids.txt").write_text("\n".join(map(str, units)))
    ledger.workspace.forget("eu", ledger.folder / "ids.txt")


@pytest.mark.parametrize("fault", ["permissions", "a stale mount"])
def test_a_folder_that_cannot_be_listed_is_an_error_and_changes_nothing(week, monkeypatch, fault):
    week.set(files="orders/*/*")
    for day in range(7):
        week.path(str(day)).mkdir()
        week.path(f"{day}.csv").rename(week.path(f"{day}/rows.csv"))
    run(week.folder)
    catalog = (week.store / "catalog.json").read_bytes()
    if fault == "permissions":  # root may list anything, so the refusal is staged
        listing = Path.iterdir

        def refusing(path):
            if path == week.path("3"):
                raise PermissionError(13, "Permission denied", str(path))
            return listing(path)

        monkeypatch.setattr(Path, "iterdir", refusing)
    else:
        shutil.rmtree(week.path("3"))
        week.path("3").symlink_to(week.folder / "unmounted")
    with pytest.raises(InputError, match=r"Cannot list .*orders/3"):
        run(week.folder)
    assert (week.stored_total(), (week.store / "catalog.json").read_bytes()) == (1400, catalog)


def test_a_csv_is_read_once_it_has_stopped_changing(week, monkeypatch, caplog):
    monkeypatch.setattr(folder, "QUIET_SECONDS", 1.0)
    first, *lines = orders(7).to_csv(index=False).splitlines(keepends=True)
    week.path("7.csv").write_text(first + "".join(lines[:100]))
    done = threading.Event()

    def write_slowly():
        while not done.wait(0.01):
            with week.path("7.csv").open("a") as file:
                file.write("\n")

    writer = threading.Thread(target=write_slowly)
    writer.start()
    try:
        assert week.total() == 1400
    finally:
        done.set()
        writer.join()
    assert "orders/7.csv is still being written" in caplog.text
    with week.path("7.csv").open("a") as file:
        file.writelines(lines[100:])
    assert week.total() == 1600


@pytest.mark.parametrize("part", ["facts/*", "state/*/*", "parcels/*/*", "catalog.json", "manifest.json"])
@pytest.mark.parametrize(("harm", "unseen"), [(flip, False), (flip, True), (zero_the_end, False)])
def test_damage_is_repaired_from_the_files_and_the_archive(archived, part, harm, unseen):
    for path in archived.store.glob(part):
        harm(path, unseen=unseen)
    archived.send_days(7)
    assert archived.total() == 1600
    archived.config["metrics"]["revenue"]["cap"] = 100  # needs every row again
    archived.set()
    assert archived.total() == 1600


def test_damaged_facts_whose_file_is_gone_too_hold_the_day(week):
    week.set(retention="7d")
    for path in week.store.glob("facts/*"):
        flip(path, unseen=True)
    week.delete(0)
    with pytest.raises(InputError, match=r"held on 2026-03-01\..*damaged"):
        run(week.folder)
    assert week.stored_total() == 1400
    week.send_days(0)
    assert week.total() == 1400


@pytest.mark.parametrize("loss", ["deleted", "damaged", "forgotten units deleted", "whole store deleted"])
def test_a_lost_catalog_is_an_error_and_nothing_is_deleted(archived, loss):
    forget(archived, 0, 1)
    assert archived.total() == 1386
    database = archived.store / "raw.duckdb"
    if loss == "forgotten units deleted":
        with duckdb.connect(database) as raw:
            raw.execute("delete from catalog.forgotten")
    else:
        {"deleted": Path.unlink, "damaged": flip}.get(loss, lambda _: shutil.rmtree(archived.store))(database)
    facts, exchange = everything(archived.store / "facts"), everything(archived.folder / ".ab/exchange/eu")
    for _ in range(2):
        with pytest.raises(InputError, match=r"2 forgotten units.*accept --region eu --store"):
            run(archived.folder)
    assert "--store" in archived.region()["problems"][0]
    assert (everything(archived.store / "facts"), everything(archived.folder / ".ab/exchange/eu")) == (facts, exchange)
    assert archived.stored_total() == 1386


def test_an_older_backup_is_refused_until_it_is_accepted(week):
    week.set(retention="7d")
    shutil.copytree(week.store, week.folder / "backup")
    forget(week, 0)
    week.delete(0)
    assert week.total() == 1393
    shutil.rmtree(week.store)
    (week.folder / "backup").rename(week.store)
    assert "older copy" in cli(week.folder, "run", status=2).stderr
    with pytest.raises(InputError, match="older copy"):
        forget(week, 5)
    said = cli(week.folder, "accept", "--region", "eu", "--store", "--dry-run").stdout
    assert "the archived days 2026-03-01 of `orders`" in said and "1 forgotten units" in said
    assert week.stored_total() == 1393
    week.accept(store=True)
    assert week.total() == 1400


def test_a_store_that_lacks_nothing_is_rebuilt_and_still_notices_a_loss(week):
    shutil.rmtree(week.store)
    assert week.total() == 1400
    shutil.rmtree(week.store)
    week.send("3.csv", orders(3, units=range(150)))
    with pytest.raises(InputError, match="150 rows in its files, and had 200"):
        run(week.folder)


def test_chmod_and_touch_make_nothing_due(week):
    cli(week.folder, "run")
    week.path("1.csv").chmod(0o600)
    week.path("2.csv").touch()
    assert "Nothing is due" in cli(week.folder, "run").stderr


def test_a_full_disk_is_an_error_and_the_next_run_is_right(week):
    week.send_days(7)
    for size in (1000, 20_000):  # too small for the facts, and then for the catalog
        command = [sys.executable, "-B", "-m", "ab_assets", "run"]
        limit = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (size, size))
        done = subprocess.run(command, cwd=week.folder, capture_output=True, text=True, preexec_fn=limit)
        assert (done.returncode, "Traceback" in done.stderr) == (2, False), done.stderr
    assert week.total() == 1600


def test_an_open_duckdb_file_stops_only_a_run_with_work_and_is_named(week):
    script = (
        f"import duckdb; raw = duckdb.connect({str(week.store / 'raw.duckdb')!r}, True); print(flush=True); input()"
    )
    with subprocess.Popen([sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as analyst:
        analyst.stdout.readline()
        assert week.total() == 1400
        week.send_days(7)
        assert week.region()["complete_through"] == "2026-03-08"
        with pytest.raises(InputError, match=rf"raw.duckdb is open in .*PID {analyst.pid}"):
            run(week.folder)
        analyst.communicate(b"\n")
    assert week.total() == 1600
