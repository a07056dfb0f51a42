"""`ab-assets fit`, its Python twin and its manual."""

import doctest
import json
import subprocess
import sys
from pathlib import Path

import arviz
import pandas as pd
import pytest
from typer.testing import CliRunner

from ab_assets.bayes import fit, generate_batches
from ab_assets.cli.app import app
from ab_assets.errors import InputError

PROGRAM = Path(sys.executable).with_name("ab-assets")
TABLE = " Group ,Y,N\nOld,10,100\nnew,19,100\n OLD ,14,90\nNew,22.0,1e2\nthird,0,0\n"
COLUMNS = ["--arm", "group", "--successes", " y", "--trials", "n"]


@pytest.fixture
def batches(tmp_path):
    path = tmp_path / "batches.csv"
    path.write_text(TABLE)
    return path


def output_of(*arguments):
    result = CliRunner().invoke(app, ["fit", *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


@pytest.mark.parametrize("method", ["nuts", "svi"])
def test_the_command_and_python_agree_whatever_the_case_of_names(batches, tmp_path, method):
    options = ["--control", "NEW", "--seed", 5, "--method", method, "--better", "lower", "--format", "json"]
    printed = json.loads(output_of(batches, *COLUMNS, *options, "--draws", tmp_path / "draws.nc"))

    columns = {"arm": "GROUP", "successes": "y", "trials": "n"}
    fitted = fit(pd.read_csv(batches), **columns, control="new ", seed=5, method=method, higher_is_better=False)
    assert printed == fitted.to_dict()
    old, third = printed["results"]
    assert (printed["control"]["variant"], old["variant"], third["variant"]) == ("new", "Old", "third")
    assert old["posterior"]["treatment"]["pooled_rate"] == 24 / 190
    assert (old["posterior"]["sound"], third["posterior"]["sound"]) == (True, False)
    assert arviz.from_netcdf(tmp_path / "draws.nc").posterior["arm"].values.tolist() == ["Old", "new", "third"]


def test_the_table_shows_names_as_text_and_says_what_is_not_sound(batches):
    batches.write_text(TABLE.replace("third", "[bold]x\x1b[2J"))
    printed = output_of(batches, *COLUMNS)
    assert "against Old" in printed
    assert "\x1b" not in printed
    assert r"[bold]x\x1b[2J: the treatment's fit is not sound" in printed


def test_one_arm_is_described_with_nothing_to_compare(batches):
    batches.write_text("arm,successes,trials\nonly,TRUE,1\nonly,false,1\n")
    printed = json.loads(output_of(batches, "--format", "json"))
    assert (printed["results"], printed["control"]["pooled_rate"]) == ([], 0.5)
    assert "only" in output_of(batches, "--method", "svi")


def test_a_bad_row_exits_2_without_a_traceback(batches):
    batches.write_text(TABLE.replace("14,90", "91,90"))
    done = subprocess.run([PROGRAM, "fit", batches, *COLUMNS], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr == "error: row 3 after the header: ' y' is above 'n'\n"


@pytest.mark.parametrize(
    ("row", "mend"),
    [
        ("é;1;2", "not in the expected encoding. Save it as UTF-8."),
        ("a;1;1.234", "is unclear. Write numbers as 1234.5."),
        ("a;1;NA", "holds text where a number is needed. Mend it."),
    ],
)
def test_a_file_that_no_key_can_describe_is_mended_in_the_file(batches, row, mend):
    batches.write_text(f"arm;successes;trials\n{row}\n", encoding="latin-1")
    done = subprocess.run([PROGRAM, "fit", batches], capture_output=True, text=True)
    assert done.returncode == 2
    assert done.stderr.endswith(f"{mend}\n")


@pytest.mark.parametrize(
    ("column", "value", "fault"),
    [
        ("successes", -1, "'successes' is negative"),
        ("trials", "-4", "'trials' is negative"),
        ("successes", 2.5, "'successes' is not a whole number"),
        ("successes", 201, "'successes' is above 'trials'"),
        ("successes", "many", "'successes' is empty or not a number"),
        ("trials", None, "'trials' is empty or not a number"),
        ("trials", pd.NA, "'trials' is empty or not a number"),
        ("trials", "inf", "'trials' is above the limit"),
        ("trials", 10**30, "'trials' is above the limit"),
        ("arm", " ", "'arm' is empty"),
        ("arm", float("nan"), "'arm' is empty"),
    ],
)
def test_a_bad_count_names_its_row(column, value, fault):
    table = generate_batches()
    table[column][6] = value
    with pytest.raises(InputError, match=f"row 7 after the header: {fault}"):
        fit(table)


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (generate_batches(), {"trials": "n"}, "no column 'n'; the columns are 'arm', 'successes', 'trials'"),
        (generate_batches(), {"control": 2}, "no arm '2'; the arms are '0', '1'"),
        (generate_batches() | {"ARM": []}, {"arm": "Arm"}, "more than one column"),
        (generate_batches() | {"trials": [200]}, {}, "differ in length"),
        (generate_batches(batches=0), {}, "no rows"),
        (generate_batches(batches=10_001) | {"arm": range(10_001)}, {}, "at most 10,000"),
        (generate_batches(), {"method": "svi", "max_steps": 0}, "at least one step"),
    ],
)
def test_a_bad_table_is_refused(table, options, message):
    with pytest.raises(InputError, match=message):
        fit(table, **options)


def test_the_manual_runs():
    manual = Path(__file__).parents[2] / "docs" / "posteriors.md"
    failed, attempted = doctest.testfile(str(manual), module_relative=False, encoding="utf-8")
    assert attempted > 0
    assert failed == 0
