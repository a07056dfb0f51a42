"""No id, and no value of a row, may be found outside its region's folders."""

import gzip
import io
import struct

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from kit import shop
from kit.dagster_home import materialize
from kit.workspaces import cli, run, write_config, write_table
from pyarrow import parquet

from ab_assets import InputError
from ab_assets.regional.keys import number_keys, text_keys

TEXT_ID, NUMBER_ID, AMOUNT, WORD = "canary-7f3a9c", 918273645546372, 73914.268351, "canaryword"
KEYS = [
    int(number_keys(np.array([NUMBER_ID]))[0]),
    int(text_keys(np.array([0, len(TEXT_ID)]), np.frombuffer(TEXT_ID.encode(), np.uint8))[0]),
]
CANARIES = [
    *(struct.pack(order, key) for key in KEYS for order in ("<Q", ">Q")),
    *(spelling.encode() for key in KEYS for spelling in (str(key), str(key - 2**64), f"{key:x}")),
    b"canary",
    b"CANARY",
    str(NUMBER_ID).encode(),
    struct.pack("<q", NUMBER_ID),
    b"73914.2",
    struct.pack("<d", AMOUNT),
]
MALFORMED = {
    "too many cells": f"user_id,amount,ordered_at\n{TEXT_ID},1,2026-03-02,{WORD},{AMOUNT}\n",
    "too few cells": f"user_id,amount,ordered_at\n1,1,2026-03-02\n{TEXT_ID}\n",
    "text for a number": f"user_id,amount,ordered_at\n{TEXT_ID},{WORD},2026-03-02\n",
    "text for a time": f"user_id,amount,ordered_at\n{TEXT_ID},{AMOUNT},{WORD}\n",
    "no header": f"{TEXT_ID},{AMOUNT},2026-03-02\n{NUMBER_ID},{WORD},2026-03-02\n",
    "unclosed quote": f'user_id,amount,ordered_at\n"{TEXT_ID},{AMOUNT},2026-03-02\n',
    "another encoding": f"user_id,amount,ordered_at\n{TEXT_ID}é,{AMOUNT},2026-03-02\n",
}


def planted(folder, metrics=shop.METRICS):
    regions = shop.split(shop.rows(0, units=600), ["eu", "us"])
    settings = shop.config(regions, metrics=metrics, min_units=5, min_segment_units=50)
    if metrics is shop.METRICS:
        settings["metrics"]["by_platform"] = {"kind": "proportion", "source": "orders", "posterior": "platform"}
        settings["metrics"]["adjusted"] = {"kind": "proportion", "source": "orders", "covariates": ["platform"]}
        settings["metrics"]["buyers"] = {"kind": "mean", "source": "orders", "distinct": "user_id || ''"}
    shop.lay_out(folder, regions, settings)
    ids, when = [TEXT_ID, str(NUMBER_ID), f"{TEXT_ID}-2"], "2026-03-01 05:00"
    assignments = {"user_id": ids, "variant": ["a", "b", WORD], "platform": WORD, "assigned_at": when}
    write_table(folder / "eu/assignments/extra.csv", pd.DataFrame(assignments))
    write_table(folder / "eu/orders/extra.csv", pd.DataFrame({"user_id": ids, "amount": AMOUNT, "ordered_at": when}))
    return folder


def decoded(content):
    """A file's bytes, followed by what they hold if they are compressed or in columns."""
    if content.startswith(b"\x1f\x8b"):
        return content + decoded(gzip.decompress(content))
    if content.startswith(b"PAR1"):
        return content + str(parquet.read_table(io.BytesIO(content)).to_pydict()).encode()
    if content.startswith(b"ARROW1"):
        return content + str(pa.ipc.open_file(content).read_all().to_pydict()).encode()
    return content


def leaks(folder, outputs):
    outside = [path for path in folder.rglob("*") if path.is_file() and not path.is_relative_to(folder / "eu")]
    texts = {str(path): decoded(path.read_bytes()) for path in outside}
    texts |= {" ".join(done.args[3:]): (done.stdout + done.stderr).encode() for done in outputs}
    assert any(".ab/dagster/history" in name for name in texts)
    assert any(name.endswith("distributions.parquet") for name in texts)
    return [(name, canary) for name, text in texts.items() for canary in CANARIES if canary in text]


def test_canaries_in_good_and_malformed_rows_stay_in_their_region(tmp_path):
    planted(tmp_path)
    (tmp_path / "temp").mkdir()

    def command(*arguments, status=0):
        return cli(tmp_path, *arguments, status=status, TMPDIR=str(tmp_path / "temp"))

    outputs = [
        command("run"),
        command("verify", "trial"),
        command("show", "trial", "--region", "eu", "--format", "json"),
    ]
    outputs += [command("show", "trial", "--format", name) for name in ("json", "html")]
    outputs.append(command("audit", "--region", "eu", "--format", "json"))
    kept = b"".join(path.read_bytes() for path in (tmp_path / "eu/.ab").rglob("*") if path.is_file())
    assert all(canary in kept for canary in (b"canary", *(struct.pack("<Q", key) for key in KEYS)))
    for name, content in MALFORMED.items():
        (tmp_path / f"eu/orders/{name}.csv").write_text(content, encoding="latin-1")
    (tmp_path / "eu/views/broken.jsonl").write_text(f'{{"user_id": "{TEXT_ID}", "load_ms": {AMOUNT}, {WORD}\n')
    (tmp_path / "eu/views/broken.parquet").write_text(f"{TEXT_ID},{AMOUNT}")
    outputs += [command("run", status=2), command("check", status=2), command("status")]
    assert all(name in outputs[-3].stderr for name in MALFORMED if name != "text for a number")

    outputs.append(materialize(tmp_path, "eu/raw/orders,eu/raw/views", "2026-03-02...2026-03-02", status=1))
    assert "too many cells.csv" in outputs[-1].stderr
    assert leaks(tmp_path, outputs) == []


@pytest.mark.parametrize(
    "sql", ["cast(user_id as int)", "error(user_id)", "strptime(user_id, '%Y')::date - date '2020-01-01'"]
)
def test_sql_that_fails_on_a_row_does_not_quote_it(tmp_path, sql):
    with pytest.raises(InputError, match=r"metrics\.m") as error:
        run(planted(tmp_path, {"m": {"kind": "mean", "source": "orders", "sum": sql}}))
    assert not any(canary in repr([error.value, error.value.__context__]).encode() for canary in CANARIES)


@pytest.mark.parametrize(
    "sql",
    [
        "(select max(amount) from '{other}')",
        "amount) from '{other}' --",
        "1); copy (select 1) to '{written}'; select (1",
        "length(getenv('HOME'))",
    ],
)
def test_a_metrics_sql_cannot_reach_another_file(tmp_path, sql):
    sql = sql.format(other=tmp_path / "us/orders/2026-03-01.parquet", written=tmp_path / "written.csv")
    with pytest.raises(InputError, match=r"metrics\.m"):
        run(planted(tmp_path, {"m": {"kind": "mean", "source": "orders", "sum": sql}}))
    assert not (tmp_path / "written.csv").exists()


def test_files_never_match_inside_the_store_or_the_exchange(tmp_path):
    settings = shop.config([], metrics={"exposures": shop.METRICS["exposures"]}, exchange="shared")
    settings["regions"] = {"all": {"data": ".", "store": "kept"}}
    settings["assignments"]["files"] = "**/*.json*"
    write_table(tmp_path / "in/assignments.jsonl", shop.rows(0)["assignments"])
    before = run(write_config(tmp_path, settings)).scorecard("trial").to_dict()
    assert list(tmp_path.glob("kept/*.json"))
    assert run(tmp_path).scorecard("trial").to_dict() == before
