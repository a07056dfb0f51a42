"""Files that would give a wrong figure without a word give the right one, or are refused."""

import gzip
import json
import subprocess
import sys
from datetime import datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from kit.workspaces import run, write_config
from saved_files import CLEAN, EXPECTED, config, refusal, save, values

from ab_assets.errors import NotReadyError

NAN = float("nan")


def counted(**wheres):
    return {name: {"kind": "mean", "count": "*", "where": where} for name, where in wheres.items()}


def users(**columns):
    return pa.table({"id": [1, 2], "variant": ["a", "b"], "at": [datetime(2026, 3, 14)] * 2} | columns)


@pytest.mark.parametrize("form", ["parquet", "csv"])
def test_nan_is_no_value_wherever_it_comes_from(tmp_path, form):
    if form == "csv":
        save(tmp_path, "id,variant,at,amount,n\n1,a,2026-03-14,NaN,0\n2,b,2026-03-14,2.5,1\n")
    else:
        pq.write_table(users(amount=[NAN, 2.5], n=[0, 1]), tmp_path / "users.parquet")
    metrics = counted(positive="amount > 0", known="amount is not null", share="n / n > 0.5")
    metrics |= {sql: {"kind": "mean", "count": sql} for sql in ("amount", "n / n", "sqrt(n) * 'inf'::double")}
    assert set(values(tmp_path, config(metrics)).values()) == {(0, 1)}


@pytest.mark.parametrize("where", ["version = '2.10'", "version in ('3', '2.10')", "'2.10' = version::varchar"])
def test_a_version_is_never_matched_as_a_number(tmp_path, where):
    save(tmp_path, "id,variant,at,version\n1,a,2026-03-14,2.1\n2,b,2026-03-14,2.10\n")
    assert "list the column under the table's `text`" in refusal(tmp_path, config(counted(new=where)))
    assert values(tmp_path, config(counted(new=where), text=["version"])) == {"new": (0, 1)}


def test_a_quoted_number_that_reads_one_way_needs_no_key(tmp_path):
    save(tmp_path, "id,variant,at,version\n1,a,2026-03-14,2.9\n2,b,2026-03-14,2.10\n")
    assert values(tmp_path, config(counted(new="version = '2.10'"))) == {"new": (0, 1)}


@pytest.mark.parametrize("form", ["parquet", "csv", "jsonl"])
def test_names_in_any_alphabet_match_in_any_case(tmp_path, form):
    table = users(Größe=[1, 2], Сумма=[10, 20]).to_pandas()
    if form == "parquet":
        table.to_parquet(tmp_path / "users.parquet")
    else:
        text = table.to_csv() if form == "csv" else table.to_json(orient="records", lines=True, date_format="iso")
        save(tmp_path, text, f"users.{form}")
    metrics = {"a": {"kind": "mean", "sum": "Größe + Сумма"}, "b": {"kind": "mean", "sum": '"GRÖSSE" + сумма'}}
    assert values(tmp_path, config(metrics)) == {"a": (11, 22), "b": (11, 22)}


@pytest.mark.parametrize("second", ["x", "X"])
def test_two_parquet_columns_of_one_name_are_refused(tmp_path, second):
    table = users(nested=[{"x": 1, "y": [1]}] * 2, x=[1, 2]).append_column(second, [[3, 4]])
    pq.write_table(table, tmp_path / "users.parquet")
    assert "columns 5 and 6 have the same name" in refusal(tmp_path, config({"x": {"kind": "mean", "sum": "x"}}))


def test_columns_named_like_duckdb_s_own_are_the_file_s(tmp_path):
    pq.write_table(users(x=[1, 2], x_1=[3, 4], file_row_number=[7, 7], filename=[5, 6]), tmp_path / "users.parquet")
    metrics = {"all": {"kind": "mean", "sum": "x + x_1 + file_row_number + filename"}}
    settings = config(metrics)
    del settings["unit"]
    assert values(tmp_path, settings) == {"all": (16, 19)}


def test_a_folder_never_overwrites_a_column(tmp_path):
    workspace = tmp_path / "country=EU"
    (workspace / "at=2026-01-01").mkdir(parents=True)
    pq.write_table(users(country=["de", "fr"]), workspace / "at=2026-01-01/users.parquet")
    assert values(workspace, config(counted(de="country = 'de'"), files="*/*.parquet")) == {"de": (1, 0)}


def test_a_csv_with_a_title_under_a_dated_folder_is_read(tmp_path):
    save(tmp_path, "Users of March\n" + CLEAN, "dt=2026-03-14/users.csv")
    assert values(tmp_path, config(files="*/*.csv")) == EXPECTED


@pytest.mark.parametrize("name", ["users.csv.gz", "users.jsonl.gz"])
def test_a_gzip_file_with_a_wrong_crc_is_refused(tmp_path, name):
    rows = [{"id": n, "variant": "ab"[n % 2], "at": "2026-03-14", "x": 1111} for n in range(5000)]
    lines = (
        map(json.dumps, rows)
        if "json" in name
        else ["id,variant,at,x", *(f"{n},a,2026-03-14,1111" for n in range(5000))]
    )
    stored = gzip.compress("\n".join(lines).encode(), compresslevel=0)
    save(tmp_path, b"9111".join(stored.rsplit(b"1111", 1)), name)
    assert f"{name} is damaged" in refusal(tmp_path, config({"x": {"kind": "mean", "sum": "x"}}))


@pytest.mark.parametrize(("name", "before"), [("users.csv", 1), ("users.csv", 500), ("users.jsonl", 500)])
def test_a_100_mb_line_is_refused_in_little_memory(tmp_path, name, before):
    start = "id,variant,at\n" + "1,a,2026-03-14\n" * (before - 1) if "csv" in name else '{"id": 1}\n' * before
    with (tmp_path / name).open("w") as file:
        file.writelines([start, *["x" * 10**6] * 100, "\n"])
    write_config(tmp_path, config({"rows": {"kind": "mean", "count": "*"}}))
    # Unlike getrusage, VmHWM does not start from the peak of the process that forked it.
    code = "import ab_assets; print(ab_assets.Workspace('.').check().problems, open('/proc/self/status').read())"
    said = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
    (tmp_path / name).unlink()
    assert f"{name}, line {before + 1} is longer than 2 MB" in said
    assert int(said.partition("VmHWM:")[2].split()[0]) < 300_000


@pytest.mark.parametrize("time", ["at", None])
def test_a_file_with_only_a_header_is_said_to_have_no_rows(tmp_path, caplog, time):
    save(tmp_path, CLEAN.splitlines()[0])
    caplog.set_level("INFO")
    workspace = run(write_config(tmp_path, config(time=time)))
    assert "users.csv has no rows" in caplog.text
    with pytest.raises(NotReadyError, match=r"users\.csv has no rows"):
        workspace.scorecard("test")
