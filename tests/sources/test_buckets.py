import time
from concurrent.futures import ThreadPoolExecutor

import duckdb
import places
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from kit import shop
from kit.minio import PASSWORD, ROOT_USER
from kit.workspaces import run, write_config
from obstore.fsspec import FsspecStore
from places import cards, later, refused, tick

from ab_assets import Workspace
from ab_assets.regional.sources.bucket import _matches
from ab_assets.regional.sources.folder import DataFolder, parts_of

ROWS = shop.rows(1)


@pytest.fixture(scope="module")
def answer(tmp_path_factory):
    return places.local(tmp_path_factory.mktemp("answer"), ROWS)


@pytest.fixture
def bucket(minio, relay):
    return minio.bucket()


@pytest.fixture
def store(minio, bucket):
    return minio.store(bucket)


@pytest.fixture
def folder(tmp_path, bucket, monkeypatch):
    monkeypatch.setattr("ab_assets.object_storage.RETRIES", 1)
    return write_config(tmp_path, places.config(region=places.in_bucket(bucket)))


def test_a_new_day_downloads_only_that_day_and_leaves_no_copy(folder, store, relay, answer):
    places.upload(store, places.on_days(ROWS, -2, 2))
    run(folder)
    places.upload(store, places.on_days(ROWS, 3, 3))
    places.upload(store, places.on_days(ROWS, 1, 1))  # the same bytes again
    relay.paths.clear()
    shop.assert_same_days(run(folder), answer, 4)
    assert relay.downloads() == [f"ab/{name}/2026-03-04.parquet" for name in ROWS]
    assert not list(folder.glob("store/**/*.parquet"))


def test_a_sensor_lists_once_a_poll_and_status_never(folder, store, relay):
    places.upload(store, places.on_days(ROWS, -2, 2))
    run(folder)
    relay.paths.clear()
    with later(70):
        assert [tick(folder) for _ in range(5)] == [[]] * 5
    assert len(relay.paths) == 4  # the markers, and three tables
    places.upload(store, {"orders": places.on_days(ROWS, 3, 3)["orders"]})
    with later(100):
        assert tick(folder) == []
    with later(3600):
        Workspace(folder).status()
        assert len(relay.paths) == 4
        assert tick(folder) == ["orders"]


def test_a_listing_that_breaks_off_after_its_first_page_loses_no_row(folder, store, relay, answer):
    places.upload(store, {name: ROWS[name] for name in ("assignments", "views")})
    places.put(store, "orders/z.parquet", ROWS["orders"])
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda number: store.put(f"ab/orders/_marker-{number}", b""), range(1001)))
    shop.assert_same_days(run(folder), answer, 4)
    before = cards(folder)

    relay.before = lambda path: 503 if "continuation-token" in path else None
    assert "held" not in refused(folder, r"`sources.orders`: Cannot list s3://\w+/ab/orders: the server answered 503")
    assert cards(folder) == before
    assert "Cannot list" in str(Workspace(folder).status())

    relay.before = lambda path: None
    with later(70):
        assert tick(folder) == ["orders"]
    relay.paths.clear()
    run(folder)
    assert cards(folder) == before and not relay.downloads()


@pytest.mark.parametrize("fault", [503, "cut"])
def test_a_request_that_fails_once_is_tried_again(folder, store, relay, answer, fault):
    places.upload(store, ROWS)
    relay.before = lambda path: fault if path.endswith("03.parquet") and relay.paths.count(path) == 1 else None
    shop.assert_same_days(run(folder), answer, 4)


def test_an_object_that_is_replaced_after_the_listing_is_listed_again(folder, store, relay, answer):
    places.upload(store, ROWS | {"orders": ROWS["orders"].assign(amount=1.0)})

    def replace(path):
        if path.endswith("orders/2026-03-02.parquet") and relay.paths.count(path) == 1:
            places.upload(store, ROWS)

    relay.before = replace
    shop.assert_same_days(run(folder), answer, 4)


def test_a_silent_server_is_given_up(tmp_path, bucket, store, relay):
    region = places.in_bucket(bucket) | {"storage": {"timeout": "0.2s"}}
    relay.before = lambda path: time.sleep(3)
    refused(write_config(tmp_path, places.config(region=region)), "the server did not answer in time")


def test_an_object_that_may_not_be_read_stops_only_its_table(folder, bucket, store, minio, monkeypatch, answer):
    places.upload(store, ROWS)
    everything = {"Effect": "Allow", "Action": ["s3:*"], "Resource": ["arn:aws:s3:::*"]}
    denial = {"Effect": "Deny", "Action": ["s3:GetObject"], "Resource": [f"arn:aws:s3:::{bucket}/ab/orders/*-02.*"]}
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", minio.user({"Version": "2012-10-17", "Statement": [everything, denial]}))
    refused(folder, r"Cannot read s3://\w+/ab/orders/2026-03-02.parquet: AccessDenied")
    assert sum(places.region(folder).table_states()["views"].rows.values()) == len(ROWS["views"])
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", ROOT_USER)
    shop.assert_same_days(run(folder), answer, 4)


def test_a_deleted_object_is_held_or_archived_and_the_view_shows_what_counts(folder, bucket, store, minio, answer):
    places.upload(store, ROWS)
    store.copy("ab/orders/2026-03-01.parquet", "ab/orders/copy of 100% #1?.parquet")
    run(folder)
    store.delete(["ab/orders/2026-03-02.parquet", "ab/orders/2026-03-01.parquet"])
    refused(folder, "`orders` is held on 2026-03-02\\.")
    write_config(folder, places.config(region=places.in_bucket(bucket), retention="7d"))
    shop.assert_same_days(run(folder), answer, 4)

    store.rename("ab/orders/copy of 100% #1?.parquet", "ab/orders/2026-03-01.parquet")
    run(folder)
    keys = {"access_key_id": ROOT_USER, "secret_access_key": PASSWORD, "endpoint": minio.endpoint}
    settings = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    with duckdb.connect(folder / "store" / "raw.duckdb", read_only=True, config=settings) as connection:
        connection.register_filesystem(FsspecStore("s3", config=keys, client_options={"allow_http": True}))
        found = connection.sql("select count(*), sum(amount) from orders").fetchall()[0]
    assert found == pytest.approx((len(ROWS["orders"]), ROWS["orders"].amount.sum()))


def test_a_bad_row_is_named_by_its_url_and_line(folder, store):
    places.upload(store, ROWS)
    store.put("ab/orders/late.csv", b"user_id,amount,ordered_at\n1,2,2026-03-02 10:00\n1,2,soon\n")
    refused(folder, r"s3://\w+/ab/orders/late.csv, line 3: column `ordered_at`")


def test_complete_and_policy_are_read_from_the_bucket(folder, store):
    places.upload(store, ROWS)
    store.put("ab/_COMPLETE", b"2026-03-02\n")
    assert run(folder).scorecard("trial").to_dict()["day"] == "2026-03-02"
    store.put("ab/_POLICY.yaml", b"segments: []\n")
    with later(70):
        assert tick(folder)
    refused(folder, "would export the values of `platform`")
    (folder / "store/sources/data/_POLICY.yaml").write_text("min_units: 1")
    refused(folder, "would export the values of `platform`")
    store.delete(["ab/_POLICY.yaml", "ab/_COMPLETE"])
    assert run(folder).scorecard("trial").to_dict()["day"] == "2026-03-04"


def test_keys_come_from_storage_or_from_the_aws_files(tmp_path, bucket, store, relay, monkeypatch, answer):
    places.upload(store, ROWS)
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_ENDPOINT_URL"):
        monkeypatch.delenv(name)
    storage = {"endpoint_url": "${EU_S3}"}
    write_config(tmp_path, places.config(region=places.in_bucket(bucket) | {"storage": storage}))
    refused(tmp_path, "the environment variable EU_S3 is not set")
    monkeypatch.setenv("EU_S3", relay.endpoint)
    refused(tmp_path, "There are no credentials")
    (tmp_path / "keys").write_text(f"[eu]\naws_access_key_id = {ROOT_USER}\naws_secret_access_key = {PASSWORD}\n")
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(tmp_path / "keys"))
    monkeypatch.setenv("AWS_PROFILE", "eu")
    shop.assert_same_days(run(tmp_path), answer, 4)
    storage |= {"access_key_id": ROOT_USER, "secret_access_key": "wrong"}
    write_config(tmp_path, places.config(region=places.in_bucket(bucket) | {"storage": storage}))
    refused(tmp_path, "SignatureDoesNotMatch")


def test_a_bucket_that_is_not_there_is_an_error(tmp_path, relay):
    refused(write_config(tmp_path, places.config(region=places.in_bucket("missing"))), "there is no such bucket")


def test_a_region_whose_store_is_on_another_host_is_not_read_here(tmp_path, bucket, store, relay):
    places.upload(store, ROWS)
    region = places.in_bucket(bucket) | {"store": str(tmp_path / "eu-host" / "store")}
    folder = write_config(tmp_path / "workspace", places.config(region=region))
    before = run(folder).scorecard("trial").to_dict()
    (tmp_path / "eu-host").rename(tmp_path / "elsewhere")
    relay.paths.clear()
    assert run(folder).scorecard("trial").to_dict() == before
    assert not relay.paths and not (tmp_path / "eu-host").exists()


_FOLDERS, _FILES = ["a", "b", "_t", "a=1"], ["x.csv", "y.csv", ".x.csv", "_x.csv"]


@settings(max_examples=60)
@given(
    st.sets(st.tuples(st.lists(st.sampled_from(_FOLDERS), max_size=3).map(tuple), st.sampled_from(_FILES)), max_size=9),
    st.lists(st.sampled_from(["a", "_t", "*", "**", "a*"]), max_size=3),
    st.sampled_from(["*", "**", "*.csv", "_x.csv", "[xz].csv"]),
)
def test_a_pattern_matches_the_same_names_in_a_bucket_as_in_a_folder(tmp_path_factory, files, folders, last):
    root, pattern = tmp_path_factory.mktemp("names"), "/".join([*folders, last])
    names = {"/".join([*inside, name]) for inside, name in files}
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    assert {n for n in names if _matches(n.split("/"), parts_of(pattern))} == set(
        DataFolder(root, ()).matching(pattern)
    )
