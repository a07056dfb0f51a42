"""For files of common shapes, `init` writes what an analyst would, or asks."""

import numpy as np
import pandas as pd
import pytest
from drafts import drafted, drafted_with_questions
from kit.workspaces import cli, result, run, write_config, write_table

from ab_assets import Workspace
from ab_assets.errors import InputError

N = np.arange(120)
IDS = [f"zq{n}" for n in N]
ARMS = np.where(N % 2, "new", "control")
START = pd.Timestamp("2026-03-01")


def test_a_balanced_promotion_beats_a_market_and_is_asked_about(tmp_path):
    shops = pd.DataFrame({"MarketID": N // 12, "MarketSize": np.digitize(N, [12, 84]), "LocationID": 500 + N})
    shops = shops.assign(AgeOfStore=N % 28, Promotion=1 + N % 3)
    write_table(tmp_path / "sales.csv", pd.concat(shops.assign(week=week, Sales=N * 0.5 + week) for week in range(4)))
    said = cli(tmp_path, "init", "sales.csv").stderr
    assert "Is `Promotion` the variant? It could also be `MarketSize`." in said
    assert "It fits the data" not in said
    text = (tmp_path / "ab.yaml").read_text()
    assert all(part in text for part in ("unit: LocationID", "variant: Promotion", "# To settle: Is `Promotion`"))
    assert "AgeOfStore" not in text


def test_campaigns_in_two_files_are_the_variants_and_their_dialect_is_written_down(tmp_path):
    for name, campaign in {"control_group": "Control Campaign", "test_group": "Test Campaign"}.items():
        rows = "".join(f"{campaign};{day}.08.2019;{day},5;{day % 7};2.{day}\n" for day in range(1, 31))
        (tmp_path / f"{name}.csv").write_text("Campaign Name;Date;Spend [USD];# of Purchase;App Version\n" + rows)
    config, questions = drafted_with_questions(tmp_path, "control_group.csv", "test_group.csv")
    table, experiment = config.assignments, config.experiments["experiment"]
    assert (list(experiment.variants), experiment.goals) == (["Control Campaign", "Test Campaign"], ("purchase",))
    assert (table.delimiter, table.decimal, table.time_format, table.text) == (";", ",", "%d.%m.%Y", ("App Version",))
    assert questions == []
    assert result(run(tmp_path).scorecard("experiment"), "spend_usd")["control"]["value"] == 16


def test_the_values_of_an_action_column_are_metrics(tmp_path):
    views = pd.DataFrame({"timestamp": START + pd.to_timedelta(N, "min"), "id": IDS, "group": ARMS, "action": "view"})
    clicks = views[(N % 4 == 0) | (N % 2 == 1) & (N < 90)].assign(action="click")
    write_table(tmp_path / "homepage.csv", pd.concat([views, clicks]))
    config = drafted(tmp_path, "homepage.csv")
    assert (list(config.metrics), config.experiments["homepage"].goals) == (["click"], ("click",))
    row = result(run(tmp_path).scorecard("homepage"), "click")
    assert (row["control"]["value"], row["treatment"]["value"]) == (0.5, 0.75)


def test_an_index_is_neither_a_unit_nor_a_metric(tmp_path):
    write_table(tmp_path / "t.csv", pd.DataFrame({"Unnamed: 0": N, "variant": ARMS, "converted": N % 3 == 0}))
    config = drafted(tmp_path, "t.csv")
    assert (config.unit, list(config.metrics)) == (None, ["converted"])


@pytest.mark.parametrize("listed", [120, 100])
def test_a_users_table_is_a_lookup(tmp_path, listed):
    write_table(tmp_path / "assignments.csv", pd.DataFrame({"user_id": IDS, "variant": ARMS}))
    write_table(tmp_path / "orders.csv", pd.DataFrame({"user_id": IDS[:50], "amount": 2.5}))
    users = pd.DataFrame(
        {"id": IDS, "country": np.where(N < 50, "de", "fr"), "age": 20 + N % 40, "created_at": "2020-01-01"}
    )
    write_table(tmp_path / "users.csv", users[:listed])
    config, questions = drafted_with_questions(tmp_path, ".")
    lookup = config.lookups["users"]
    assert (list(config.sources), lookup.on, lookup.time) == (["orders"], {"user_id": "id"}, None)
    assert (lookup.required, len(questions)) == ((True, 0) if listed == 120 else (False, 1))
    assert config.experiments["experiment"].segments == ("users.country",)
    assert result(run(tmp_path).scorecard("experiment"), "orders_amount")["control"]["value"] == 2.5 * 25 / 60


def enrolled(folder, shares, per_day=2400):
    """A file of assignments for each day, with that share of new in each half of it."""
    random = np.random.default_rng(2)
    for day, halves in enumerate(shares):
        count = per_day if isinstance(per_day, int) else per_day[day]
        hours = np.arange(count) * 24 / count
        is_new = random.random(count) < np.where(hours < 14, *halves)
        times = START + pd.to_timedelta(24 * day + hours, "h").round("s")
        rows = {"user_id": day * 10**4 + np.arange(count), "variant": np.where(is_new, "new", "control"), "at": times}
        write_table(folder / f"assignments/2026-03-0{day + 1}.parquet", pd.DataFrame(rows).assign(spend=1.5))


@pytest.mark.parametrize(
    ("shares", "changed"),
    [
        ([(0.1, 0.1), (0.1, 0.1), (0.5, 0.5)], "2026-03-03 00:00:00"),
        ([(0.1, 0.1), (0.1, 0.5), (0.5, 0.5)], "2026-03-02 14:00:00"),
    ],
)
def test_a_ramp_is_a_question_with_its_phases_ready(tmp_path, shares, changed):
    enrolled(tmp_path, shares)
    config, (question,) = drafted_with_questions(tmp_path, ".")
    assert config.experiments["experiment"].phases == ()
    text = (tmp_path / "ab.yaml").read_text().replace("# phases", "phases").replace("#   - ", "  - ")
    settled = Workspace(write_config(tmp_path, text)).host().config.experiments["experiment"]
    phases = [(str(phase.since), phase.variants["new"]) for phase in settled.phases]
    assert phases == [("2026-03-01 00:00:00", 10), (changed, 50)]
    assert "changed on purpose" in question


@pytest.mark.parametrize(
    ("per_day", "enrol_until", "steady"), [([300, 300], "2026-03-02", True), ([300, 300, 9, 300, 300], "None", False)]
)
def test_assignments_that_stop_or_dip_do_not_hold_up_the_days(tmp_path, per_day, enrol_until, steady):
    enrolled(tmp_path, [(0.5, 0.5)] * len(per_day), per_day)
    orders = pd.DataFrame({"user_id": N, "at": START + pd.to_timedelta(N, "h"), "amount": 2.5})
    write_table(tmp_path / "orders.csv", orders)
    config = drafted(tmp_path, ".")
    assert (str(config.experiments["experiment"].enrol_until), config.assignments.steady) == (enrol_until, steady)
    assert run(tmp_path).scorecard("experiment").to_dict()["day"] == "2026-03-05"


def test_one_dated_export_of_many_days_is_one_file(tmp_path):
    rows = pd.DataFrame({"user_id": IDS, "variant": ARMS, "at": START + pd.to_timedelta(N, "h"), "spend": 1.5})
    write_table(tmp_path / "assignments_2026-03-09.csv", rows)
    assert drafted(tmp_path, ".").assignments.files == ("assignments_2026-03-09.csv",)


@pytest.mark.parametrize(
    ("paths", "variants", "asks"),
    [
        (["control.csv", "test.csv"], ["control", "test"], False),
        (["old/users.csv", "fresh/users.csv"], ["old", "fresh"], False),
        (["page_1.csv", "page_2.csv"], ["page_1", "page_2"], True),
    ],
)
def test_with_a_file_for_each_arm_the_variant_comes_from_its_name(tmp_path, paths, variants, asks):
    for arm, path in enumerate(paths):
        write_table(tmp_path / path, pd.DataFrame({"user_id": IDS[arm::2], "revenue": 1.5 + arm}))
    config, questions = drafted_with_questions(tmp_path, ".")
    ((name, experiment),) = config.experiments.items()
    assert (list(experiment.variants), bool(questions)) == (variants, asks)
    assert result(run(tmp_path).scorecard(name), "revenue")["treatment"]["value"] == 2.5


@pytest.mark.parametrize("given", ["test.xlsx", "."])
def test_a_workbook_is_to_be_saved_as_csv(tmp_path, given):
    (tmp_path / "test.xlsx").write_bytes(b"PK")
    with pytest.raises(InputError, match="save as CSV"):
        drafted(tmp_path, given)


@pytest.mark.parametrize(("lines", "key"), [({}, "order_id"), ({"product": np.arange(130)}, None)])
def test_an_order_id_is_the_key_where_its_repeats_are_copies(tmp_path, lines, key):
    write_table(tmp_path / "assignments.csv", pd.DataFrame({"user_id": IDS, "variant": ARMS}))
    orders = pd.DataFrame({"user_id": IDS, "order_id": N, "amount": 2.5})
    write_table(tmp_path / "orders.csv", pd.concat([orders, orders[1:20:2]]).assign(**lines))
    assert drafted(tmp_path, ".").sources["orders"].key == key
