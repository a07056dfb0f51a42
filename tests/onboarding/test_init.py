"""`init` drafts a config that runs."""

import json
import re

import jsonschema
import numpy as np
import pandas as pd
import pytest
from drafts import drafted
from kit.workspaces import cli, result, run, write_table
from ruamel.yaml import YAML

from ab_assets.errors import InputError

NUMBERS = np.arange(60)
USERS = pd.DataFrame({"userId": [f"zq{n}" for n in NUMBERS], "Group": np.where(NUMBERS % 2, "Control", "a new")})


def test_the_command_writes_a_draft_and_its_schema_and_never_overwrites(tmp_path):
    write_table(tmp_path / "users.csv", USERS.assign(converted=NUMBERS % 4 == 0, spend=NUMBERS))
    done = cli(tmp_path, "init", "users.csv")
    assert done.stdout == ""
    assert all(guess in done.stderr for guess in ("unit: `userId`", "variant: Group", "Control: 50, a new: 50"))
    assert "zq" not in done.stderr
    text = (tmp_path / "ab.yaml").read_text()
    schema = tmp_path / re.match(r"# yaml-language-server: \$schema=(.*)", text)[1]
    jsonschema.validate(json.loads(json.dumps(YAML().load(text), default=str)), json.loads(schema.read_text()))
    card = run(tmp_path).scorecard("users")
    assert (result(card, "converted")["treatment"]["value"], result(card, "spend")["control"]["value"]) == (0.5, 30)

    assert "is there already" in cli(tmp_path, "init", "users.csv", status=2).stderr
    assert (tmp_path / "ab.yaml").read_text() == text


def test_assignments_and_daily_event_files_elsewhere_are_read_in_place(tmp_path):
    data = tmp_path / "data"
    write_table(
        data / "who.parquet", USERS.assign(experiment="Checkout", at=pd.Timestamp("2026-03-01"), os=NUMBERS // 30)
    )
    for day in (1, 2):
        orders = USERS[["userId"]][:30].assign(order_id=NUMBERS[:30], amount=2.5, ts=1772323200_000 + day * 80_000_000)
        write_table(data / f"orders/2026-03-0{day}.jsonl", orders)
    before = sorted(data.rglob("*"))
    config = drafted(tmp_path / "work", data)
    orders, experiment = config.sources["orders"], config.experiments["checkout"]
    assert (orders.files, orders.time, orders.time_format) == (("orders/*.jsonl",), "ts", "epoch_ms")
    assert (str(experiment.start), str(experiment.end), experiment.segments) == ("2026-03-01", "2026-03-02", ("os",))
    assert not any("order_id" in name for name in config.metrics)
    assert result(run(tmp_path / "work").scorecard("checkout"), "orders_amount")["control"]["value"] == 2.5
    assert sorted(data.rglob("*")) == before


def test_several_rows_for_each_person_are_clustered(tmp_path):
    people = pd.DataFrame({"who": 100 + NUMBERS, "site": NUMBERS % 3, "plan": 25 * (NUMBERS % 2)})
    write_table(tmp_path / "years.csv", pd.concat(people.assign(year=year, visits=year) for year in (1, 2)))
    config = drafted(tmp_path, "years.csv")
    assert (config.unit, config.assignments.variant) == ("who", "plan")
    assert result(run(tmp_path).scorecard("years"), "visits_per_row")["control"]["value"] == 1.5


def test_a_first_column_of_outcomes_is_not_taken_for_the_id(tmp_path):
    write_table(tmp_path / "t.csv", pd.DataFrame({"spend": NUMBERS // 2, "variant": USERS["Group"]}))
    assert drafted(tmp_path, "t.csv").unit is None
    assert run(tmp_path).scorecard("t").to_dict()["units"] == {"Control": 30, "a new": 30}


def test_awkward_names_and_missing_values_survive_the_draft(tmp_path):
    variants = np.array(["no", "it's: #1", "<b>{x}</b>"])[NUMBERS % 3]
    columns = {"order": 2, "Spend (€)": ["NA", "3.5"] * 30, "a-b": 4, 'say "x"': 5}
    write_table(tmp_path / "2 [final].csv", pd.DataFrame({"id": USERS["userId"], "arm": variants, **columns}))
    config = drafted(tmp_path, "2 [final].csv")
    ((name, experiment),) = config.experiments.items()
    assert set(experiment.variants) == set(variants)
    card = run(tmp_path).scorecard(name)
    assert [result(card, m)["control"]["value"] for m in ("order", "spend", "a_b", "say_x")] == [2, 1.75, 4, 5]


@pytest.mark.parametrize(("treated", "weights"), [(450, [50, 50]), (104, [90, 10])])
def test_weights_do_not_hide_a_mismatch(tmp_path, treated, weights):
    variants = ["treatment"] * treated + ["control"] * (1000 - treated) + ["zq-rare"]
    write_table(tmp_path / "t.csv", pd.DataFrame({"treatment": variants, "x": 2}))
    assert list(drafted(tmp_path, "t.csv").experiments["t"].variants.values()) == weights


def test_files_with_the_same_columns_are_one_table_and_flags_override_guesses(tmp_path):
    users = USERS.assign(key=NUMBERS, side=NUMBERS // 30, x=3)
    write_table(tmp_path / "eu.csv", users[::2])
    write_table(tmp_path / "us.csv", users[1::2])
    config = drafted(tmp_path, "eu.csv", "us.csv", unit="KEY", variant="side")
    assert (config.unit, config.assignments.files, config.sources) == ("key", ("eu.csv", "us.csv"), {})
    assert list(config.experiments["experiment"].variants) == ["0", "1"]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (USERS.assign(x=1).to_csv(index=False, header=False), {}, "has no header row"),
        (USERS[["userId"]].to_csv(index=False), {}, "Name it with --variant"),
        (USERS.to_csv(index=False), {"variant": "Grop"}, "Did you mean `Group`?"),
        (USERS.to_csv(index=False), {"variant": "userId"}, "does not hold 2 to 20 variants"),
        ("user_id,variant\n", {}, "has no rows"),
        ("", {}, "has no rows"),
    ],
    ids=["no header", "no variant", "misspelt", "ids", "header only", "empty"],
)
def test_a_file_that_cannot_be_drafted_is_refused_without_its_ids(tmp_path, content, options, message):
    (tmp_path / "t.csv").write_text(content)
    with pytest.raises(InputError) as caught:
        drafted(tmp_path, "t.csv", **options)
    assert message in str(caught.value)
    assert "zq" not in str(caught.value).replace(str(tmp_path), "")
