"""Under default floors, all that is exported is decoded and held against the rows."""

import numpy as np
import pandas as pd
import pytest
from exported import all_text, distributions, statistics
from kit import shop
from kit.workspaces import result, run, write_config, write_table

from ab_assets import InputError, Workspace

LEAST, LEAST_IN_A_SEGMENT, OTHER = 5, 50, "(other)"
METRICS = {
    "revenue": {"kind": "mean", "source": "orders", "sum": "amount"},
    "capped": {"kind": "mean", "source": "orders", "sum": "amount", "cap": "p99"},
    "order_p90": {"kind": "percentile", "at": 90, "source": "orders", "each": "amount"},
    "bought": {"kind": "proportion", "source": "orders", "posterior": "company"},
    "large": {"kind": "ratio", "source": "orders", "sum": "amount > 30", "per": {"count": "*"}, "posterior": "unit"},
    "adjusted": {"kind": "mean", "source": "orders", "count": "*", "covariates": ["company"]},
}


def skewed(seed, units=1500):
    """Companies of very different sizes and habits, and a few users with hundreds of orders."""
    random = np.random.default_rng(seed)
    company = np.minimum(random.geometric(0.3, units), 14)
    users = pd.DataFrame({"user_id": np.arange(units), "company": [f"firm{n:02}" for n in company]})
    users["variant"] = np.where(random.random(units) < random.choice([0.5, 0.25]), "b", "a")
    buys = random.random(units) < random.choice([0, 0.02, 0.1, 0.6], 15, p=[0.1, 0.2, 0.2, 0.5])[company]
    buyers = np.repeat(np.arange(units), buys * np.ceil(random.pareto(1.1, units)).clip(max=800).astype(int))
    amounts = (random.lognormal(3, 1, units)[buyers] * random.lognormal(0, 0.4, len(buyers))).round(2)
    return users, pd.DataFrame({"user_id": buyers, "amount": amounts})


def workspace(folder, users, orders, metrics=METRICS, segments=("company",), **top):
    write_table(folder / "eu/users.parquet", users)
    write_table(folder / "eu/orders.parquet", orders)
    config = {
        "unit": "user_id",
        "regions": {"eu": {"data": "eu"}},
        "assignments": {"files": "users.parquet", "variant": "variant"},
        "sources": {"orders": {"files": "orders.parquet"}},
        "metrics": metrics,
        "experiments": {"trial": {"start": "2026-03-01", "variants": {"a": 1, "b": 1}, "segments": list(segments)}},
    }
    return write_config(folder, config | top)


def rounded(values):
    """To four digits, with halves going up."""
    return np.array([float(f"{value * (1 + 1e-12):.3e}") for value in np.atleast_1d(values)])


def members(users, label, named):
    return users[~users.company.isin(named - {OTHER}) if label == OTHER else users.company == label]


def assert_groups_are_safe(users, named):
    for label in named:
        own = members(users, label, named)
        by_arm = own.groupby("variant").orders.agg([len, np.count_nonzero]).to_numpy()
        if label != OTHER:
            assert len(by_arm) == 2
            assert by_arm[:, 0].min() >= LEAST_IN_A_SEGMENT
        assert len(own) == len(users) or not ((by_arm > 0) & (by_arm < LEAST)).any()
    assert sum(len(members(users, label, named)) for label in named) == len(users)


@pytest.mark.parametrize("seed", range(8))
def test_every_rule_holds_on_skewed_data(tmp_path, seed):
    users, orders = skewed(seed)
    card = run(workspace(tmp_path, users, orders, shards=1 + seed % 3)).scorecard("trial")
    by_user = orders.assign(large=orders.amount > 30).groupby("user_id")
    totals = by_user.agg(orders=("amount", "size"), spent=("amount", "sum"), large=("large", "sum"))
    users = users.join(totals, on="user_id").fillna(0)
    orders = orders.merge(users[["user_id", "variant", "company"]])
    metrics = {metric["name"]: metric for metric in statistics(tmp_path, "eu")["metrics"].values()}
    rows = distributions(tmp_path, "eu")
    assert metrics.keys() == METRICS.keys()

    named = {name: {cell["segment"][1] for cell in metric["cells"][1:]} for name, metric in metrics.items()}
    batches = [{batch["name"] for batch in row["batches"]} for row in rows if row["holds"] == "batches"]
    dummies = {label for arm in metrics["adjusted"]["cells"][0]["arms"] for _, label in arm.get("dummies", ())} or {
        OTHER
    }
    assert batches[0] == batches[1]
    for labels in (*named.values(), batches[0], dummies):
        assert_groups_are_safe(users, labels)
    assert_groups_are_safe(users.assign(orders=users.large), named["large"])
    may_leave = set().union(*named.values(), batches[0], dummies)
    assert [name for name in set(users.company) - may_leave if name in all_text(tmp_path)] == []

    ends = {
        "capped": rounded(np.sort(users.spent)[[LEAST - 1, -LEAST]]),
        "order_p90": rounded([np.sort(by_user.amount.min())[LEAST - 1], np.sort(by_user.amount.max())[-LEAST]]),
    }
    for row in (row for row in rows if row["holds"] == "values"):
        own = members(users, row["segment"][1], named[row["name"]]) if row["segment"] else users
        own = own[own.variant == "ab"[row["arm"]]]
        own = orders[orders.user_id.isin(own.user_id)] if row["name"] == "order_p90" else own.assign(amount=own.spent)
        values = rounded(own.amount).clip(*ends[row["name"]])
        assert np.repeat(row["values"], row["counts"]).tolist() == sorted(values)
        for run_of_values in np.split(row["values"], np.cumsum(row["run_lengths"]))[:-1]:
            assert own.user_id[np.isin(values, run_of_values)].nunique() >= LEAST
        assert bool(row["run_lengths"]) == own.user_id.duplicated().any()

    buyers = users[users.orders > 0]
    for holds, counts in {
        "trials": buyers.orders,
        "successes": buyers.large,
        "failures": buyers.orders - buyers.large,
    }.items():
        sent = [row for row in rows if row["holds"] == holds]
        assert max(max(row["digits"]) for row in sent) <= np.sort(counts)[-LEAST]
        assert sum(sum(row["counts"]) for row in sent) == len(buyers)

    for arm, own in zip(("control", "treatment"), (users[users.variant == name] for name in "ab"), strict=True):
        assert result(card, "revenue")[arm]["value"] == pytest.approx(own.spent.mean(), rel=1e-12)
        assert result(card, "large")[arm]["value"] == pytest.approx(own.large.sum() / own.orders.sum(), rel=1e-12)


def test_shards_change_nothing_that_leaves(tmp_path):
    one, five = (workspace(tmp_path / str(shards), *skewed(1), shards=shards) for shards in (1, 5))
    shop.assert_same(run(five).scorecard("trial"), run(one).scorecard("trial"))
    assert distributions(five, "eu") == distributions(one, "eu")


def ordinary(units=600):
    users = pd.DataFrame({"user_id": np.arange(units), "variant": ["a", "b"] * (units // 2), "company": "large"})
    return users, pd.DataFrame({"user_id": np.arange(units), "amount": 10 + np.arange(units) / 10})


def test_a_company_of_six_with_one_buyer_is_neither_named_nor_found_by_subtraction(tmp_path):
    users, orders = ordinary()
    users.loc[:11, "company"], users.loc[400:, "company"] = "Tiny Ltd", "medium"
    orders = pd.concat([orders[12:], pd.DataFrame({"user_id": [0], "amount": [1234.56]})])
    run(workspace(tmp_path, users, orders, {"revenue": METRICS["revenue"]}))
    (revenue,) = statistics(tmp_path, "eu")["metrics"].values()
    assert {cell["segment"][1]: cell["arms"][0]["units"] for cell in revenue["cells"][1:]} == {"large": 194, OTHER: 106}
    assert "Tiny" not in all_text(tmp_path)


def test_one_users_twelve_orders_cannot_be_picked_out(tmp_path):
    users, orders = ordinary()
    orders = pd.concat([orders[1:], pd.DataFrame({"user_id": 0, "amount": 12.05 + 4 * np.arange(12)})])
    run(workspace(tmp_path, users, orders, {"order_p90": METRICS["order_p90"]}, segments=()))
    control = distributions(tmp_path, "eu")[0]
    assert min(control["run_lengths"][1:-1]) >= LEAST
    assert len(control["unit_rows"]) == len(control["run_lengths"])


def test_an_arm_whose_rows_are_all_one_users_is_withheld(tmp_path):
    users, orders = ordinary()
    orders = pd.concat([orders[::2], pd.DataFrame({"user_id": 1, "amount": 12.05 + 4 * np.arange(12)})])
    card = run(workspace(tmp_path, users, orders, {"order_p90": METRICS["order_p90"]})).scorecard("trial")
    assert distributions(tmp_path, "eu") == []
    assert "Without eu" in result(card, "order_p90")["note"]


def test_a_very_large_customer_stays_and_the_note_says_what_that_touches(tmp_path):
    users, orders = ordinary(300)
    orders.loc[0, "amount"] = 987_600
    spent = {"kind": "percentile", "source": "orders", "sum": "amount"}
    metrics = {"capped": METRICS["capped"], "p50": spent | {"at": 50}, "p99": spent | {"at": 99}}
    card = run(workspace(tmp_path, users, orders, metrics, segments=())).scorecard("trial")
    assert max(max(row["values"]) for row in distributions(tmp_path, "eu")) == 39.6
    assert "The cap lies in a folded tail" in result(card, "capped")["note"]
    assert "The percentile lies in a folded tail" in result(card, "p99")["note"]
    assert result(card, "p50")["note"] is None


@pytest.mark.parametrize("floors", [{"min_units": 1}, {"min_units": 1, "min_segment_units": 1}])
def test_a_column_that_is_nearly_unique_is_refused(tmp_path, floors):
    users, orders = ordinary(900)
    users["company"] = [f"user{max(n, 1)}@example.com" for n in users.user_id]
    refusal = "column `company` has 899 values for 900 units"
    workspace(tmp_path, users, orders, {"revenue": METRICS["revenue"]}, **floors)
    assert refusal in Workspace(tmp_path).check().problems[0]
    with pytest.raises(InputError, match=refusal):
        run(tmp_path)
    assert "example.com" not in all_text(tmp_path)


def test_without_regions_there_is_no_boundary(tmp_path):
    users, orders = ordinary(60)
    users.loc[:11, "company"], orders.loc[0, "amount"] = "small", 5000
    workspace(tmp_path, users, orders)
    config = {
        "unit": "user_id",
        "assignments": {"files": "eu/users.parquet", "variant": "variant"},
        "sources": {"orders": {"files": "eu/orders.parquet"}},
        "metrics": {"top": METRICS["order_p90"] | {"at": 99}},
        "experiments": {"trial": {"start": "2026-03-01", "variants": {"a": 1, "b": 1}, "segments": ["company"]}},
    }
    card = run(write_config(tmp_path, config)).scorecard("trial")
    assert result(card, "top", segment={"company": "small"})["control"]["value"] == 5000
