import numpy as np
import pandas as pd
import pytest
from kit.workspaces import result, run, write_table
from scipy import stats
from small_trials import SPEND, arms, day, orders_of, trial, with_z, write_trial


def split(**sizes):
    return arms(**{variant: np.arange(size) % 2 for variant, size in sizes.items()})


@pytest.mark.parametrize(
    ("weights", "sizes", "ok"),
    [
        ({"a": 95, "b": 5}, {"a": 9500, "b": 500}, True),
        ({"a": 33.4, "b": 33.3, "c": 33.3}, {"a": 3000, "b": 3000, "c": 3000}, True),
        ({"a": 1, "b": 1}, {"a": 5160, "b": 4840}, True),
        ({"a": 1, "b": 1}, {"a": 5170, "b": 4830}, False),
    ],
)
def test_the_sample_ratio_is_a_chi_square_on_planned_weights(tmp_path, weights, sizes, ok):
    check = trial(tmp_path, split(**sizes), variants=weights)["health"]["sample_ratio"]
    expected = np.array(list(weights.values())) / sum(weights.values()) * sum(sizes.values())
    assert check["p"] == pytest.approx(stats.chisquare(list(sizes.values()), expected).pvalue)
    assert check["ok"] is ok


@pytest.mark.parametrize(
    ("weights", "sizes"),
    [
        ({"a": 1, "b": 1}, {"a": 12}),
        ({"a": 1, "b": 1}, {"b": 600}),
        ({"a": 50, "b": 50, "c": 10}, {"a": 60, "b": 60}),
        ({"a": 1, "b": 1, "c": 0}, {"a": 60, "b": 60, "c": 1}),
    ],
    ids=["no treatment", "no control", "an empty small arm", "units at weight 0"],
)
def test_an_empty_arm_or_units_at_weight_0_fail_the_sample_ratio(tmp_path, weights, sizes):
    card = trial(tmp_path, split(**sizes), variants=weights)
    assert (card["health"]["sample_ratio"]["ok"], card["verdict"]) == (False, "unhealthy")


@pytest.mark.parametrize(("small", "ok"), [(0, True), (5, True), (6, False)])
def test_an_arm_that_should_be_small_is_judged_by_exact_tails(tmp_path, small, ok):
    """The chi-square test would fail 5 units where 0.9 are due."""
    check = trial(tmp_path, split(a=900 - small, b=small).assign(region="eu"), variants={"a": 999, "b": 1})
    tail = min(stats.binom.cdf(small, 900, 0.001), stats.binom.sf(small - 1, 900, 0.001))
    assert check["health"]["sample_ratio"]["p"] == pytest.approx(2 * tail)
    assert check["health"]["sample_ratio"]["ok"] is ok


def test_heavy_users_in_both_arms_with_no_time_are_unhealthy(tmp_path):
    """They are under 1% of all units, but leaving them out takes most of the small arm's heavy users."""
    users = arms(a=np.tile([50] + [0, 1] * 12, 720), b=np.tile([50] + [0, 1] * 12, 80))
    heavy = users[users.x == 50]
    both = pd.concat([heavy[heavy.variant == "a"].head(120), heavy[heavy.variant == "b"].head(70)])
    again = both.assign(variant=both.variant.map({"a": "b", "b": "a"}), x=0)
    card = trial(tmp_path, pd.concat([users, again], ignore_index=True), variants={"a": 90, "b": 10}, goals=["x"])
    assert result(card, "x")["p"] < 1e-6
    assert card["health"]["mixed_units"]["count"] == 190 < 0.01 * sum(card["units"].values())
    assert (card["health"]["mixed_units"]["left_out"], card["verdict"]) == (190, "unhealthy")
    assert "`time` column" in card["reason"]


@pytest.mark.parametrize(("missing", "ok"), [(10, True), (11, False)])
def test_more_than_a_tenth_of_rows_without_an_id_is_unhealthy(tmp_path, missing, ok):
    users = split(a=50, b=50).assign(entered=day(1), region="eu")
    orders = orders_of(*((user, day(1), 1.0) for user in range(100)))
    write_trial(tmp_path, users, orders, {"spend": SPEND})
    write_table(tmp_path / "eu/orders.parquet", orders.assign(user=orders.user.mask(orders.user < missing)))
    check = run(tmp_path).scorecard("trial").to_dict()["health"]["missing_ids"]
    assert (check["count"], check["ok"]) == (missing, ok)


def with_orders_of(folder, buyers, users=None, **top):
    """`buyers` holds the ids of each day's orders."""
    users = split(a=100, b=100).assign(entered=day(1)) if users is None else users
    orders = orders_of(*((user, day(number), 1.0) for number, ids in enumerate(buyers, 1) for user in ids))
    write_trial(folder, users.assign(region="eu"), orders, {"spend": SPEND}, top, complete=len(buyers))
    write_table(folder / "eu/orders.parquet", orders)
    return run(folder).scorecard("trial").to_dict()


@pytest.mark.parametrize("shards", [1, 7])
@pytest.mark.parametrize(
    ("buyers", "ok", "rate"),
    [
        ([range(1000, 1030), range(1020, 1050)], False, 0),
        ([range(1000, 1030), range(1020, 1049)], True, 0),
        ([range(1000, 1099), [5]], True, 0.01),
    ],
    ids=["50 foreign ids", "49", "one match"],
)
def test_a_source_whose_ids_match_no_assignment_is_unhealthy(tmp_path, buyers, ok, rate, shards):
    card = with_orders_of(tmp_path, buyers, shards=shards)
    assert (card["health"]["unmatched"]["ok"], card["health"]["unmatched"]["match_rates"]) == (ok, {"orders": rate})
    assert ok or "none of the 50 ids in orders has an assignment in eu" in card["reason"]


@pytest.mark.parametrize("other", [{"test": "other", "entered": day(1)}, {"test": "trial", "entered": day(2)}])
def test_an_id_that_is_assigned_later_or_in_another_experiment_shows_that_ids_match(tmp_path, other):
    users = split(a=100, b=100).assign(entered=day(1), test="trial")
    users = pd.concat([users, users.head(1).assign(user=1000, **other)])
    assignments = {"files": "assignments.parquet", "variant": "variant", "time": "entered", "experiment": "test"}
    card = with_orders_of(tmp_path, [range(1000, 1100), range(2000, 2100)], users, assignments=assignments)
    assert card["health"]["unmatched"]["ok"]


def test_a_day_whose_ids_stop_matching_is_a_caution(tmp_path):
    card = with_orders_of(tmp_path, [range(100), range(50, 250), range(1000, 1100), range(100)])
    assert card["health"]["unmatched"]["match_rates"] == {"orders": 0.7}
    assert [caution for caution in card["cautions"] if "`orders`" in caution and "in eu on 2026-03-03." in caution]


def test_opposite_splits_fake_an_effect_and_only_the_regional_check_sees_it(tmp_path):
    def region(name, a, b, every):
        return arms(a=np.arange(a) % every == 0, b=np.arange(b) % every == 0).assign(region=name)

    users = pd.concat([region("eu", 55_000, 45_000, 20), region("us", 45_000, 55_000, 10), region("jp", 500, 500, 10)])
    card = trial(tmp_path, users.assign(user=range(len(users)), x=users.x.astype(int)), goals=["x"])
    assert result(card, "x")["p"] < 0.001
    check = card["health"]["sample_ratio"]
    assert (check["ok"], check["p"], check["regions"], card["verdict"]) == (False, 1, ["eu", "us"], "unhealthy")
    assert "eu, us" in card["reason"]


def test_heavy_users_who_are_assigned_again_stay_in_their_first_variant(tmp_path):
    """At 90/10, dropping them would take most heavy users from the small arm, and few from the large."""
    users = arms(a=np.tile([50] + [0, 1] * 12, 720), b=np.tile([50] + [0, 1] * 12, 80)).assign(entered=day(1))
    heavy = users[users.x == 50]
    moved = pd.concat([heavy[heavy.variant == "a"].head(72), heavy[heavy.variant == "b"].head(72)])
    again = moved.assign(variant=moved.variant.map({"a": "b", "b": "a"}), entered=day(2), x=0)
    card = trial(tmp_path, pd.concat([users, again], ignore_index=True), variants={"a": 90, "b": 10})
    kept = users.drop(moved.index)
    assert stats.ttest_ind(*(own.x for _, own in kept.groupby("variant")), equal_var=False).pvalue < 1e-6
    assert result(card, "x")["diff"] == pytest.approx(0, abs=1e-12)
    assert card["units"] == {"a": 18_000, "b": 2000}
    assert (card["health"]["mixed_units"]["count"], card["health"]["mixed_units"]["ok"]) == (144, True)


@pytest.mark.parametrize(("check", "variant"), [("mixed_units", "b"), ("unknown_variants", "typo")])
@pytest.mark.parametrize(("count", "verdict"), [(60, "wait"), (61, "unhealthy")])
def test_more_than_1_percent_of_stray_assignments_is_unhealthy(tmp_path, check, variant, count, verdict):
    users = split(a=3000, b=3000).assign(entered=day(1))
    strays = users.head(count).assign(variant=variant, entered=day(2))
    card = trial(tmp_path, pd.concat([users, strays], ignore_index=True))
    assert (card["health"][check]["count"], card["verdict"]) == (count, verdict)


def test_a_measure_that_is_null_throughout_one_region_is_unhealthy(tmp_path):
    users = split(a=30, b=30)
    card = trial(tmp_path, users.assign(x=users.x.mask(users.user % 3 == 1)))
    assert (card["health"]["missing_values"]["count"], card["verdict"]) == (20, "unhealthy")
    assert "NULL in every row in us" in card["reason"]


def test_a_withheld_region_is_named_and_does_not_decide(tmp_path):
    users = arms(a=with_z(0), b=with_z(6))
    users["region"] = np.where(users.user % 1000 == 0, "jp", "eu")
    card = trial(tmp_path, users, top={"min_units": 5}, goals=["x"])
    assert (card["health"]["withheld"]["regions"], card["regions"], card["verdict"]) == (["jp"], ["eu"], "ship")
