"""Summaries and hand-written parcels, as docs/parcels.md describes them."""

import hashlib
import json
import re

import duckdb
import numpy as np
import pytest
from kit import shop
from kit.pooled import Pooled
from kit.workspaces import REPOSITORY, result, run, write_config

from ab_assets import InputError, Workspace

METRICS = {
    "revenue": shop.METRICS["revenue"],
    "order_value": {"kind": "ratio", "source": "orders", "sum": "amount", "per": {"count": "*"}},
    "spend_p75": shop.METRICS["spend_p75"],
}
HEADER = "experiment,day,metric,variant,units,mean,sd\n"


@pytest.fixture
def regions():
    tables = shop.rows(0)
    # The example query leaves out the rules for undeclared variants and for two variants at one instant.
    assignments = tables["assignments"]
    tables["assignments"] = assignments[assignments.variant != "retired"].drop_duplicates(["user_id", "assigned_at"])
    return shop.split(tables, ["eu", "jp"])


def settings(**jp):
    config = shop.config(["eu", "jp"], metrics=METRICS)
    config["regions"]["jp"] = jp or config["regions"]["jp"]
    return config | {"experiments": {"checkout": config["experiments"]["trial"] | {"segments": []}}}


def test_the_documented_query_makes_summaries_that_merge_like_the_rows(tmp_path, regions):
    query = re.search(r"```sql\n(.*?)```", (REPOSITORY / "docs/parcels.md").read_text(), re.DOTALL)[1]
    shop.lay_out(tmp_path / "mixed", {"eu": regions["eu"]}, settings(summaries="jp.csv"))
    warehouse = duckdb.connect()
    for name, table in regions["jp"].items():
        warehouse.register(name, table)
    warehouse.sql(query).write_csv(str(tmp_path / "mixed/jp.csv"))
    mixed = run(tmp_path / "mixed")
    card = mixed.scorecard("checkout").to_dict()
    expected = run(shop.lay_out(tmp_path / "rows", regions, settings())).scorecard("checkout").to_dict()
    assert card["units"] == expected["units"]
    for metric in ("revenue", "order_value"):
        assert result(card, metric)["z"] == pytest.approx(result(expected, metric)["z"], rel=1e-9)
    assert result(card, "spend_p75")["control"]["value"] is None
    assert "jp" in result(card, "spend_p75")["note"]
    status = mixed.status()["experiments"]["checkout"]
    assert (status["merged_through"], status["waiting_for"], status["problems"]) == ("2026-03-04", [], [])


def summaries_only(folder, text):
    (folder / "jp.csv").write_text(text)
    metrics = {"paid": {"kind": "proportion"}, "signed_up": {"kind": "proportion"}}
    experiments = {"e": {"start": "2026-03-01", "variants": {"a": 1, "b": 1}}}
    return write_config(
        folder, {"regions": {"jp": {"summaries": "jp.csv"}}, "metrics": metrics, "experiments": experiments}
    )


def test_with_summaries_alone_a_metric_needs_only_its_kind(tmp_path):
    rows = [("paid", "a", 0.1), ("paid", "b", 0.2), ("signed_up", "a", 0.5), ("signed_up", "b", 0.4)]
    text = "".join(f"e,2026-03-02,{m},{v},1000,{p},{(p * (1 - p) / 0.999) ** 0.5}\n" for m, v, p in rows)
    card = run(summaries_only(tmp_path, HEADER + text), "global", posteriors=True).scorecard("e")
    assert [result(card, metric)["diff"] for metric in ("paid", "signed_up")] == pytest.approx([0.1, -0.1])
    assert result(card, "paid")["se"] == pytest.approx((0.25 / 999) ** 0.5)
    assert result(card, "paid")["posterior"]["treatment"]["rate"]["mean"] == pytest.approx(0.2, abs=0.003)


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        ("e,2026-03-01,paid,a,100,0.1,0.3", "line 3: an earlier line"),
        ("e,2026-03-01,paid,c,100,0.1,0.3", "line 3: .* does not declare"),
        ("e,2026-03-01,paid,b,-5,0.1,0.3", "line 3: `units`"),
        ("e,2026-03-01,paid,b,100,10,30", "line 3: .* between 0 and 1"),
        ("e,2026-03-01,paid,b,1e30,0.1,0.3", "line 3: `units`"),
        ("e,2026-03-01,paid,b,100,0.1,1e200", "line 3: `sd`"),
        ("e,2026-03-01,paid,b,100,0.1,", "line 3: `sd`"),
        ("e,2026-03-01,paid,b,100,high,0.3", "line 3: column `mean`"),
    ],
)
def test_a_bad_row_of_summaries_is_named(tmp_path, line, problem):
    with pytest.raises(InputError, match=f"jp.csv, {problem}"):
        run(summaries_only(tmp_path, f"{HEADER}e,2026-03-01,paid,a,100,0.1,0.3\n{line}\n"))


def test_a_parcel_written_from_the_documented_format_merges_like_our_own(tmp_path, regions):
    folder = shop.lay_out(tmp_path / "mixed", {"eu": regions["eu"]}, settings())
    experiment, pooled = Workspace(folder).host().experiment("checkout"), Pooled(regions["jp"], shop.day(3))
    keys = {name: metric.fingerprint for name, metric in experiment.metrics.items()}
    orders = pooled.per_unit(pooled.rows("orders"), "amount", "size")
    arms = pooled.arms(pooled.measures("revenue").assign(x=orders))

    def write(name, document):
        path = folder / ".ab/exchange/jp" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps({"format": 1, **document}))
        return hashlib.sha256(path.read_bytes()).hexdigest()

    def cells(columns):
        moments = [
            {
                "units": len(arm),
                "means": list(arm[columns].mean()),
                "comoments": (arm[columns].cov() * (len(arm) - 1)).values.tolist(),
            }
            if columns
            else {"units": len(arm)}
            for arm in arms
        ]
        return {"cells": [{"segment": None, "arms": moments}]}

    def distribution(arm):
        values, counts = np.unique([float(f"{value * (1 + 1e-12):.4g}") for value in arm.y], return_counts=True)
        return {"values": values.tolist()} | dict.fromkeys(("rows", "odd_ranks", "unit_rows"), counts.tolist())

    held = write(
        "checkout/2026-03-04.distributions.json", {"metrics": {keys["spend_p75"]: [list(map(distribution, arms))]}}
    )
    statistics = {
        **{"region": "jp", "experiment": "checkout", "day": "2026-03-04", "definition": experiment.fingerprint},
        **{"variants": ["a", "b"], "withheld": False, "units": list(map(len, arms)), "distributions": held},
        "metrics": {
            keys["revenue"]: cells(["y"]),
            keys["order_value"]: cells(["y", "x"]),
            keys["spend_p75"]: cells([]),
        },
    }
    parcels = {"2026-03-04": write("checkout/2026-03-04.statistics.json", statistics)}
    listing = {"definition": experiment.fingerprint, "metrics": list(keys.values()), "parcels": parcels}
    write("manifest.json", {"region": "jp", "written_at": 1, "experiments": {"checkout": listing}})
    run(folder, "eu")
    expected = run(shop.lay_out(tmp_path / "rows", regions, settings())).scorecard("checkout")
    for metric in METRICS:
        found = result(run(folder, "global").scorecard("checkout"), metric)
        assert (found["diff"], found["se"]) == pytest.approx(
            (result(expected, metric)["diff"], result(expected, metric)["se"])
        )
