"""The store's DuckDB file, as an analyst opens it."""

import duckdb
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from kit import shop
from kit.workspaces import REPOSITORY, result, run, write_config, write_table

from ab_assets.regional.keys import NO_NUMBER, number_keys, text_keys
from ab_assets.regional.reader.sql import statement
from ab_assets.regional.store.facts import text_bytes

METRICS = {name: shop.METRICS[name] for name in ("revenue", "conversion", "clicks_per_session", "load_p90")}
QUERY = (REPOSITORY / "docs/operating.md").read_text().partition("```sql\n")[2].partition("```")[0]


@pytest.mark.parametrize(("suffix", "text_ids"), [("parquet", False), ("csv", True)])
def test_the_views_give_the_scorecards_totals_with_archived_rows(tmp_path, suffix, text_ids):
    tables = shop.rows(1, text_ids=text_ids)
    tables["assignments"] = tables["assignments"].query("variant != 'retired'").drop_duplicates("user_id")
    tables["assignments"] = tables["assignments"].query("assigned_at >= '2026-03-01'")
    tables["orders"]["order_id"] = range(len(tables["orders"]))
    settings = shop.config(["eu"], metrics=METRICS, retention="1d", timezone="Asia/Tokyo")
    settings["sources"]["orders"]["key"] = "order_id"
    run(shop.lay_out(tmp_path, {"eu": tables}, settings, suffix))
    write_table(tmp_path / f"eu/orders/again.{suffix}", tables["orders"].query("ordered_at >= '2026-03-03'")[:50])
    for path in tmp_path.glob("eu/*/2026-03-0[12].*"):
        path.unlink()
    gone = tables["orders"].user_id[:20]
    (tmp_path / "ids.txt").write_text("\n".join(map(str, gone)))
    run(tmp_path).forget("eu", tmp_path / "ids.txt")
    card = run(write_config(tmp_path, settings)).scorecard("trial")

    with duckdb.connect(tmp_path / "eu/.ab/store/raw.duckdb", read_only=True) as raw:
        raw.execute("set TimeZone = 'America/Lima'")
        found = raw.sql(QUERY).fetchall()
        revenue = result(card, "revenue")
        arms = [revenue[arm] for arm in ("control", "treatment")]
        assert [row[1:] for row in found] == [pytest.approx((a["units"], a["units"] * a["value"])) for a in arms]

        orders, views = (tables[name][~tables[name].user_id.isin(gone)] for name in ("orders", "views"))
        first = raw.sql("select timezone('Asia/Tokyo', min(ordered_at)) from orders").fetchall()[0]
        counted = raw.sql('select count(*), count(amount), count_if("amount > 5") from orders').fetchall()[0]
        assert counted == (len(orders), orders.amount.count(), (orders.amount > 5).sum())
        assert first == (orders.ordered_at.min(),)
        sessions, load = raw.sql('select count(distinct "distinct session"), sum(load_ms) from views').fetchall()[0]
        assert (sessions, load) == (views.session.nunique(), pytest.approx(views.load_ms.sum(), rel=1e-4))
        assert raw.sql("select count(*) from catalog.days where archived").fetchall()[0] == (6,)
        if not text_ids:
            assert set(raw.sql("select user_id::bigint from orders").df().iloc[:, 0]) == set(orders.user_id)


@settings(max_examples=15)
@given(st.lists(st.text(min_size=1, max_size=40), min_size=1), st.lists(st.integers(-(2**63), 2**63 - 1), min_size=1))
def test_the_key_macros_agree_with_the_keys(texts, numbers):
    with duckdb.connect() as connection:
        connection.execute("create schema catalog;" + statement("keys", no_number=NO_NUMBER))
        for macro, values, expected in (
            ("text_key", texts, text_keys(*text_bytes(texts))),
            ("number_key", numbers, number_keys(np.array(numbers))),
        ):
            found = connection.from_df(pd.DataFrame({"v": values})).select(f"catalog.{macro}(v)").fetchall()
            assert [key for (key,) in found] == expected.tolist()
