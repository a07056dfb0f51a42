"""Lookups give what pandas' merges give, and their text stays in the region."""

import duckdb
import pandas as pd
import pytest
from joined_shop import START, assert_agrees, lay_out, merged, settings, tables
from kit.workspaces import result, run, write_config, write_table
from saved_files import refusal

from ab_assets import Workspace
from ab_assets.config.lookups import earlier
from ab_assets.regional.reader import job


@pytest.mark.parametrize(("form", "shards"), [("csv", 1), ("parquet", 3), ("jsonl", 2)])
def test_attributes_rates_bots_and_id_maps_agree_with_pandas(tmp_path, form, shards):
    lay_out(tmp_path, data := tables(), form)
    workspace = run(write_config(tmp_path, settings(shards=shards)))
    assert_agrees(workspace.scorecard("test"), data)
    assert workspace.check().problems == []
    outside = [path for path in (tmp_path / ".ab").rglob("*") if path.is_file()]
    assert outside
    assert [path for path in outside if b"zq-1" in path.read_bytes() or b"zq@" in path.read_bytes()] == []


def test_the_store_s_views_join_them_too(tmp_path):
    lay_out(tmp_path, data := tables())
    run(write_config(tmp_path, settings()))
    everyone = data | {"bots": data["bots"][:0], "assignments": data["assignments"].assign(at=START)}
    with duckdb.connect(next((tmp_path / "eu/.ab/store").glob("*.duckdb")), read_only=True) as shell:
        shell.execute("set TimeZone = 'America/Denver'")
        assert shell.sql("select sum(euros) from orders").fetchall()[0][0] == pytest.approx(
            merged(everyone)[1].euros.sum()
        )
        assert shell.sql("select count(*) from assignments").fetchall()[0][0] == len(merged(data)[0])


def test_a_new_day_of_rates_reads_and_restates_only_from_that_day(tmp_path, monkeypatch):
    lay_out(tmp_path, data := tables())
    workspace = run(write_config(tmp_path, settings()))
    before = [workspace.scorecard("test", day=f"2026-03-0{day}").to_dict() for day in (1, 2, 3, 4)]
    read, read_files = [], job.read_files
    monkeypatch.setattr(job, "read_files", lambda jobs: read.extend(each.name for each in jobs) or read_files(jobs))
    late = pd.DataFrame({"code": ["USD"], "day": [pd.Timestamp("2026-03-04 18:00")], "to_eur": [7.0]})
    write_table(tmp_path / "eu/rates/late.csv", late)
    workspace = run(tmp_path)
    assert read == ["orders/2026-03-04.parquet"]
    assert [workspace.scorecard("test", day=f"2026-03-0{day}").to_dict() for day in (1, 2, 3)] == before[:3]
    data["rates"] = pd.concat([data["rates"], late.assign(day=late.day.dt.floor("D"))])
    assert_agrees(workspace.scorecard("test"), data)

    data["users"]["tier"] = data["users"].tier.to_numpy()[::-1]
    write_table(tmp_path / "eu/users.csv", data["users"])
    assert_agrees(run(tmp_path).scorecard("test"), data)


def test_archived_rows_keep_their_values_and_refuse_another_definition(tmp_path):
    lay_out(tmp_path, data := tables())
    config = settings(retention="7d")
    run(write_config(tmp_path, config))
    (tmp_path / "eu/orders/2026-03-01.parquet").unlink()
    config["sources"]["orders"]["columns"]["unused"] = "amount + 1"
    assert_agrees(run(write_config(tmp_path, config)).scorecard("test"), data)
    config["sources"]["orders"]["columns"]["euros"] = "amount / rates.to_eur"
    assert "has archived them without that" in refusal(tmp_path, config)


def spoil(name, change):
    return lambda folder, data, config: write_table(folder / f"eu/{name}.csv", change(data[name.partition("/")[0]]))


@pytest.mark.parametrize(
    ("fault", "expected"),
    [
        (spoil("logins", lambda rows: pd.concat([rows, rows[3:4]])), "logins.csv, line 5 and "),
        (spoil("rates/again", lambda rows: rows.assign(to_eur=9)), "have the same key and time, and other values"),
        (spoil("rates/again", lambda rows: rows.assign(day="zq-1")), "again.csv, line 2: column `day` is not a time"),
        (spoil("rates/again", lambda rows: rows[:1].assign(day="2026-03-04", to_eur="zq-1")), "holds text"),
        (spoil("users", lambda rows: rows.rename(columns={"tier": "teir"})), "Did you mean `teir`?"),
        (
            spoil("users", lambda rows: rows.rename(columns={"id": "key"})),
            "no column `id`, which `lookups.users` names",
        ),
        (spoil("bots", lambda rows: rows * 1e16), "too large to be exact"),
        (lambda folder, *_: (folder / "eu/bots.csv").unlink(), "`lookups.bots`: it has no file"),
        (lambda _, __, config: config["lookups"]["logins"].update(on={"logon": "login"}), "no column `logon`"),
        (lambda _, __, config: config["assignments"].update(lookups=["user"]), "Did you mean `users`?"),
    ],
)
def test_a_faulty_lookup_is_named_without_its_rows(tmp_path, fault, expected):
    lay_out(tmp_path, data := tables(20))
    fault(tmp_path, data, config := settings())
    message = refusal(tmp_path, config)
    assert expected in message
    assert "zq" not in message.replace(str(tmp_path), "")


def test_an_empty_list_and_exports_that_overlap_are_sound(tmp_path):
    data = tables()
    data["bots"] = data["bots"][:0]
    lay_out(tmp_path, data)
    write_table(tmp_path / "eu/rates/all.parquet", data["rates"])
    run(write_config(tmp_path, settings()))
    assert_agrees(Workspace(tmp_path).scorecard("test"), data)


def test_an_earlier_value_is_from_before_the_row_s_day(tmp_path):
    lay_out(tmp_path, data := tables(40))
    config = settings(metrics={"rate": {"kind": "mean", "source": "orders", "sum": f'"{earlier("rates.to_eur")}"'}})
    card = run(write_config(tmp_path, config)).scorecard("test")
    units, orders = merged(data | {"rates": data["rates"].assign(day=data["rates"].day + pd.Timedelta(days=1))})
    expected = orders[orders.variant == "a"].to_eur.sum() / (units.variant == "a").sum()
    assert result(card, "rate")["control"]["value"] == pytest.approx(expected, rel=1e-9)
