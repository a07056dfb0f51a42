import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from kit import shop
from kit.pooled import Pooled, adjusted, difference_se, linearised, outer_interval_se
from kit.workspaces import result, run
from scipy import stats

ROUNDING = 5e-4  # of values that travel with four significant digits


def check_average(found, pooled, rel):
    arms = pooled.arms(pooled.measures(found["metric"]), found["segment"])
    treated = pooled.variants.index(found["variant"])
    for name, arm in (("control", arms[0]), ("treatment", arms[treated])):
        assert found[name]["units"] == len(arm)
        if len(arm) > 1:
            assert found[name]["value"] == pytest.approx(linearised(arm).mean(), rel=rel)
            assert found[name]["sd"] == pytest.approx(linearised(arm).std(), rel=2 * rel, abs=1e-12)
    values = adjusted(arms)
    if min(len(arms[0]), len(arms[treated])) < 2 or values[0].var() + values[treated].var() == 0:
        assert found["p"] is None
        assert found["note"]
    elif rel < ROUNDING:
        pair = values[treated], values[0]
        freedom, diff = stats.ttest_ind(*pair, equal_var=False).df, pair[0].mean() - pair[1].mean()
        se = difference_se([own.sem() ** 2 for own in pair], [len(own) for own in pair])
        expected = [diff / se, 2 * stats.t.sf(abs(diff / se), freedom), *stats.t.interval(0.95, freedom, diff, se)]
        assert [found[key] for key in ("z", "p", "low", "high")] == pytest.approx(expected, rel=rel, abs=1e-11)


def check_percentile(found, pooled):
    if found["metric"] == "spend_p75":
        values = pooled.measures("spend_p75").y
    elif found["metric"] == "load_p90":
        values = pooled.rows("views").set_index("user_id").load_ms
    else:
        values = pooled.rows("views", 0, 1).set_index("user_id").load_ms
        values = values[values.index.isin(pooled.per_unit(pooled.rows("views"), "session", "size", closes=1).index)]
    arms = pooled.arms(values, found["segment"])
    at = shop.METRICS[found["metric"]]["at"] / 100
    for name, arm in (("control", arms[0]), ("treatment", arms[pooled.variants.index(found["variant"])])):
        expected = pytest.approx(np.quantile(arm, at, method="inverted_cdf"), rel=ROUNDING) if len(arm) else None
        assert found[name]["value"] == expected


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@settings(max_examples=6, phases=[Phase.generate])  # too slow to shrink
@given(
    seed=st.integers(0, 10**6),
    variants=st.sampled_from([("a", "b"), ("a", "b", "c")]),
    suffix=st.sampled_from(["parquet", "csv", "tsv", "jsonl", "csv.gz"]),
    text_ids=st.booleans(),
)
def test_every_day_equals_pandas_and_scipy(tmp_path_factory, seed, variants, suffix, text_ids):
    tables = shop.rows(seed, units=900, variants=variants, text_ids=text_ids)
    folder = shop.lay_out(tmp_path_factory.mktemp("w"), {"all": tables}, shop.config(["all"], 4, variants), suffix)
    workspace = run(folder)
    for day in map(shop.day, range(4)):
        card, pooled = workspace.scorecard("trial", day).to_dict(), Pooled(tables, day, variants)
        assert card["units"] == pooled.units.variant.value_counts().to_dict()
        assert card["health"]["mixed_units"]["count"] == pooled.mixed_units
        assert card["health"]["unknown_variants"]["count"] == pooled.unknown_variants
        assert card["health"]["missing_values"]["count"] == pooled.rows("orders").amount.isna().sum()
        assert card["health"]["sample_ratio"]["p"] == pytest.approx(stats.chisquare([*card["units"].values()]).pvalue)
        assert {found["metric"] for found in card["results"]} == set(shop.METRICS)
        for found in card["results"]:
            if found["kind"] == "percentile":
                check_percentile(found, pooled)
            else:
                check_average(found, pooled, ROUNDING if found["metric"] == "revenue_p90_cap" else 1e-9)


def test_a_percentiles_error_is_the_outer_interval_of_the_raw_rows(tmp_path):
    tables = shop.rows(1, units=20_000)
    settings = shop.config(["eu", "us"], metrics={"load_p90": shop.METRICS["load_p90"]})
    found = result(
        run(shop.lay_out(tmp_path, shop.split(tables, ["eu", "us"]), settings)).scorecard("trial"), "load_p90"
    )
    pooled = Pooled(tables, shop.day(3))
    arms = pooled.arms(pooled.rows("views").set_index("user_id").load_ms)
    for name, values in zip(("control", "treatment"), arms, strict=True):
        # The product interpolates between rounded values, and this between rows.
        assert found[name]["se"] == pytest.approx(outer_interval_se(values, found[name]["units"], 0.9), rel=0.02)
