"""One shop, with every kind of metric and a lookup, gives one scorecard wherever its rows are kept."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import places
import pytest
from deltalake import DeltaTable
from kit import shop
from kit.minio import PASSWORD as MINIO_PASSWORD
from kit.postgres import PASSWORD, USER, execute
from kit.workspaces import cli, run, write_config
from places import cards, refused

from ab_assets import Workspace
from ab_assets.regional.sources.database import Session

ROWS = shop.rows(4)
IDS = np.arange(1200)
USERS = pd.DataFrame({"user_id": IDS, "rate": 1 + IDS % 3 / 4, "email": [f"canary-{n}@shop.example" for n in IDS]})
METRICS = shop.METRICS | {"revenue": {"kind": "mean", "source": "orders", "sum": "amount * users.rate"}}


def config(kind, region=None):
    settings = places.config(kind, METRICS, region)
    settings["sources"]["orders"]["lookups"] = ["users"]
    place = {"files": "users.parquet", "delta": "users", "query": "select * from users"}[kind]
    return settings | {"lookups": {"users": {kind: place, "on": "user_id"}}}


def answer_for(folder, users):
    """With the lookup's rate multiplied in by pandas."""
    orders = ROWS["orders"].merge(users, on="user_id").eval("converted = amount * rate")
    metrics = shop.METRICS | {"revenue": {"kind": "mean", "source": "orders", "sum": "converted"}}
    return places.local(folder, ROWS | {"orders": orders}, metrics)


@pytest.fixture(scope="module")
def answer(tmp_path_factory):
    return answer_for(tmp_path_factory.mktemp("answer"), USERS)


def assert_same(workspace, answer):
    for offset in range(4):
        found, expected = (
            each.scorecard("trial", shop.day(offset)).to_dict() | {"health": {}} for each in (workspace, answer)
        )
        shop.assert_same(found, expected)


def as_delta(folder, **options):
    """With rows that are deleted again, and then compacted."""
    strays = ROWS["orders"][:99].assign(amount=-1.0)
    for tables in (places.on_days(ROWS, -2, 0), {"orders": strays, "users": USERS}, places.on_days(ROWS, 1, 3)):
        places.append(folder, tables, **options)
    DeltaTable(f"{folder}/orders", **options).delete("amount = -1")
    for name in ("orders", "views"):
        DeltaTable(f"{folder}/{name}", **options).optimize.compact()


@pytest.fixture
def lay_out(tmp_path, request):
    def lay_out(place, **region):
        kind = place.split()[0]
        if "bucket" in place:
            minio, _ = map(request.getfixturevalue, ("minio", "relay"))
            region |= places.in_bucket(bucket := minio.bucket())
        if place == "files in a bucket":
            places.upload(minio.store(bucket), ROWS)
            places.put(minio.store(bucket), "users.parquet", USERS)
        elif place == "delta in a bucket":
            as_delta(region["data"], storage_options=minio.environment() | {"AWS_ALLOW_HTTP": "true"})
        elif place == "delta":
            as_delta(tmp_path / "remote/eu")
        else:
            places.insert(request.getfixturevalue("database"), ROWS | {"users": USERS})
        return write_config(tmp_path / "remote", config(kind, region))

    return lay_out


@pytest.mark.parametrize("place", ["files in a bucket", "delta", "delta in a bucket", "query"])
def test_every_place_gives_the_same_scorecard_and_passes_check(lay_out, place, answer):
    folder = lay_out(place)
    before = set(folder.rglob("*"))
    findings = Workspace(folder).check()
    assert not findings.problems and findings.files["eu"] >= 3
    assert set(folder.rglob("*")) == before
    assert_same(run(folder), answer)
    assert places.tick(folder) == []


def test_spark_reads_a_bucket_a_delta_table_and_a_query_together(lay_out, minio, database, answer):
    folder = lay_out("delta in a bucket")
    region = Workspace(folder).host().config.regions["eu"]
    places.upload(minio.store(region.data.split("/")[2]), {"assignments": ROWS["assignments"]}, "files/")
    places.insert(database, {"views": ROWS["views"]})
    spark = {"engine": "spark", "spark": {"master": "local[1]"}, "database": "${EU_DATABASE}"}
    settings = config("delta", {"data": region.data, "store": region.store, **spark})
    settings["assignments"] = places.config()["assignments"] | {"files": "files/assignments/*"}
    settings["sources"]["views"] = places.config("query")["sources"]["views"]
    assert_same(run(write_config(folder, settings)), answer)


def test_a_lookup_that_changes_in_the_database_restates_the_days(lay_out, database, tmp_path):
    folder = lay_out("query")
    run(folder)
    execute(database, "update users set rate = 2 where user_id < 600")
    assert_same(run(folder), answer_for(tmp_path, USERS.assign(rate=USERS.rate.mask(IDS < 600, 2))))
    assert not files_with(folder, b"canary-1")  # a column that is not in use never leaves the database


def test_over_a_thousand_objects_and_a_server_that_stops_in_the_middle(tmp_path, minio, relay, monkeypatch):
    monkeypatch.setattr("ab_assets.object_storage.RETRIES", 1)
    store = minio.store(bucket := minio.bucket())
    folder, answer = (
        write_config(tmp_path, places.config(region=places.in_bucket(bucket))),
        places.local(tmp_path, ROWS),
    )
    places.upload(store, places.on_days(ROWS, -2, 1))
    first_day = run(folder).scorecard("trial").to_dict()
    places.upload(store, places.on_days(ROWS, 2, 3))
    # Equal bytes are read once, and these sort before every day's file.
    empty = ROWS["orders"][:0].to_parquet(index=False)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda number: store.put(f"ab/orders/0-{number}.parquet", empty), range(1001)))

    relay.before = lambda path: minio.stop() if path.endswith("orders/2026-03-04.parquet") else None
    try:
        assert "held" not in refused(folder, "the server cannot be reached, or broke off")
    finally:
        relay.before = lambda path: None
        minio.stop()
        minio.start()
    assert Workspace(folder).scorecard("trial").to_dict() == first_day
    shop.assert_same_days(run(folder), answer, 4)
    assert places.region(folder).table_states()["orders"].files == 1007


def test_a_database_that_stops_in_the_middle_of_a_query(lay_out, postgres, monkeypatch, answer):
    folder = lay_out("query")
    run(folder)
    before, settings = cards(folder), config("query")
    # More rows than the connection's buffers hold, so that the server cannot have sent them all.
    settings["sources"]["views"]["query"] = "select views.* from views, generate_series(1, 100000)"
    real = Session.rows

    def rows(session, query):
        schema, batches = real(session, query)
        stops = "generate_series" in query and "is null" in query
        return schema, ((stops and postgres.stop()) or batch for batch in batches)

    with monkeypatch.context() as patch:
        patch.setattr(Session, "rows", rows)
        try:
            refused(write_config(folder, settings), "`sources.views`: Cannot run its `query`: the server broke off")
            refused(folder, "the server cannot be reached")
        finally:
            postgres.stop()
            postgres.start()
    assert cards(folder) == before
    assert_same(run(write_config(folder, config("query"))), answer)


def files_with(folder, text):
    return [path for path in folder.rglob("*") if path.is_file() and text in path.read_bytes()]


def test_no_secret_is_printed_or_stored_when_all_goes_well_or_badly(lay_out, minio, relay, database, monkeypatch):
    folder = lay_out(
        "files in a bucket",
        storage={"endpoint_url": "${EU_S3}", "secret_access_key": "${EU_KEY}", "access_key_id": "root"},
    )
    places.insert(database, {"orders": ROWS["orders"], "users": USERS})
    region = Workspace(folder).host().config.regions["eu"].model_dump(exclude_unset=True)
    settings = config("files", region | {"database": "${EU_DATABASE}"})
    settings["metrics"] = {"revenue": METRICS["revenue"]}
    settings["experiments"]["trial"]["goals"] = ["revenue"]
    settings["sources"]["orders"] = config("query")["sources"]["orders"] | {"lookback": "3000d"}
    write_config(folder, settings)
    monkeypatch.setenv("EU_S3", relay.endpoint)
    monkeypatch.setenv("EU_KEY", MINIO_PASSWORD)
    monkeypatch.setattr("ab_assets.object_storage.RETRIES", 0)
    done = cli(folder, "run")
    said = [done.stdout, done.stderr]

    for name, value in [
        ("EU_DATABASE", database.replace(PASSWORD, f"{PASSWORD}-wrong")),
        ("EU_DATABASE", database.replace(PASSWORD, f"{PASSWORD}%zz")),
        ("EU_DATABASE", f"{database}?{PASSWORD}=1"),
        ("EU_DATABASE", database.replace("postgresql://", "")),
        ("EU_DATABASE", database.replace("postgresql", "nodriver")),
        ("EU_KEY", f"{MINIO_PASSWORD}-wrong"),
        ("EU_S3", f"{relay.endpoint}/{PASSWORD}"),
        ("EU_S3", relay.endpoint.replace("//", f"//{PASSWORD}@")),
    ]:
        with monkeypatch.context() as patch:
            patch.setenv(name, value)
            said.append(refused(folder, "Nothing was changed"))
    settings["sources"]["orders"]["query"] = (
        "select ordered_at, user_id, email::float as amount from orders natural join users"
    )
    done = cli(write_config(folder, settings), "run", status=2)
    assert "that message may quote a row" in done.stderr
    for name in ("EU_DATABASE", "EU_S3", "EU_KEY"):
        monkeypatch.delenv(name)
    said += [done.stdout, done.stderr, str(Workspace(folder).status())]

    assert files_with(folder / ".ab/dagster", b"orders")
    for secret in (PASSWORD, USER, MINIO_PASSWORD, relay.endpoint.removeprefix("http://"), database.rpartition("/")[2]):
        assert secret not in "".join(said) and not files_with(folder, secret.encode())
    assert "canary-1" not in "".join(said) and not files_with(folder / ".ab", b"@shop.example")
