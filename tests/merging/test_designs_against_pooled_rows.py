"""Phases, triggers, `where`, another unit, funnels and covariates, against pandas on the pooled rows."""

import designs
import numpy as np
import pandas as pd
import pytest
from designs import ADJUSTED, METRICS, PHASES, TRIGGER, VARIANTS
from kit import shop
from kit.pooled import CHECKOUT, DAY, Pooled, difference_se, linearised
from kit.workspaces import result, run

ROUNDING = 5e-4  # of values that travel with four significant digits


def weighted_arms(pooled, frame, variant, phases, segment=None):
    """The control's and a treatment's part of `frame`, with a weight `w`, in the strata that have both."""
    planned = designs.shares(pooled.units, phases)
    strata = planned @ [1, np.pi, np.e]  # one number for each split
    counted = pooled.arms(pooled.units.loc[frame.attrs.get("units", frame.index)], segment)
    shared = set(strata[counted[0].index]) & set(strata[counted[VARIANTS.index(variant)].index])
    arms = pooled.arms(frame[strata[frame.index].isin(shared).to_numpy()], segment)
    return [
        arm.assign(w=(planned[other] / (planned.a + planned[variant]))[arm.index].to_numpy())
        for arm, other in ((arms[0], variant), (arms[VARIANTS.index(variant)], "a"))
    ]


def mean(values, w):
    return np.average(values, weights=w)


def influence(arm, y="y", x="x"):
    """Values whose weighted mean is the estimate, and whose spread is the delta method's."""
    if x not in arm:
        return arm[y]
    ratio = mean(arm[y], arm.w) / mean(arm[x], arm.w)
    return ratio + (arm[y] - ratio * arm[x]) / mean(arm[x], arm.w)


def variance(values, w):
    return len(w) / (len(w) - 1) * (w**2 * (values - mean(values, w)) ** 2).sum() / w.sum() ** 2


def check_test(found, arms, values, rel, inflation=1):
    assert found["diff"] == pytest.approx(mean(values[1], arms[1].w) - mean(values[0], arms[0].w), rel=rel, abs=rel)
    variances = [inflation * variance(own, arm.w) for own, arm in zip(values, arms, strict=True)]
    effective = [arm.w.sum() ** 2 / (arm.w**2).sum() for arm in arms]
    assert found["se"] == pytest.approx(difference_se(variances, effective), rel=rel)


def check_average(found, pooled, phases):
    rel = 20 * ROUNDING if found["metric"] == "revenue_p90_cap" else 1e-9
    frame = pooled.measures(found["metric"])
    arms = weighted_arms(pooled, frame, found["variant"], phases, found["segment"])
    values = [influence(arm) for arm in arms]
    for name, arm, own in zip(("control", "treatment"), arms, values, strict=True):
        expected = [len(arm), mean(own, arm.w), np.sqrt(variance(own, arm.w))]
        assert [found[name][key] for key in ("units", "value", "se")] == pytest.approx(expected, rel=rel, abs=1e-12)
    if "y0" in frame:
        everyone = pd.concat(pooled.arms(frame, found["segment"]))
        before = linearised(everyone, "y0", "x0")
        theta = linearised(everyone).cov(before) / before.var()
        values = [own - theta * influence(arm, "y0", "x0") for own, arm in zip(values, arms, strict=True)]
    check_test(found, arms, values, rel)


def percentile_rows(pooled, metric):
    if metric == "spend_p75":
        return pooled.measures(metric)
    window = 1 if metric == "first_day_load" else None
    closed = pooled.per_unit(pooled.rows("views"), "session", "size", window or 0).index
    frame = pooled.rows("views", 0, window).set_index("user_id").load_ms.to_frame("y")
    frame = frame[frame.index.isin(closed)]
    frame.attrs["units"] = list(closed)
    return frame


def check_percentile(found, pooled, phases):
    arms = weighted_arms(pooled, percentile_rows(pooled, found["metric"]), found["variant"], phases, found["segment"])
    at = METRICS[found["metric"]]["at"] / 100
    for name, arm in zip(("control", "treatment"), arms, strict=True):
        expected = np.quantile(arm.y, at - 1e-12, weights=arm.w, method="inverted_cdf")
        assert found[name]["value"] == pytest.approx(expected, rel=ROUNDING)


def check_card(card, pooled, phases):
    assert card["units"] == pooled.units.variant.value_counts().to_dict()
    assert {found["metric"] for found in card["results"]} == set(METRICS)
    for found in card["results"]:
        if found["segment"] in (None, {"platform": "ios"}):
            (check_percentile if found["kind"] == "percentile" else check_average)(found, pooled, phases)


def test_phases_equal_a_weighted_analysis_of_the_pooled_rows(tmp_path):
    tables = designs.rows(0, units=3000)
    card = run(shop.lay_out(tmp_path, designs.by_region(tables), designs.config(phases=PHASES))).scorecard("trial")
    card, pooled = card.to_dict(), Pooled(tables, shop.day(3), VARIANTS)
    check_card(card, pooled, PHASES)
    assert card["health"]["sample_ratio"]["ok"]
    assert any("more even split count most" in caution for caution in card["cautions"])
    arms = weighted_arms(pooled, pooled.funnel(CHECKOUT, window=2), "b", PHASES)
    for name, arm in zip(("control", "treatment"), arms, strict=True):
        assert result(card, "checkout", "b")[name]["steps"] == pytest.approx([mean(arm[n], arm.w) for n in range(3)])


def test_a_regions_own_scorecard_weights_its_own_phases(tmp_path):
    tables = designs.by_region(designs.rows(1))
    metrics = {"revenue": METRICS["revenue"]}
    workspace = run(shop.lay_out(tmp_path, tables, designs.config(metrics=metrics, phases=PHASES)))
    for region, own in tables.items():
        found = result(workspace.scorecard("trial", region=region), "revenue", "b")
        check_average(found, Pooled(own, shop.day(3), VARIANTS), PHASES)


def test_a_weighted_percentiles_error_is_the_outer_interval_of_the_raw_rows(tmp_path):
    tables = designs.rows(2, units=20_000)
    settings = designs.config(metrics={"load_p90": METRICS["load_p90"]}, phases=PHASES, segments=[])
    found = result(run(shop.lay_out(tmp_path, designs.by_region(tables), settings)).scorecard("trial"), "load_p90")
    pooled = Pooled(tables, shop.day(3), VARIANTS)
    arms = weighted_arms(pooled, percentile_rows(pooled, "load_p90"), "b", PHASES)
    for name, arm in zip(("control", "treatment"), arms, strict=True):
        units = (
            arm.assign(y=arm.y <= found[name]["value"], x=1).groupby(level=0).agg({"y": "sum", "x": "sum", "w": "max"})
        )
        reach = 1.96 * np.sqrt(variance(influence(units), units.w))
        ends = np.quantile(arm.y, [0.9 - reach, 0.9 + reach], weights=arm.w, method="inverted_cdf")
        # The product interpolates between rounded values, and this does not.
        assert found[name]["se"] == pytest.approx(np.diff(ends)[0] / (2 * 1.96), rel=0.03)


def test_phases_with_one_split_change_nothing(tmp_path):
    tables = designs.by_region(designs.rows(3, units=600, phases=[]))
    even = [phase | {"variants": dict.fromkeys(VARIANTS, number + 2)} for number, phase in enumerate(PHASES)]
    plain = run(shop.lay_out(tmp_path / "plain", tables, designs.config()))
    settings = designs.config(phases=even, variants={"a": 5, "b": 1, "c": 1})
    shop.assert_same_days(run(shop.lay_out(tmp_path / "phased", tables, settings)), plain, 4)


def test_a_trigger_with_where_and_an_end_of_enrolment(tmp_path):
    tables = designs.rows(4, units=4000)
    settings = designs.config(phases=PHASES, trigger=TRIGGER, where="age >= 25", enrol_until=shop.day(2))
    card = run(shop.lay_out(tmp_path, designs.by_region(tables), settings)).scorecard("trial").to_dict()
    pooled = Pooled(tables, shop.day(3), VARIANTS, "age >= 25", ("views", TRIGGER["where"]), shop.day(2))
    assert card["assigned"] == pooled.assigned.variant.value_counts().to_dict() != card["units"]
    check_card(card, pooled, PHASES)


def test_an_experiment_with_its_own_unit_stands_beside_one_by_user(tmp_path):
    tables = designs.rows(5, phases=[])
    tables["assignments"]["variant"] = np.array(VARIANTS)[tables["assignments"].account_id // 2 % 3]
    orders = tables["orders"]
    orders["account_id"] = orders.account_id.astype("Int64").mask(orders.index % 30 == 0)
    orders["user_id"] = orders.user_id.astype("Int64").mask(orders.index % 40 == 1)
    settings = designs.config(unit="account_id", top={"shards": 3})
    settings["experiments"]["by_user"] = designs.config(metrics={"revenue": {}})["experiments"]["trial"] | {
        "metrics": []
    }
    workspace = run(shop.lay_out(tmp_path, designs.by_region(tables), settings, "csv"))
    card = workspace.scorecard("trial").to_dict()
    by_account = {name: own.assign(user_id=own.account_id).dropna(subset="user_id") for name, own in tables.items()}
    check_card(
        card,
        Pooled({name: own.astype({"user_id": int}) for name, own in by_account.items()}, shop.day(3), VARIANTS),
        [],
    )
    assert (
        card["health"]["missing_ids"]["count"] == orders[orders.ordered_at >= str(shop.START)].account_id.isna().sum()
    )
    by_user = tables | {"orders": orders.dropna(subset="user_id").astype({"user_id": int})}
    check_average(result(workspace.scorecard("by_user"), "revenue"), Pooled(by_user, shop.day(3), VARIANTS), [])


@pytest.mark.parametrize(("phases", "trigger"), [([], None), (PHASES, TRIGGER)], ids=["plain", "phases and a trigger"])
def test_covariates_equal_least_squares_on_the_pooled_units(tmp_path, phases, trigger):
    tables = designs.rows(6, units=3000, phases=phases)
    metrics = {"revenue_adjusted": ADJUSTED["revenue_adjusted"], "click_rate": METRICS["click_rate"]}
    settings = designs.config(metrics=metrics, phases=phases, trigger=trigger)
    card = run(shop.lay_out(tmp_path, designs.by_region(tables), settings)).scorecard("trial")

    pooled = Pooled(tables, shop.day(3), VARIANTS, trigger=trigger and ("views", trigger["where"]))
    units, clicks, frame = pooled.units, pooled.measures("click_rate"), pooled.measures("revenue")
    histories = pd.concat(
        [pooled.per_unit(pooled.rows("orders", -2, 0), "amount", "sum"), clicks.y0, clicks.x0], axis=1
    )
    days = (pooled.end - units.assigned_at) / DAY
    columns = [histories, np.log1p(histories), histories.mul(days, axis=0), days, (histories == 0).all(axis=1)]
    columns += [units.age.fillna(0), units.age.isna(), pd.get_dummies(units.platform)]
    x = pd.concat(columns, axis=1).to_numpy(float)
    theta, _, rank, _ = np.linalg.lstsq(x - x.mean(axis=0), frame.y - frame.y.mean())
    frame["adjusted"] = frame.y - x @ theta
    for variant in VARIANTS[1:]:
        arms = weighted_arms(pooled, frame, variant, phases)
        inflation = ((len(x) - 2) / (len(x) - 1 - rank)) ** 2
        check_test(result(card, "revenue_adjusted", variant), arms, [arm.adjusted for arm in arms], 1e-9, inflation)
