import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from kit import shop
from kit.workspaces import result, run

from ab_assets.stats.buckets import to_buckets, to_values
from ab_assets.stats.moments import Moments
from ab_assets.stats.ranks import UnitRows, rank_sums


@settings(max_examples=12, phases=[Phase.generate])  # too slow to shrink
@given(seed=st.integers(0, 10**6), order=st.integers(1, 8).flatmap(lambda n: st.permutations(range(n))))
def test_any_split_merged_in_any_order_gives_the_unsplit_scorecard(tmp_path_factory, seed, order):
    tables, regions = shop.rows(seed, days=3), [f"r{number}" for number in order]  # merged in the config's order
    whole = shop.lay_out(tmp_path_factory.mktemp("whole"), {"all": tables}, shop.config(["all"], 3))
    parts = shop.lay_out(tmp_path_factory.mktemp("parts"), shop.split(tables, regions, seed), shop.config(regions, 3))
    for region in regions:
        (parts / region / "_COMPLETE").write_text(str(shop.day(2)))
    shop.assert_same_days(run(parts), run(whole), 3)


def test_posteriors_by_unit_do_not_depend_on_the_split(tmp_path):
    tables, regions = shop.rows(0), ["eu", "us", "jp"]
    metrics = {name: shop.METRICS[name] for name in ("conversion", "click_rate", "day_two_return")}
    whole = shop.lay_out(tmp_path / "whole", {"all": tables}, shop.config(["all"], metrics=metrics))
    parts = shop.lay_out(tmp_path / "parts", shop.split(tables, regions), shop.config(regions, metrics=metrics))
    cards = [run(folder, posteriors=True).scorecard("trial") for folder in (whole, parts)]
    for metric in metrics:
        assert result(cards[0], metric)["posterior"]["sound"]
        assert result(cards[0], metric)["posterior"] == result(cards[1], metric)["posterior"]
    conversion = result(cards[1], "conversion")
    assert conversion["posterior"]["control"]["rate"]["mean"] == pytest.approx(conversion["control"]["value"], abs=0.01)


@given(seed=st.integers(0, 10**6), offset=st.sampled_from([0, 1e4, 1e9, -1e12]), parts=st.integers(1, 8))
def test_moments_merge_without_losing_digits(seed, offset, parts):
    random = np.random.default_rng(seed)
    values = offset + random.normal(size=(2, 200))
    homes = random.integers(0, parts, 200)
    merged = sum((Moments.of(list(values[:, homes == part])) for part in range(parts)), Moments.counted(0, 2))
    assert merged.comoments / 199 == pytest.approx(np.cov(values - offset), rel=1e-9)
    assert merged.means - offset + merged.residuals == pytest.approx((values - offset).mean(axis=1), abs=1e-12)


@given(st.lists(st.floats(-1e100, 1e100).filter(lambda value: value == 0 or abs(value) > 1e-200), min_size=1))
def test_buckets_keep_order_and_four_significant_digits(values):
    values = np.sort(values)
    buckets = to_buckets(values)
    rounded = to_values(buckets.astype(np.int64))
    assert (np.diff(buckets) >= 0).all()
    assert rounded == pytest.approx(values, rel=5.0001e-4, abs=0)
    assert rounded == pytest.approx([float(f"{value:.3e}") for value in rounded], rel=1e-14, abs=0)
    assert (to_buckets(rounded) == buckets).all()


@given(seed=st.integers(0, 10**6), spread=st.sampled_from([5, 10**6]), units=st.sampled_from([1, 40, 30_000]))
@settings(max_examples=20)
def test_rank_sums_give_each_units_counts_at_every_threshold(seed, spread, units):
    random = np.random.default_rng(seed)
    sizes = random.integers(1 if units == 1 else 0, 12, units)
    owners, buckets = np.repeat(np.arange(units), sizes), random.integers(-spread, spread, sizes.sum())
    sums = rank_sums(UnitRows(sizes, buckets[np.lexsort([buckets, owners])].astype(np.int32)))
    for place in random.integers(0, len(sums.values), 5):
        below = np.bincount(owners[buckets <= sums.values[place]], minlength=units)
        ends = np.count_nonzero(below), np.count_nonzero((below == sizes) & (sizes > 0))
        assert list(sums.counts[: place + 1].sum(axis=0)) == [below.sum(), below @ below, below @ sizes, *ends]
