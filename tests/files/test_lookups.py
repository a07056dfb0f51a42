"""Lookups give what pandas' merges give, and their text stays in the region."""

import duckdb
import numpy as np
import pandas as pd
import pytest
from kit.workspaces import result, run, write_config, write_table
from saved_files import refusal

from ab_assets import Workspace
from ab_assets.regional import ingest

START = pd.Timestamp("2026-03-01")
ZONE = "Asia/Tokyo"


def tables(units=240):
    random = np.random.default_rng(5)

    def times(count, days):
        return START + pd.to_timedelta(random.integers(0, days * 86400, count), "s")

    ids = np.arange(1000, 1000 + units)
    count = 6 * units
    days = pd.MultiIndex.from_product([["EUR", "USD"], START + pd.to_timedelta([-3, 1, 2], "D")], names=["code", "day"])
    return {
        "assignments": pd.DataFrame({"user": ids, "variant": random.choice(["a", "b"], units), "at": times(units, 1)}),
        "orders": pd.DataFrame(
            {
                "login": [f"zq-{n}" for n in random.choice(ids, count)],
                "at": times(count, 4),
                "currency": random.choice(["EUR", "USD"], count),
                "amount": random.exponential(30, count).round(2),
            }
        ),
        "logins": pd.DataFrame({"login": [f"zq-{n}" for n in ids], "user": ids}),
        "users": pd.DataFrame({"id": ids, "tier": random.choice(["free", "paid"], units), "email": "zq@example.org"}),
        "bots": pd.DataFrame({"user": ids[::10].astype(float)}),
        "rates": days.to_frame(index=False).assign(to_eur=random.uniform(0.5, 2, len(days)).round(4)),
    }


def lay_out(folder, data, lookups="csv"):
    for name in ("assignments", "orders"):
        for day, rows in data[name].groupby(data[name]["at"].dt.date):
            write_table(folder / f"eu/{name}/{day}.parquet", rows)
    for name in ("logins", "users", "bots"):
        write_table(folder / f"eu/{name}.{lookups}", data[name])
    for day, rows in data["rates"].groupby("day"):
        write_table(folder / f"eu/rates/{day.date()}.{lookups}", rows)
    (folder / "eu/_COMPLETE").write_text("2026-03-04")


def settings(**top):
    euros = {"source": "orders", "sum": "euros"}
    return {
        "unit": "user",
        "timezone": ZONE,
        "min_units": 1,
        "regions": {"eu": {"data": "eu"}},
        "assignments": {
            "files": "assignments/*",
            "variant": "variant",
            "time": "at",
            "lookups": ["users", "bots"],
            "where": 'bots."user" is null',
        },
        "sources": {
            "orders": {
                "files": "orders/*",
                "time": "at",
                "unit": "logins.user",
                "lookups": ["rates", "logins"],
                "columns": {"euros": "amount * rates.to_eur"},
            }
        },
        "lookups": {
            "users": {"files": "users.*", "on": {"user": "id"}},
            "bots": {"files": "bots.*", "on": "user", "required": False},
            "logins": {"files": "logins.*", "on": ["login"]},
            "rates": {"files": "rates/*", "on": {"currency": "code"}, "time": "day"},
        },
        "metrics": {
            "large": {"kind": "proportion", "source": "orders", "where": "euros > 80", "posterior": "none"},
            "revenue": {"kind": "mean", **euros},
            "rates_seen": {"kind": "mean", "source": "orders", "distinct": "rates.to_eur"},
            "basket": {"kind": "ratio", **euros, "per": {"count": "*"}},
            "top_order": {"kind": "percentile", "at": 90, "source": "orders", "each": "euros"},
        },
        "experiments": {
            "test": {
                "start": "2026-03-01",
                "end": "2026-03-04",
                "variants": {"a": 1, "b": 1},
                "segments": ["users.tier"],
            }
        },
    } | top


def merged(data):
    units = data["assignments"].merge(data["users"], left_on="user", right_on="id")
    units = units[~units.user.isin(data["bots"].user)]
    orders = data["orders"].merge(data["logins"]).sort_values("at")
    rates = data["rates"].rename(columns={"code": "currency"}).astype({"day": orders["at"].dtype}).sort_values("day")
    orders = pd.merge_asof(orders, rates, left_on="at", right_on="day", by="currency")
    orders = orders.merge(units, on="user", suffixes=("", "_entry")).query("at >= at_entry")
    return units, orders.assign(euros=orders.amount * orders.to_eur)


def assert_agrees(card, data):
    units, orders = merged(data)
    for tier in (None, "free", "paid"):
        for side, arm in (("control", "a"), ("treatment", "b")):
            count, own = (f[(f.variant == arm) & ((f.tier == tier) | (tier is None))] for f in (units, orders))
            expected = {
                "large": own[own.euros > 80].user.nunique() / len(count),
                "revenue": own.euros.sum() / len(count),
                "rates_seen": own.groupby("user").to_eur.nunique().sum() / len(count),
                "basket": own.euros.mean(),
                "top_order": np.quantile(own.euros, 0.9, method="inverted_cdf"),
            }
            segment = tier and {"users.tier": tier}
            for metric, value in expected.items():
                found = result(card, metric, segment=segment)[side]["value"]
                assert found == pytest.approx(value, rel=1e-3 if metric == "top_order" else 1e-9), (metric, tier)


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
    read, read_files = [], ingest.read_files
    monkeypatch.setattr(ingest, "read_files", lambda jobs: read.extend(job.name for job in jobs) or read_files(jobs))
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
