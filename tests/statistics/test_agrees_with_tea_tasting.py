import numpy as np
import pandas as pd
import pytest
import tea_tasting as tt
from kit.workspaces import result
from small_trials import SPEND, START, trial

RATIO = {"kind": "ratio", "source": "orders", "sum": "amount", "per": {"count": "*"}}
BOUGHT = {"kind": "proportion", "source": "orders"}
CASES = {
    "mean": (SPEND, tt.Mean("spend")),
    "proportion": (BOUGHT, tt.Mean("bought")),
    "ratio": (RATIO, tt.RatioOfMeans("spend", "orders")),
    "capped": (SPEND | {"cap": 90}, tt.Mean("capped")),
    "mean_cuped": (SPEND | {"cuped": "7d"}, tt.Mean("spend", "past_spend")),
    "capped_cuped": (SPEND | {"cap": 90, "cuped": "7d"}, tt.Mean("capped", "past_capped")),
    "proportion_cuped": (BOUGHT | {"cuped": "7d"}, tt.Mean("bought", "past_bought")),
    "ratio_cuped": (RATIO | {"cuped": "7d"}, tt.RatioOfMeans("spend", "orders", "past_spend", "past_orders")),
    "mean_by_column": (SPEND | {"cuped": {"sum": "score"}}, tt.Mean("spend", "score")),
    "proportion_by_column": (BOUGHT | {"cuped": {"sum": "score"}}, tt.Mean("bought", "score")),
    "ratio_by_column": (RATIO | {"cuped": {"sum": "score"}}, tt.RatioOfMeans("spend", "orders", "score")),
}


@pytest.fixture(scope="module")
def both(tmp_path_factory):
    """Regions differ in level, so that a θ fitted in each would give another answer."""
    random, size = np.random.default_rng(0), 3000
    users = pd.DataFrame(
        {
            "user": range(size),
            "variant": random.choice(["a", "b"], size),
            "region": random.choice(["eu", "us", "jp"], size, p=[0.6, 0.3, 0.1]),
            "platform": random.choice(["ios", "web"], size),
            "entered": START + pd.to_timedelta(random.integers(2 * 86400, size=size), unit="s"),
            "score": random.lognormal(0, 0.7, size),
        }
    )
    rows = users.loc[users.index.repeat(random.poisson(4 * users.score))].reset_index(drop=True)
    rows["placed"] = START + pd.to_timedelta(random.integers(-9 * 86400, 4 * 86400, len(rows)), unit="s")
    rows["amount"] = random.lognormal(3, 0.8, len(rows)) * rows.score * rows.region.map({"eu": 1, "us": 2, "jp": 5})
    metrics = {name: spec for name, (spec, _) in CASES.items()}
    orders = rows[["user", "placed", "amount"]]
    card = trial(tmp_path_factory.mktemp("tea"), users, orders, metrics, end="2026-03-04", segments=["platform"])

    age = (rows.placed - rows.entered) / pd.Timedelta(days=1)
    for prefix, counted in (("", age >= 0), ("past_", (age >= -7) & (age < 0))):
        totals = rows[counted].groupby("user").amount.agg(["sum", "size"]).reindex(users.user, fill_value=0)
        columns = {"spend": totals["sum"], "orders": totals["size"], "capped": totals["sum"].clip(upper=90)}
        users = users.join(pd.DataFrame(columns | {"bought": totals["size"].clip(upper=1)}).add_prefix(prefix))
    return card, users


@pytest.mark.parametrize("segment", [None, {"platform": "ios"}], ids=["whole", "segment"])
@pytest.mark.parametrize("name", CASES)
def test_merged_regions_agree_with_tea_tasting_on_pooled_units(both, name, segment):
    card, users = both
    theirs = CASES[name][1].analyze(users[users.platform == "ios"] if segment else users, "a", "b", "variant")
    expected = {
        "diff": theirs.effect_size,
        "se": theirs.effect_size / theirs.statistic,
        "p": theirs.pvalue,
        "low": theirs.effect_size_ci_lower,
        "high": theirs.effect_size_ci_upper,
    }
    ours = result(card, name, segment=segment)
    assert {key: ours[key] for key in expected} == pytest.approx(expected, rel=1e-9)
