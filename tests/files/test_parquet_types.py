"""Parquet's types give the values that they stand for."""

import subprocess
import sys
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from saved_files import config, save, values

TOTAL = {"total": {"kind": "mean", "sum": "x"}}


def write(folder, name="users.parquet", **columns):
    usual = {"id": [1, 2], "variant": ["a", "b"], "at": [datetime(2026, 3, 14)] * 2, "x": [1, 2]}
    pq.write_table(pa.table(usual | columns), folder / name)


@pytest.mark.parametrize(
    ("column", "sql", "expected"),
    [
        (pa.array([2_000_000_000, 2_100_000_000], pa.int32()), "x + x", (4e9, 4.2e9)),
        (pa.array([3, 5], pa.int8()), "x * 100 / 200", (1.5, 2.5)),
        (pa.array([3, 2**63], pa.uint64()), "x - x - x", (-3, -(2.0**63))),
        (pa.array([Decimal("0.25"), Decimal("4e12")], pa.decimal128(18, 4)), "x * x", (0.0625, 1.6e25)),
        (pa.array([0.5, float("nan")], pa.float32()), "x", (0.5, 0)),
        (pa.array([True, False]), "x", (1, 0)),
        (pa.array(["1.5", None]), "x", (1.5, 0)),
        (pa.array([{"n": 3}, {"n": 4}]), "x.n", (3, 4)),
        (pa.array([[1, 2], [4]]), "list_sum(list_transform(x, lambda n: n + 1))", (5, 5)),
    ],
    ids=lambda value: str(value.type) if isinstance(value, pa.Array) else "",
)
def test_numbers_neither_overflow_nor_round(tmp_path, column, sql, expected):
    write(tmp_path, x=column)
    assert values(tmp_path, config({"total": {"kind": "mean", "sum": sql}})) == {"total": expected}


@pytest.mark.parametrize(
    ("ids", "text"),
    [
        (pa.array([7, 8], pa.int16()), "7"),
        (pa.array([7.0, 8.0]), "7"),
        (pa.array([Decimal("7.00"), Decimal("8.00")]), "7"),
        (pa.array([2**64 - 1, 8], pa.uint64()), str(2**64 - 1)),
        (pa.array([" 7", "8"]).dictionary_encode(), "7"),
    ],
    ids=lambda value: str(value.type) if isinstance(value, pa.Array) else "",
)
def test_an_id_matches_its_text_whatever_its_type(tmp_path, ids, text):
    write(tmp_path, id=ids)
    save(tmp_path, f"id,x\n{text},5\n008,9\n8,1\n", "orders.csv")
    settings = config({"total": TOTAL["total"] | {"source": "orders"}}) | {"sources": {"orders": {"files": "o*.csv"}}}
    assert values(tmp_path, settings) == {"total": (5, 1)}


LAST_MOMENT = datetime(2026, 3, 14, 23, 59, 59, 999999)


@pytest.mark.parametrize(
    ("zone", "times"),
    [
        ("UTC", pa.array([1773532799_999_999_999] * 2, pa.timestamp("ns"))),
        ("Asia/Tokyo", pa.array([LAST_MOMENT] * 2, pa.timestamp("ns"))),
        ("Asia/Tokyo", pa.array([LAST_MOMENT.replace(tzinfo=timezone(timedelta(hours=9)))] * 2)),
        ("UTC", pa.array([1773532799_999_999_999] * 2, pa.timestamp("ns", "America/New_York"))),
        ("America/New_York", pa.array([date(2026, 3, 13), date(2026, 3, 14)])),
        ("UTC", pa.array([20260313, 20260314])),
        ("America/New_York", pa.array(["2026-03-13 00:00", "2026-03-14 23:59"])),
    ],
    ids=lambda value: str(value.type) if isinstance(value, pa.Array) else value,
)
def test_times_at_the_edges_of_the_experiment_fall_inside_it(tmp_path, zone, times):
    write(tmp_path, at=times)
    assert values(tmp_path, config(TOTAL) | {"timezone": zone}) == {"total": (1, 2)}


def test_empty_files_add_nothing(tmp_path):
    write(tmp_path)
    pq.write_table(pq.read_table(tmp_path / "users.parquet")[:0], tmp_path / "users0.parquet")
    for name, content in {"users1.csv": "", "users2.csv": "id,variant,at,x\n", "users3.jsonl": ""}.items():
        save(tmp_path, content, name)
    assert values(tmp_path, config(TOTAL)) == {"total": (1, 2)}


def test_reading_parquet_does_not_import_pandas(tmp_path):
    write(tmp_path)
    values(tmp_path, config(TOTAL))
    write(tmp_path, x=[3, 4])
    code = "import sys, ab_assets; assert ab_assets.Workspace('.').check().ok; print('pandas' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True) == "False\n"
