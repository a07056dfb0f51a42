import socket
import uuid

import duckdb
import pandas as pd
import places
import pytest
from kit import shop
from kit.postgres import execute
from kit.workspaces import result, run, write_config, write_table
from places import cards, later, refused, tick, with_database

from ab_assets import Workspace
from ab_assets.pipeline.run import invalidate
from ab_assets.pipeline.sides import Bounds, Sides
from ab_assets.regional.sources.database import Session

ROWS = shop.rows(3)
ORDERS = ROWS["orders"]


@pytest.fixture(scope="module")
def answer(tmp_path_factory):
    return places.local(tmp_path_factory.mktemp("answer"), ROWS)


@pytest.fixture
def received(monkeypatch):
    """Every batch of rows that comes from the server, and None for every query."""
    found, real = [], Session.rows

    def rows(session, query):
        found.append(None)
        schema, batches = real(session, query)
        return schema, (found.append(batch.to_pandas()) or batch for batch in batches)

    monkeypatch.setattr(Session, "rows", rows)
    return found


def days_of(received, time="ordered_at"):
    frames = [frame for frame in received if frame is not None and time in frame]
    return sorted({(day - shop.START).days for frame in frames for day in frame[time].dt.date})


def at(day, hours=0):
    """As if it were that day of the experiment."""
    return later((pd.Timestamp(shop.day(day), tz="UTC") - pd.Timestamp.now("UTC")).total_seconds() + hours * 3600)


def with_orders(query, **keys):
    settings = places.config("query")
    settings["sources"]["orders"] |= {"query": query, **keys}
    return settings


def test_only_the_columns_and_days_in_use_are_fetched(tmp_path, database, received, answer):
    settings = with_orders("select *, 1 / (user_id - user_id) as broken from orders -- all of them\n;")
    folder = with_database(tmp_path, database, places.on_days(ROWS, -2, 2), settings)
    run(folder)
    assert days_of(received) == [0, 1, 2]
    places.insert(database, places.on_days(ROWS, 3, 3))
    received.clear()
    shop.assert_same_days(run(folder), answer, 4)
    assert days_of(received) == days_of(received, "viewed_at") == [3]
    assert not list(folder.glob("**/store/**/*.parquet"))

    received.clear()
    with later(7200):
        assert tick(folder) == []  # the experiment is over, and every day of it is settled
        run(folder)
    assert not received
    used = places.on_days(ROWS, 0, 3)["orders"]
    assert places.view(folder, "select count(*), sum(amount) from orders")[0] == pytest.approx(
        (len(used), used.amount.sum())
    )


def test_a_new_metric_fetches_the_days_and_columns_that_it_needs(tmp_path, database):
    folder = with_database(tmp_path, database, ROWS)
    run(folder)
    metrics = places.FEW | {name: shop.METRICS[name] for name in ("revenue_capped", "first_day_load")}
    write_config(folder, places.config("query", metrics))
    assert tick(folder) == ["orders", "views"]
    shop.assert_same_days(run(folder), places.local(tmp_path, ROWS, metrics), 4)


def test_recent_days_are_fetched_every_poll_and_older_ones_by_backfill(tmp_path, database, received):
    folder = with_database(tmp_path, database, ROWS, with_orders("select * from orders", lookback="2d", poll="2h"))
    with at(4, 1):
        run(folder)
    execute(database, "update orders set amount = amount + 1")
    received.clear()
    with at(4, 2.5):
        assert tick(folder) == ["assignments", "views"]
    with at(4, 3.5):
        assert tick(folder) == ["assignments", "orders", "views"]
        Workspace(folder).status()
        assert not received
        run(folder)
        assert days_of(received) == [2, 3]
    run(folder)  # once more, since they had not settled when they were last fetched
    received.clear()
    invalidate(Sides.open(Workspace(folder).host(), bounds=Bounds(shop.day(0), shop.day(1))))
    answer = places.local(tmp_path, ROWS | {"orders": ORDERS.assign(amount=ORDERS.amount + 1)})
    shop.assert_same_days(run(folder), answer, 4)
    assert days_of(received) == [0, 1]


def test_a_day_is_not_whole_until_it_was_fetched_after_it_fell_due(tmp_path, database):
    folder = with_database(tmp_path, database, ROWS, places.config("query", region={"due": "0"}))
    with at(2, -0.1):
        run(folder)
    with at(2, 0.1):
        assert places.region(folder).states["trial"].through == shop.day(0)
        assert tick(folder) == ["assignments", "orders", "views"]
        assert run(folder).scorecard("trial").to_dict()["day"] == str(shop.day(1))


def test_a_day_on_which_a_feed_stalled_is_fetched_again_when_it_goes_on(tmp_path, database, answer):
    stalled = ORDERS.ordered_at >= f"{shop.day(1)} 12:00"
    folder = with_database(tmp_path, database, ROWS | {"orders": ORDERS[~stalled]})
    run(folder)
    places.insert(database, {"orders": ORDERS[stalled]})
    shop.assert_same_days(run(folder), answer, 4)


def test_a_thin_day_waits_and_is_fetched_until_it_is_whole(tmp_path, database, answer):
    views = ROWS["views"].reset_index(drop=True)
    late = (views.viewed_at.dt.date == shop.day(2)) & (views.index % 50 > 0)
    folder = with_database(tmp_path, database, ROWS | {"views": views[~late]})
    assert run(folder).scorecard("trial").to_dict()["day"] == str(shop.day(1))
    places.insert(database, {"views": views[late]})
    shop.assert_same_days(run(folder), answer, 4)


def test_a_row_after_the_end_shows_that_a_small_table_has_the_last_day(tmp_path, database):
    orders = pd.concat(
        [ORDERS[ORDERS.ordered_at < str(shop.day(3))], ORDERS[:1].assign(ordered_at=pd.Timestamp(shop.day(9)))]
    )
    folder = with_database(
        tmp_path, database, ROWS | {"orders": orders}, with_orders("select * from orders", steady=False)
    )
    assert run(folder).scorecard("trial").to_dict()["day"] == str(shop.day(3))


def test_lost_rows_are_held_until_they_return_and_archived_under_retention(tmp_path, database, answer):
    settings = with_orders("select * from orders", lookback="3000d")
    folder = with_database(tmp_path, database, ROWS, settings)
    run(folder)
    before, purge = cards(folder), f"delete from orders where ordered_at::date = '{shop.day(1)}'"
    execute(database, purge)
    refused(folder, "`orders` is held on 2026-03-02")
    assert cards(folder) == before
    write_config(folder, places.config("query"))
    places.insert(database, places.on_days({"orders": ORDERS}, 1, 1))
    run(folder)
    execute(database, purge)
    shop.assert_same_days(run(write_config(folder, settings | {"retention": "7d"})), answer, 4)


@pytest.mark.parametrize(
    ("time", "keys"),
    [
        ("ordered_at", {}),
        ("ordered_at at time zone 'Asia/Tokyo'", {}),
        ("extract(epoch from ordered_at at time zone 'Asia/Tokyo')::bigint * 1000", {"time_format": "epoch_ms"}),
        ("to_char(ordered_at, 'DD/MM/YYYY HH24:MI')", {"time_format": "%d/%m/%Y %H:%M"}),
        ("ordered_at::date", {}),
    ],
)
def test_days_are_those_of_the_workspace_in_every_type_of_time(tmp_path, database, time, keys):
    settings = with_orders(f'select user_id, amount, {time} as "Ordered ""At" from orders', time='ordered "at', **keys)
    folder = with_database(tmp_path, database, ROWS, settings | {"timezone": "Asia/Tokyo"})
    orders = ORDERS.assign(ordered_at=ORDERS.ordered_at.dt.date) if "::date" in time else ORDERS
    write_table(tmp_path / "local/eu/orders/all.parquet", orders)
    answer = places.local(tmp_path, ROWS | {"orders": ORDERS[:0]}, timezone="Asia/Tokyo")
    shop.assert_same_days(run(folder), answer, 4)


@pytest.mark.parametrize(
    ("unit", "amount"),
    [("user_id::numeric + 1e20", "amount::numeric(9, 2)"), ("md5(user_id::text)::uuid", "amount::numeric::money")],
)
def test_numeric_money_and_uuid_keep_their_values(tmp_path, database, answer, unit, amount):
    settings = with_orders(f"select {unit} as user_id, {amount} as amount, ordered_at from orders")
    settings["assignments"]["query"] = (
        f"select ({unit})::text as user_id, variant, platform, assigned_at from assignments"
    )
    settings["sources"]["views"]["query"] = f"select {unit} as user_id, session, clicked, viewed_at from views"
    shop.assert_same_days(run(with_database(tmp_path, database, ROWS, settings)), answer, 4)


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("select * from order_lines", 'relation "order_lines" does not exist. Mend the query'),
        ("select user_id, ordered_at, amount as amuont from orders", "has a column `amount`.* Did you mean `amuont`"),
        ("select user_id, amount from orders", r"`sources.orders.query` \(all rows\) has no column `ordered_at`"),
        ("select * from orders union all select 1, 1, null", r"\(rows without a time\), row 1: column `ordered_at`"),
        ("select *, nextval('numbers') from orders", "it tries to change something"),
    ],
)
def test_a_bad_query_is_named(tmp_path, database, query, message):
    execute(database, "create sequence numbers")
    refused(with_database(tmp_path, database, ROWS, with_orders(query)), message)


def test_a_slow_query_is_given_up(tmp_path, database):
    settings = with_orders("select * from orders where pg_sleep(600) is not null")
    settings["regions"]["eu"]["database_timeout"] = "3s"
    refused(with_database(tmp_path, database, ROWS, settings), "`sources.orders`: .* gave no answer in 3 s")


def test_a_server_that_never_greets_is_given_up(tmp_path, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv("EU_DATABASE", f"postgresql://someone@127.0.0.1:{silent.getsockname()[1]}/shop")
        settings = places.config("query", region={"database_timeout": "0.2s"})
        refused(write_config(tmp_path, settings), "Cannot connect to `regions.eu.database`: the server gave no answer")


def test_another_driver_needs_only_its_url_and_a_region_needs_no_folder(tmp_path, answer):
    with duckdb.connect(tmp_path / "shop.duckdb") as connection:
        for name, rows in ROWS.items():
            connection.from_df(rows).create(name)
    settings = places.config("query") | {"regions": {"eu": {"database": f"duckdb://{tmp_path}/shop.duckdb"}}}
    shop.assert_same_days(run(write_config(tmp_path, settings)), answer, 4)


def test_a_forgotten_unit_is_in_no_file_of_the_store_and_does_not_come_back(tmp_path, database):
    rows = shop.rows(3, text_ids=True)
    gone, name = rows["orders"].user_id.mode()[0], f"user-{uuid.UUID(int=7)}"
    rows = {table: frame.replace({"user_id": {gone: name}}) for table, frame in rows.items()}
    settings = with_orders("select * from orders", lookback="3000d", lookups=["users"])
    settings["lookups"] = {"users": {"query": "select * from users", "on": "user_id"}}
    users = rows["orders"][["user_id"]].drop_duplicates()
    folder = with_database(tmp_path, database, rows | {"users": users}, settings)
    units = result(run(folder).scorecard("trial"), "revenue")
    (tmp_path / "ids.txt").write_text(name)
    execute(database, f"delete from users where user_id = '{name}'")
    Workspace(folder).forget("eu", tmp_path / "ids.txt")
    assert not [path for path in folder.rglob("*") if path.is_file() and name.encode() in path.read_bytes()]
    execute(database, "update orders set amount = amount + 1")
    left = result(run(folder).scorecard("trial"), "revenue")
    assert sum(units[arm]["units"] - left[arm]["units"] for arm in ("control", "treatment")) == 1
    assert not [path for path in folder.rglob("*") if path.is_file() and name.encode() in path.read_bytes()]
