"""Workspaces written by earlier releases. Never regenerate an archive: add one for each new format.

Each holds `live`, run for three days, and `rows`, with every file of four days. In `format-1` all files of `live` have
aged out. In `format-1-uuids` those up to the second day have, ids are upper-case UUIDs, and the units in
`forgotten.txt` were forgotten.
"""

import random
import shutil
from pathlib import Path

import duckdb
import pandas as pd
import pytest
from kit import shop
from kit.history import kill_a_run
from kit.workspaces import result, run

from ab_assets import InputError, Workspace

STORED = Path(__file__).with_name("stored")


def unpack(folder, name):
    shutil.unpack_archive(STORED / f"{name}.tar.xz", folder)
    for config in folder.glob("*/ab.yaml") if name == "format-1-uuids" else ():  # to compare its small segments too
        config.write_text(config.read_text().replace('"min_units": 1,', '"min_units": 1, "min_segment_units": 1,'))
    return folder / "live"


@pytest.fixture(scope="module", params=["format-1", "format-1-uuids"])
def release(request, tmp_path_factory):
    """An archive's name, and its rows run afresh without the forgotten units."""
    rows = unpack(tmp_path_factory.mktemp("clean"), request.param).with_name("rows")
    if (listing := rows.with_name("forgotten.txt")).exists():
        for path in rows.glob("*/*/*.csv"):
            lines, gone = path.read_text().splitlines(keepends=True), tuple(listing.read_text().split())
            path.write_text("".join(line for line in lines if not line.startswith(gone)))
    return request.param, run(rows)


def send_the_next_day(live, spell=str):
    for path in live.with_name("rows").glob("*/*/2026-03-04.csv"):
        rows = pd.read_csv(path, dtype=str)
        rows.assign(user_id=rows.user_id.map(spell)).to_csv(live.joinpath(*path.parts[-3:]), index=False)


def estimates(card):
    """The figures that format 1 computed as today. Its sequential test differed, as did its test of unequal arms."""
    figures = shop.figures(card)

    def is_as_today(key):
        if key[-1] not in ("se", "z", "p", "lift_low"):
            return key[-1] != "p_sequential"
        fewer, more = sorted(figures[*key[:3], arm, "units"] for arm in ("control", "treatment"))
        return more <= 1.25 * fewer

    return {key: figure for key, figure in figures.items() if is_as_today(key)}


def test_a_stored_workspace_opens_whole_and_goes_on(tmp_path, release):
    name, clean = release
    live = unpack(tmp_path, name)
    for day in map(shop.day, range(3)):
        expected = estimates(clean.scorecard("trial", day))
        assert estimates(Workspace(live).scorecard("trial", day)) == pytest.approx(expected, rel=1e-9, abs=1e-12)
    stored = Workspace(live).scorecard("trial")
    assert result(stored, "conversion")["posterior"]["sound"]
    assert "<svg" in stored.render("html")
    regions = Workspace(live).status()["regions"].values()
    assert {(region["complete_through"], *region["problems"]) for region in regions} == {("2026-03-03",)}

    shop.assert_same_days(run(live), clean, 3)
    assert not list(live.glob("*/.ab/store/facts/*/*"))
    send_the_next_day(live, str.lower)
    shop.assert_same_days(run(live), clean, 4)


@pytest.mark.parametrize("seed", range(6))
def test_it_does_so_after_a_kill_during_the_migration(tmp_path, release, seed):
    name, clean = release
    live = unpack(tmp_path, name)
    for attempt in range(2):
        assert kill_a_run(live, random.Random(10 * seed + attempt), most_operations=20 * (seed + 1)) or attempt
    send_the_next_day(live)
    shop.assert_same_days(run(live), clean, 4)


def test_migrated_rows_join_new_ones_in_the_views_and_can_be_forgotten(tmp_path):
    live = unpack(tmp_path, "format-1-uuids")
    send_the_next_day(live, str.lower)
    orders = pd.concat(map(pd.read_csv, tmp_path.glob("rows/eu/orders/*")))
    gone = [*(tmp_path / "forgotten.txt").read_text().split(), orders.user_id.value_counts().index[0]]
    (tmp_path / "more.txt").write_text(gone[-1].lower())
    assert run(live).forget("eu", tmp_path / "more.txt") == (1, 1)
    left = orders[~orders.user_id.isin(gone)]
    with duckdb.connect(live / "eu/.ab/store/raw.duckdb", read_only=True) as raw:
        found = raw.sql("select count(*), count(distinct unit_key), sum(amount) from orders").fetchall()[0]
    assert found == (len(left), left.user_id.nunique(), pytest.approx(left.amount.sum()))


def test_a_file_deleted_just_before_the_upgrade_is_held_with_its_rows(tmp_path):
    live = unpack(tmp_path, "format-1-uuids")
    before = estimates(Workspace(live).scorecard("trial"))
    (live / "eu/views/2026-03-03.csv").unlink()
    with pytest.raises(InputError, match=r"`views` is held on 2026-03-03"):
        run(live)
    Workspace(live).accept("eu", keep=True)
    assert estimates(run(live).scorecard("trial")) == pytest.approx(before, rel=1e-9, abs=1e-12)


@pytest.mark.parametrize(
    ("lost", "message"), [("catalog.json", "accept --region eu --store"), ("forgotten.json", "Restore")]
)
def test_a_format_1_store_that_lost_a_list_is_refused(tmp_path, lost, message):
    live = unpack(tmp_path, "format-1-uuids")
    (live / "eu/.ab/store" / lost).unlink()
    facts = sorted(live.glob("eu/.ab/store/facts/*/*"))
    with pytest.raises(InputError, match=message):
        run(live)
    assert sorted(live.glob("eu/.ab/store/facts/*/*")) == facts
