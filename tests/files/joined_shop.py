"""A shop with users, bots, logins and exchange rates, and what pandas' merges make of it."""

import numpy as np
import pandas as pd
import pytest
from kit.workspaces import result, write_table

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
        "min_segment_units": 1,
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
            "both": {"kind": "funnel", "steps": [{"source": "orders", "where": f"euros > {n}"} for n in (20, 60)]},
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
                "both": own[own.euros > 60].user.nunique() / len(count),  # one order may be both steps
                "basket": own.euros.mean(),
                "top_order": np.quantile(own.euros, 0.9, method="inverted_cdf"),
            }
            segment = tier and {"users.tier": tier}
            for metric, value in expected.items():
                found = result(card, metric, segment=segment)[side]["value"]
                assert found == pytest.approx(value, rel=1e-3 if metric == "top_order" else 1e-9), (metric, tier)
