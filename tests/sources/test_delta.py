import json
import struct
from datetime import UTC

import pandas as pd
import places
import pyarrow
import pytest
from deltalake import DeltaTable, write_deltalake
from kit import shop
from kit.workspaces import run, write_config
from places import cards, refused, tick
from pyarrow import parquet

from ab_assets import Workspace
from ab_assets.regional.reader import job

ROWS = shop.rows(2)
ORDERS = ROWS["orders"].reset_index(drop=True)
OTHERS = {name: ROWS[name] for name in ("assignments", "views")}
_Z85 = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#"


@pytest.fixture(scope="module")
def answer(tmp_path_factory):
    return places.local(tmp_path_factory.mktemp("answer"), ROWS)


@pytest.fixture
def folder(tmp_path):
    """A workspace that lacks only its orders."""
    places.append(tmp_path / "eu", OTHERS)
    return write_config(tmp_path, places.config("delta"))


def actions(table, kind):
    lines = (line for path in sorted(table.glob("_delta_log/*.json")) for line in path.read_text().splitlines())
    return [action[kind] for action in map(json.loads, lines) if kind in action]


def commit(table, *lines):
    """Writes what other engines do and the deltalake package does not, as the Delta protocol lays it down."""
    version = len(list(table.glob("_delta_log/*.json")))
    (table / "_delta_log" / f"{version:020}.json").write_text("\n".join(map(json.dumps, lines)))


def delete_by_vector(table, rows):
    """Of its newest file, with an inline deletion vector: a portable roaring bitmap of one array container."""
    add = actions(table, "add")[-1]
    bitmap = struct.pack(f"<IQIIIHHI{len(rows)}H", 1681511377, 1, 0, 12346, 1, 0, len(rows) - 1, 16, *rows)
    words = struct.unpack(f">{(len(bitmap) + 3) // 4}I", bitmap + bytes(-len(bitmap) % 4))
    text = "".join(_Z85[word // 85**power % 85] for word in words for power in range(4, -1, -1))
    vector = {"storageType": "i", "pathOrInlineDv": text, "sizeInBytes": len(bitmap), "cardinality": len(rows)}
    removed = {"path": add["path"], "dataChange": True, "deletionVector": add.get("deletionVector")}
    commit(table, {"remove": removed}, {"add": add | {"deletionVector": vector}})


def test_only_the_files_that_a_commit_adds_are_read(folder, answer, monkeypatch):
    for day in range(-2, 3):
        places.append(folder / "eu", places.on_days({"orders": ORDERS}, day, day))
    run(folder)
    assert tick(folder) == []
    read, real = [], job._read
    monkeypatch.setattr(job, "_read", lambda each, database: read.append(each.name) or real(each, database))
    places.append(folder / "eu", places.on_days({"orders": ORDERS}, 3, 3))
    assert tick(folder) == ["orders"]
    shop.assert_same_days(run(folder), answer, 4)
    assert read == [f"orders/{actions(folder / 'eu/orders', 'add')[-1]['path']}"]

    versions = places.region(folder).table_states()["orders"].versions
    DeltaTable(folder / "eu/orders").optimize.compact()
    DeltaTable(folder / "eu/orders").vacuum(0, dry_run=False, enforce_retention_duration=False)
    run(folder)
    assert len(read) == 2 and places.region(folder).table_states()["orders"].versions == versions
    assert places.view(folder, "select count(*) from orders") == [(len(ORDERS),)]


def test_a_large_delete_is_held_until_it_is_accepted(folder, tmp_path):
    places.append(folder / "eu", {"orders": ORDERS})
    run(folder)
    before = cards(folder)
    DeltaTable(folder / "eu/orders").delete("amount > 30")
    refused(folder, "`orders` is held on")
    assert cards(folder) == before
    Workspace(folder).accept("eu")
    shop.assert_same_days(run(folder), places.local(tmp_path, ROWS | {"orders": ORDERS[~(ORDERS.amount > 30)]}), 4)


def test_deletion_vectors_are_honoured_in_the_figures_and_the_view(folder, tmp_path):
    write_config(folder, places.config("delta", tolerance="20%"))
    orders = ORDERS.assign(shop="a b/%")
    options = {"configuration": {"delta.enableDeletionVectors": "true"}, "partition_by": ["shop"]}
    places.append(folder / "eu", {"orders": orders}, **options)
    run(folder)
    for rows in ([0, 9, 300], [0, 9, 17, 300, len(ORDERS) - 1]):
        delete_by_vector(folder / "eu/orders", rows)
        left = ORDERS.drop(rows)
        shop.assert_same_days(run(folder), places.local(tmp_path / str(len(rows)), ROWS | {"orders": left}), 4)
        found = places.view(folder, "select count(*), sum(amount) from orders")[0]
        assert found == pytest.approx((len(left), left.amount.sum()))


def test_mapped_columns_are_read_by_their_present_names(folder, answer):
    """`amount` was once `net`, and a column that had that name was dropped."""
    table = folder / "eu/orders"
    nested = [{"net": net, "amount": 1.0} for net in ORDERS.amount]
    rows = pyarrow.Table.from_pandas(ORDERS.drop(columns="amount")).append_column("price", pyarrow.array(nested))
    write_deltalake(table, rows, configuration={"delta.columnMapping.mode": "name"})
    metadata = actions(table, "metaData")[-1]
    schema = json.loads(metadata["schemaString"])
    price = schema["fields"][-1]["type"]
    price["fields"] = [field | {"name": "amount"} for field in price["fields"] if field["name"] == "net"]
    commit(table, {"metaData": metadata | {"schemaString": json.dumps(schema)}})
    settings = places.config("delta")
    settings["metrics"]["revenue"] = settings["metrics"]["revenue"] | {"sum": "price.amount"}
    shop.assert_same_days(run(write_config(folder, settings)), answer, 4)

    mode = metadata["configuration"] | {"delta.columnMapping.mode": "id"}
    commit(table, {"metaData": metadata | {"configuration": mode}})
    refused(folder, "uses column mapping by id, which cannot be read here")


@pytest.mark.parametrize("mapping", [{}, {"delta.columnMapping.mode": "name"}])
def test_partition_values_are_columns(folder, answer, mapping):
    orders = pd.concat([ORDERS.assign(kind="real: 100%/a", paid=True), ORDERS[:50].assign(kind=None, paid=False)])
    places.append(folder / "eu", {"orders": orders}, partition_by=["kind", "paid"], configuration=mapping)
    settings = places.config("delta")
    settings["sources"]["orders"]["where"] = "kind = 'real: 100%/a' and paid"
    shop.assert_same_days(run(write_config(folder, settings)), answer, 4)


def test_sparks_times_stay_instants_in_a_file_with_a_deletion_vector(folder, tmp_path):
    table, orders = folder / "eu/orders", ORDERS.assign(ordered_at=ORDERS.ordered_at.dt.tz_localize(UTC))
    write_deltalake(table, orders, configuration={"delta.enableDeletionVectors": "true"})
    path = table / actions(table, "add")[0]["path"]
    parquet.write_table(parquet.read_table(path), path, use_deprecated_int96_timestamps=True, store_schema=False)
    delete_by_vector(table, [3])
    write_config(folder, places.config("delta", timezone="Asia/Tokyo"))
    answer = places.local(tmp_path, ROWS | {"orders": orders.drop([3])}, timezone="Asia/Tokyo")
    shop.assert_same_days(run(folder), answer, 4)


def test_a_column_that_was_added_and_filled_for_an_early_day_is_null_on_later_ones(folder, tmp_path):
    is_early = ORDERS.ordered_at < str(shop.day(1))
    places.append(folder / "eu", {"orders": ORDERS[~is_early].drop(columns="amount")})
    places.append(folder / "eu", {"orders": ORDERS[is_early]}, schema_mode="merge")
    answer = places.local(tmp_path, ROWS | {"orders": ORDERS.assign(amount=ORDERS.amount.where(is_early))})
    shop.assert_same_days(run(folder), answer, 4)


@pytest.mark.parametrize(
    ("lost", "message"),
    [
        ("_delta_log/*1.json", "is damaged, lacks a commit"),
        ("_delta_log/*", "There is no Delta table at"),
        ("*.parquet", "is listed, but is not there"),
    ],
)
def test_a_damaged_table_is_an_error_and_no_loss(folder, lost, message):
    places.append(folder / "eu", {"orders": ORDERS})
    run(folder)
    before = cards(folder)
    for first in (0, 1):
        places.append(folder / "eu", {"orders": ORDERS[first : first + 1]})
    for path in (folder / "eu/orders").glob(lost):
        path.unlink()
    assert "held" not in refused(folder, message)
    assert cards(folder) == before


def test_a_feature_that_is_not_known_is_refused(folder):
    places.append(folder / "eu", {"orders": ORDERS})
    features = {"readerFeatures": ["secretRows"], "writerFeatures": ["secretRows"]}
    commit(folder / "eu/orders", {"protocol": {"minReaderVersion": 3, "minWriterVersion": 7, **features}})
    refused(folder, "cannot be read here")


@pytest.mark.parametrize("place", ["folder", "bucket"])
@pytest.mark.parametrize(
    ("sign", "message"),
    [
        ("ab/orders/_delta_log/0.json", r"a Delta table, .* Write `delta: orders` in place of `files`"),
        ("ab/orders/data/_delta_log/0.json", "Write `delta: orders/data`"),
        ("_delta_log/0.json", "Let the region's `data` be the table's folder"),
        ("ab/orders/metadata/v1.metadata.json", "an Iceberg table"),
        ("ab/orders/.hoodie/hoodie.properties", "a Hudi table"),
    ],
)
def test_files_that_reach_into_a_table_are_refused(tmp_path, request, place, sign, message):
    region = {"data": "lake/ab"}
    files = {sign: b"{}", "ab/orders/data/day=1/a.parquet": ORDERS.to_parquet()}
    if place == "bucket":
        minio, _ = map(request.getfixturevalue, ("minio", "relay"))
        region = places.in_bucket(bucket := minio.bucket())
    for name, content in files.items():
        if place == "bucket":
            minio.store(bucket).put(name, content)
        else:
            (tmp_path / "lake" / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "lake" / name).write_bytes(content)
    settings = places.config(region=region)
    settings["sources"]["orders"]["files"] = "orders/**/*.parquet"
    refused(write_config(tmp_path, settings), message)
