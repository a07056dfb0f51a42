import re

import duckdb
import pandas as pd
import pytest
from kit.workspaces import REPOSITORY, cli, result

from ab_assets import Workspace
from ab_assets.demo.shop import TRUE_EFFECTS


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("home")
    return folder, cli(folder, "demo").stdout


def test_the_demo_finds_the_effects_that_it_planted(demo):
    folder, printed = demo
    card = Workspace(folder / "demo").scorecard("checkout").to_dict()
    assert (card["verdict"], card["day"], card["regions"]) == ("ship", "2026-03-14", ["eu", "us", "apac"])
    assert {r["kind"] for r in card["results"]} == {"proportion", "mean", "ratio", "percentile", "funnel"}
    assert (len(card["phases"]), result(card, "load_p95")["clear"], result(card, "load_p95")["margin"]) == (
        2,
        True,
        0.03,
    )
    assert sum(card["units"].values()) == pytest.approx(0.75 * sum(card["assigned"].values()), rel=0.03)
    assert result(card, "cart_to_order")["control"]["steps"][:2] == pytest.approx([1, 0.45], abs=0.02)
    for metric, lift in TRUE_EFFECTS.items():
        assert result(card, metric)["lift_low"] < lift < result(card, metric)["lift_high"]
        assert metric in printed
    assert cli(folder, "demo").stdout == printed


def test_the_demo_overwrites_nothing(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    assert "not an empty folder" in cli(tmp_path, "demo", ".", status=2).stderr


def test_a_region_keeps_typed_raw_tables_in_its_own_duckdb_file(demo):
    data = demo[0] / "demo/data/eu"
    orders = pd.concat(map(pd.read_csv, data.glob("orders/*.csv")))
    with duckdb.connect(data / ".ab/store/raw.duckdb", read_only=True) as database:
        assert sorted(database.sql("show tables").fetchall()) == [("assignments",), ("orders",), ("views",)]
        types = {name: kind for name, kind, *_ in database.sql("describe orders").fetchall()}
        expected = {"user_id": "VARCHAR", "amount": "DOUBLE", "ordered_at": "TIMESTAMP WITH TIME ZONE"}
        assert {name: types[name] for name in expected} == expected
        assert database.sql("select sum(amount) from orders").fetchall()[0][0] == pytest.approx(orders.amount.sum())


def test_the_python_examples_of_the_manual_run(demo, monkeypatch):
    monkeypatch.chdir(demo[0])
    names = {}
    for example in re.findall(r"```python\n(.*?)```", (REPOSITORY / "docs/commands.md").read_text(), re.DOTALL):
        exec(example, names)
    assert set(TRUE_EFFECTS) == set(names["results"].metric)
    assert names["defs"].resolve_assets_def(["global", "scorecard"])


def test_links_between_pages_of_the_manual_lead_somewhere():
    pages = [REPOSITORY / "README.md", *REPOSITORY.glob("docs/*.md")]
    links = [(page, link) for page in pages for link in re.findall(r"\]\((?!http)([^)]+)\)", page.read_text())]
    assert links
    for page, link in links:
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), (page.name, link)
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings], link
