"""`columns`, dotted paths, folder columns and `filename` work wherever a column is named."""

import json
from datetime import datetime

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from kit.workspaces import result, run, write_config, write_table
from saved_files import CLEAN, config, refusal, save, values

ROWS = {"rows": {"kind": "mean", "count": "*"}}
EVENTS = [
    {
        "who": {"Id": unit},
        "context": {"sentAt": "2026-03-14 10:00:00", "os": {"name": "ios" if unit < 4 else "web"}},
        "params": [{"key": "page", "value": "cart"}, {"key": "arm", "value": "ab"[unit % 2]}],
        "cart": {"total": unit + 0.5},
    }
    for unit in range(6)
]


def save_events(folder, form):
    if form == "parquet":
        pq.write_table(pa.Table.from_pylist(EVENTS), folder / "users.parquet")
    elif form == "jsonl":
        save(folder, "\n".join(map(json.dumps, EVENTS)), "users.jsonl")
    else:
        write_table(folder / f"users.{form.split()[-1]}", pd.DataFrame(EVENTS).map(json.dumps))


def segments_of(folder, settings, metric):
    card = run(write_config(folder, settings)).scorecard("test").to_dict()
    rows = [row for row in card["results"] if row["metric"] == metric and row["segment"]]
    return {next(iter(row["segment"].values())): (row["control"]["value"], row["treatment"]["value"]) for row in rows}


@pytest.mark.parametrize("form", ["parquet", "jsonl", "JSON in csv", "JSON in parquet"])
def test_nested_events_give_every_role(tmp_path, form):
    save_events(tmp_path, form)
    arm = "list_filter(params, lambda p: p.key = 'arm')[1].value"
    settings = config(
        {"total": {"kind": "mean", "sum": "doubled", "where": "context.os.name <> 'tv'"}},
        columns={"arm": arm, "doubled": "cart.total * 2"},
        variant="arm",
        time="context.sentat",
        key="who.id",
    )
    settings["unit"] = "who.id"
    settings["experiments"]["test"]["segments"] = ["context.os.name"]
    assert values(tmp_path, settings) == {"total": (5, 7)}
    assert segments_of(tmp_path, settings, "total") == {"ios": (3, 5), "web": (9, 11)}


def test_a_path_enters_a_map(tmp_path):
    maps = pa.array([[("Arm", arm), ("n", "2.5")] for arm in "ab"], pa.map_(pa.string(), pa.string()))
    pq.write_table(pa.table({"id": [1, 2], "at": [datetime(2026, 3, 14)] * 2, "m": maps}), tmp_path / "users.parquet")
    assert values(tmp_path, config({"n": {"kind": "mean", "sum": "m.n * 2"}}, variant="m.arm")) == {"n": (5, 5)}


@pytest.mark.parametrize("form", ["parquet", "csv", "jsonl"])
def test_folders_are_columns_in_every_format(tmp_path, form):
    for arm, units in {"a": [1, 2], "b": [3]}.items():
        frame = pd.DataFrame({"id": units, "city": "own"})
        write_table(tmp_path / f"DT=2026-03-14/arm={arm}/city=x/shop=a%20b/n=2/part.{form}", frame)
    metrics = {"n": {"kind": "mean", "sum": "n * id", "where": "city = 'own' and shop = 'a b' and dt > '2026-03-13'"}}
    assert values(tmp_path, config(metrics, files=f"**/*.{form}", variant="arm", time="dt")) == {"n": (3, 6)}


def test_files_with_the_same_bytes_differ_where_their_names_are_used(tmp_path):
    for name in ("a.csv", "b.csv"):
        save(tmp_path, "x\n1\n3\n", name)
    settings = config({"x": {"kind": "mean", "sum": "x"}}, files="*.csv", variant="filename", time=None, repeats=True)
    del settings["unit"]
    settings["experiments"]["test"]["variants"] = {"a.csv": 1, "b.csv": 1}
    assert run(write_config(tmp_path, settings)).scorecard("test").to_dict()["units"] == {"a.csv": 2, "b.csv": 2}


def test_a_named_column_may_replace_the_file_s_own_and_an_edit_restates(tmp_path):
    save(tmp_path, CLEAN)
    metrics = {"amount": {"kind": "mean", "sum": "net"}}
    for divisor in (10, 5):
        settings = config(metrics, columns={"net": "amount - 1", "Amount": f"amount / {divisor}"})
        assert values(tmp_path, settings)["amount"] == pytest.approx((617.5 / divisor - 1, 15 / divisor - 1))


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"x": "amount +"}, "assignments.columns.x: the SQL `amount +` is not one expression"),
        ({"x": "rond(amount)"}, "assignments.columns.x: the SQL does not fit the columns"),
        ({"x": "id::int"}, "assignments.columns.x: the SQL failed on the value of some row"),
        ({"x": "amuont * 2"}, "Did you mean `amount`?"),
        ({"x": "y + 1", "y": "x + 1"}, "is defined in terms of itself"),
    ],
)
def test_a_broken_named_column_stops_only_those_who_use_it(tmp_path, columns, expected):
    save(tmp_path, CLEAN.replace("\nu", "\nsecret"))
    settings = config(ROWS | {"x": {"kind": "mean", "sum": "x"}}, columns=columns)
    settings["experiments"]["sound"] = settings["experiments"]["test"] | {"metrics": ["rows"]}
    message = refusal(tmp_path, settings)
    assert expected in message
    assert "secret" not in message
    del settings["experiments"]["test"]
    assert result(run(write_config(tmp_path, settings)).scorecard("sound"), "rows")["control"]["value"] == 1


@pytest.mark.parametrize(
    ("sql", "expected"), [("lower(varient)", "Did you mean `variant`?"), ("id::int", "columns.arm: the SQL failed")]
)
def test_a_broken_variant_column_is_named(tmp_path, sql, expected):
    save(tmp_path, CLEAN)
    assert expected in refusal(tmp_path, config(ROWS, columns={"arm": sql}, variant="arm"))


def test_a_day_of_a_log_may_have_no_trace_of_the_assignments_columns(tmp_path):
    seen = [{"id": n, "at": "2026-03-13", "event": "seen", "props": {"arm": arm}} for n, arm in enumerate("ab")]
    save(tmp_path, "\n".join(map(json.dumps, seen)), "users1.jsonl")
    save(tmp_path, json.dumps({"id": 0, "at": "2026-03-14", "event": "paid", "props": {"sum": 5}}), "users2.jsonl")
    assert values(tmp_path, config(ROWS, variant="props.arm", where="event = 'seen'")) == {"rows": (1, 1)}
    assert "has no column `props.arn`" in refusal(tmp_path, config(ROWS, variant="props.arn", where="event = 'seen'"))


@pytest.mark.parametrize(("typed", "written"), [([True, False], ["True", "FALSE"]), ([1, 2], ["1.0", "2.00"])])
def test_a_segment_is_one_whatever_each_region_s_format(tmp_path, typed, written):
    frame = pd.DataFrame({"id": range(4), "variant": [*"aabb"], "at": "2026-03-14"})
    write_table(tmp_path / "eu/users.parquet", frame.assign(paid=typed * 2, x=1))
    write_table(tmp_path / "us/users.csv", frame.assign(id=frame.id + 4, paid=written * 2, x=3))
    settings = config({"x": {"kind": "mean", "sum": "x"}}) | {
        "regions": {name: {"data": name} for name in ("eu", "us")}
    }
    settings["experiments"]["test"]["segments"] = ["paid"]
    assert segments_of(tmp_path, settings, "x") == {str(value).lower(): (2, 2) for value in typed}
