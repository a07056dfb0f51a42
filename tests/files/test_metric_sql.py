"""A metric's SQL sees one row of its own file, and its faults stay its own."""

import duckdb
import pytest
from kit.workspaces import result
from saved_files import CLEAN, EXPECTED, METRICS, config, refusal, save, values

from ab_assets import Workspace
from ab_assets.config import limits
from ab_assets.errors import NotReadyError
from ab_assets.regional.reader.connection import Allowance, sandbox


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("(select count(*) from 'other.csv')", "holds a subquery"),
        ("len(read_text('other.csv'))", "read_text"),
        ("1 from 'other.csv'", "not one expression"),
        ("1) from 'other.csv' where (true", "not one expression"),
        ("1; copy (select 1) to 'written.csv'", "not one expression"),
        ("len(getenv('HOME'))", "holds `getenv`"),
        ("random()", "holds `random`"),
        ("#1", "a column's number"),
        ("sum(amount) over ()", "a window function"),
        ("sum(amount)", "adds up rows"),
        ("amount +", "not one expression"),
        ("rond(amount)", "rond"),
        ("error(id || city)", "metrics.broken"),
        ("json_extract('{}', '$' || id || '[')", "metrics.broken"),
        ("strptime(id, '%Y')", "metrics.broken"),
    ],
)
def test_broken_sql_stops_only_the_experiments_that_use_it(tmp_path, sql, expected):
    save(tmp_path, CLEAN.replace("\nu", "\nsecret"))
    save(tmp_path, "x\nsecret\n", "other.csv")
    settings = config(METRICS | {"broken": {"kind": "mean", "sum": sql}})
    settings["experiments"]["sound"] = settings["experiments"]["test"] | {"metrics": ["amount"]}
    settings["experiments"]["test"]["goals"] = ["broken"]  # one that is only shown would stop nothing
    message = refusal(tmp_path, settings)
    assert message.startswith("metrics.broken: ")
    assert expected in message
    assert "secret" not in message
    assert not (tmp_path / "written.csv").exists()
    assert result(Workspace(tmp_path).scorecard("sound"), "amount")["control"]["value"] == 617.5
    with pytest.raises(NotReadyError):
        Workspace(tmp_path).scorecard("test")


def test_the_connection_itself_reaches_only_its_file(tmp_path):
    save(tmp_path, CLEAN)
    save(tmp_path, CLEAN, "other.csv")
    with sandbox([tmp_path / "users.csv"], "UTC", Allowance(None)) as connection:
        assert connection.sql(f"select count(*) from '{tmp_path}/users.csv'").fetchall() == [(4,)]
        for statement in (f"from '{tmp_path}/other.csv'", "set enable_external_access = true"):
            with pytest.raises(duckdb.Error, match=r"Permission Error|locked"):
                connection.execute(statement)


def test_a_broken_filter_names_its_table(tmp_path):
    save(tmp_path, CLEAN)
    assert refusal(tmp_path, config(where="amount like 5")).startswith("assignments.where: ")


def test_a_filter_on_an_absent_column_does_not_drop_a_file_unnoticed(tmp_path):
    save(tmp_path, CLEAN, "users1.csv")
    save(
        tmp_path,
        "id,variant,at,amount,bought,city,is_bot\nu5,a,2026-03-14,9,true,Nice,true\nu4,b,2026-03-14,0,true,Köln,false\n",
        "users2.csv",
    )
    assert "users1.csv has no column `is_bot`, so none" in refusal(tmp_path, config(where="not is_bot"))
    assert values(tmp_path, config(where="not coalesce(is_bot, false)")) == EXPECTED


def test_a_segment_with_too_many_values_is_refused(tmp_path):
    rows = (f"{n},{'ab'[n % 2]},2026-03-14,c{n}\n" for n in range(limits.LABELS + 1))
    save(tmp_path, "id,variant,at,city\n" + "".join(rows))
    settings = config({"rows": {"kind": "mean", "count": "*"}})
    settings["experiments"]["test"]["segments"] = ["city"]
    assert f"`city` has more than {limits.LABELS} values" in refusal(tmp_path, settings)
