"""Posteriors on scorecards: batches from several regions, matched between arms."""

import numpy as np
import pandas as pd
import pytest
from kit import shop
from kit.workspaces import result, run, write_config, write_table

from ab_assets.bayes import SamplerError
from ab_assets.bayes.sampler_process import SamplerProcess
from ab_assets.metrics.summary import Summary
from ab_assets.scorecard.batch_pairs import MAX_BATCHES, paired_counts
from ab_assets.stats.batches import BatchCounts
from ab_assets.stats.moments import Moments

DAYS = 4
METRICS = {
    "by_unit": {"kind": "proportion", "where": "bought"},
    "by_day": {"kind": "proportion", "where": "bought", "posterior": "day"},
    "by_site": {"kind": "proportion", "where": "bought", "posterior": "site"},
    "clicks_by_unit": {"kind": "ratio", "sum": "clicks", "per": {"sum": "views"}, "posterior": "unit"},
    "clicks_by_day": {"kind": "ratio", "sum": "clicks", "per": {"sum": "views"}, "posterior": "day"},
    "crashed": {"kind": "proportion", "where": "user_id < 3"},
}


def scorecard(folder, treated_shares, rates, **experiment):
    """A/A in two regions. Each day has its own rate and split, and users differ widely in how much they click."""
    random = np.random.default_rng(1)
    day = random.integers(0, DAYS, 24_000)
    rate, views = np.take(rates, day), random.integers(1, 40, len(day))
    units = pd.DataFrame(
        {
            "user_id": np.arange(len(day)),
            "variant": np.where(random.random(len(day)) < np.take(treated_shares, day), "b", "a"),
            "at": pd.Timestamp(shop.START) + pd.to_timedelta(day, unit="D"),
            "site": random.choice(list("xyz"), len(day)),
            "bought": random.random(len(day)) < rate,
            "views": views,
            "clicks": random.binomial(views, random.beta(2 * rate, 2 * (1 - rate))),
        }
    )
    for place, region in enumerate(("eu", "us")):
        write_table(folder / region / "units.parquet", units[place::2])
    trial = {"start": shop.START, "end": shop.day(DAYS - 1), "variants": {"a": 1, "b": 1}, "goals": ["by_unit"]}
    config = {
        "unit": "user_id",
        "regions": {region: {"data": region} for region in ("eu", "us")},
        "assignments": {"files": "units.parquet", "variant": "variant", "time": "at"},
        "metrics": METRICS,
        "experiments": {"trial": trial | experiment},
    }
    return run(write_config(folder, config), posteriors=True).scorecard("trial")


def assert_agrees_with_the_test(found):
    lift, width = found["posterior"]["lift"], found["lift_high"] - found["lift_low"]
    assert found["posterior"]["sound"]
    assert found["posterior"]["model"] == "paired"
    assert lift["median"] == pytest.approx(found["lift"], abs=0.15 * width)
    assert 0.8 < (lift["high"] - lift["low"]) / width < 1.1
    assert found["posterior"]["control"]["rate"]["mean"] == pytest.approx(found["control"]["value"], rel=0.03)


def test_batches_by_day_or_column_are_paired_and_a_units_trials_are_not_independent(tmp_path):
    card = scorecard(tmp_path, [0.5] * DAYS, [0.2] * DAYS)
    for metric in ("by_day", "by_site", "clicks_by_day"):
        assert_agrees_with_the_test(result(card, metric))
    assert [result(card, m)["posterior"]["control"]["batches"] for m in ("by_day", "by_site")] == [DAYS, 3]
    assert result(card, "by_unit")["posterior"]["model"] == "beta_binomial"
    assert result(card, "crashed")["posterior"]["prob_better"] is None


def test_a_ramp_gives_no_effect_in_any_posterior(tmp_path):
    phases = [{"from": shop.START, "variants": {"a": 9, "b": 1}}, {"from": shop.day(2), "variants": {"a": 1, "b": 1}}]
    card = scorecard(tmp_path, [0.1, 0.1, 0.5, 0.5], [0.4, 0.4, 0.2, 0.2], phases=phases)
    for metric in METRICS.keys() - {"crashed"}:
        assert_agrees_with_the_test(found := result(card, metric))
        assert abs(found["posterior"]["lift"]["median"]) < 0.1  # the arms' plain rates differ by -29%
    by_unit = result(card, "by_unit")["posterior"]
    assert (by_unit["batch"], by_unit["control"]["batches"]) == ("phase", 2)


def named(batches):
    return Summary(Moments.counted(0, 1), named_batches={name: (n, y, n) for name, (y, n) in batches.items()})


def test_a_batch_that_one_arm_pooled_is_pooled_in_the_other_too():
    control = named({"1": (1, 2), "2": (10, 50), "3": (2, 6), "4": (20, 60)})
    treatment = named({"2": (15, 58), "4": (25, 61)})
    counts = paired_counts([(control, treatment)], ratio=False)
    assert counts.successes.tolist() == [[13, 20], [15, 25]]
    assert counts.trials.tolist() == [[58, 60], [58, 61]]


def test_many_batches_are_joined_only_within_their_stratum():
    def stratum(days, control, treatment):
        return tuple(named({f"{day:03}": (1, n) for day in range(days)}) for n in (control, treatment))

    counts = paired_counts([stratum(3, 95, 5), stratum(300, 50, 50), stratum(2, 9, 0)], ratio=False)
    assert MAX_BATCHES - 5 < counts.batches <= MAX_BATCHES
    assert set(counts.trials[1] / counts.trials.sum(axis=0)) == {0.05, 0.5}
    assert counts.successes.sum(axis=1).tolist() == [303, 303]


def test_a_sampler_that_cannot_start_says_why(tmp_path, monkeypatch):
    (tmp_path / "jax.py").write_text("raise RuntimeError('this processor lacks AVX')")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(SamplerError, match=r"cannot start \(RuntimeError: this processor lacks AVX"):
        SamplerProcess().fit([BatchCounts.of([1], [5])], [])

    (tmp_path / "jax.py").write_text("import os; os._exit(132)")
    with pytest.raises(SamplerError, match="could not start, or was stopped"):
        SamplerProcess().fit([BatchCounts.of([1], [5])], [])
