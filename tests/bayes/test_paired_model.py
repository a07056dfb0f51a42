"""The paired model against quadrature, and through `fit`. `pytest -s` prints the table in docs/posteriors.md."""

import json

import arviz
import numpy as np
import pandas as pd
import pytest
from paired_quadrature import PairedQuadrature
from scipy import special, stats
from typer.testing import CliRunner

from ab_assets.bayes import compare, compare_pair, fit, fit_arms, fit_pairs
from ab_assets.cli.app import app
from ab_assets.errors import InputError
from ab_assets.stats.batches import BatchCounts, PairedCounts

SEEDS = 5
SHARES = np.array([0.025, 0.25, 0.5, 0.75, 0.975])


def generated(rate, effect, trials, batches=14, level_sd=0.3, effect_sd=0.0, seed=0):
    random = np.random.default_rng(seed)
    trials = np.broadcast_to(np.reshape(trials, (2, -1)), (2, batches))
    levels = special.logit(rate) + level_sd * random.normal(size=batches)
    logits = [levels, levels + effect + effect_sd * random.normal(size=batches)]
    return random.binomial(trials, special.expit(logits)), trials


def table_of(successes, trials):
    days = np.tile(np.arange(trials.shape[1]), 2)
    arms = np.repeat(["old", "new"], trials.shape[1])
    return pd.DataFrame({"arm": arms, "day": days, "successes": successes.ravel(), "trials": trials.ravel()})


def posterior_of(table, **options):
    return fit(table, **options).to_dict()["results"][0]["posterior"]


CASES = {  # the data, and the grid's reach
    "14 days at 10%": (generated(0.1, 0.1, [2000, 2000]), 0.8),
    "rare events, 0.05%": (generated(0.0005, 0.2, [1500, 1500]), 4),
    "an arm without successes": (generated(0.001, -30, [1000, 1000]), 6),
    "no successes at all": (generated(1e-12, 0, [300, 300], batches=5), 6),
    "99/1 at 1%": (generated(0.01, 0, [9900, 100]), 3),
    "a ramp from 5% to 50%": (generated(0.3, 0, [[950] * 4 + [500] * 4, [50] * 4 + [500] * 4], batches=8), 1.2),
    "effects that differ by site": (generated(0.4, 0.1, [5000, 5000], batches=6, effect_sd=0.3), 1.2),
    "one batch": (generated(0.2, 0.5, [200, 200], batches=1), 2.5),
    "40 small batches at 95%": (generated(0.95, 0.3, [15, 15], batches=40), 3),
}


@pytest.mark.parametrize("case", CASES)
def test_nuts_matches_quadrature_with_good_diagnostics(case):
    data, reach = CASES[case]
    exact = PairedQuadrature(*data, reach)
    fits = [fit_pairs([PairedCounts.of(*data)], seed=seed)[0] for seed in range(SEEDS)]
    runs = [each.control.run for each in fits]
    assert [run.fault for run in runs] == [None] * SEEDS

    lifts = [each.treatment.draws.rate / each.control.draws.rate - 1 for each in fits]
    errors = [
        (np.ravel(draws)[:, None] < quantiles).mean(axis=0) - SHARES
        for draws, quantiles in [
            ([each.effect for each in fits], exact.effect_quantiles(SHARES)),
            ([each.effect_sd for each in fits], exact.sd_quantiles(SHARES)),
            (lifts, np.quantile(exact.lifts(), SHARES)),
        ]
    ]
    assert np.all(np.abs(errors) < 4 * np.sqrt(SHARES * (1 - SHARES) / 5000))
    r_hat, ess = max(run.r_hat for run in runs), min(run.ess for run in runs)
    divergent = sum(run.divergences for run in runs)
    print(
        f"\n| {case} | {r_hat:.4f} | {ess:,.0f} | {divergent} | " + " | ".join(f"{max(abs(e)):.3f}" for e in errors),
        "|",
    )


@pytest.mark.parametrize(("rate", "trials"), [(0.1, [1000, 1000]), (0.01, [9000, 1000]), (0.5, [10**6, 10**6])])
def test_where_days_share_a_rate_the_interval_is_about_the_tests(rate, trials):
    y, n = generated(rate, 0.05, trials, level_sd=0)
    lift = posterior_of(table_of(y, n), batch="day")["lift"]
    test = stats.contingency.relative_risk(y[1].sum(), n[1].sum(), y[0].sum(), n[0].sum()).confidence_interval()
    assert (lift["high"] - lift["low"]) / (test.high - test.low) == pytest.approx(1, abs=0.1)


def test_a_lift_that_the_days_hide_from_arms_fitted_apart_is_found():
    table = table_of(*generated(0.1, 0.11, [3000, 3000], level_sd=0.5))
    apart, paired = posterior_of(table), posterior_of(table, batch="day")
    assert (apart["model"], paired["model"]) == ("beta_binomial", "paired")
    assert apart["lift"]["low"] < 0 < paired["lift"]["low"] < 0.1 < paired["lift"]["high"]


def test_extreme_batches_are_sound_and_strict_json():
    pairs = [
        ([[0], [10**12]], [[10**12], [10**12]]),
        ([[1], [0]], [[1], [1]]),
        ([[5] * 3, [9] * 3], [[5] * 3, [9] * 3]),
        ([[10**8, 1], [9 * 10**8, 0]], [[10**9, 1], [10**9, 10**6]]),
        generated(0.3, 0.1, [10**10, 10**10], effect_sd=2),
    ]
    for each in fit_pairs([PairedCounts.of(*pair) for pair in pairs]):
        assert json.loads(json.dumps(compare_pair(each).to_dict(), allow_nan=False))["sound"], each.counts


@pytest.mark.parametrize(
    ("successes", "trials", "given"),
    [
        ((10, 0), (9900, 100), False),
        ((10, 1), (9900, 100), False),
        ((9890, 100), (9900, 100), False),
        ((0, 0), (5000, 5000), False),
        ((1, 4), (5000, 5000), False),
        ((10, 30), (9900, 100), True),
        ((3, 8), (5000, 5000), True),
        ((9, 0), (5000, 5000), True),
    ],
)
def test_there_is_no_chance_where_the_prior_would_decide_it(successes, trials, given):
    arms = [BatchCounts.of(np.arange(n) < y, np.ones(n)) for y, n in zip(successes, trials, strict=True)]
    (pair,) = fit_pairs([PairedCounts.of(np.c_[list(successes)], np.c_[list(trials)])])
    for posterior in (compare(*fit_arms(arms)), compare_pair(pair)):
        assert posterior.sound
        assert [x is not None for x in (posterior.prob_greater, posterior.prob_better, posterior.expected_loss)] == [
            given
        ] * 3
        assert given or "the prior, not the data, would decide it" in posterior.note


def test_the_command_matches_batches_by_name_and_says_what_it_left_out(tmp_path):
    table = table_of(*generated(0.2, 0.5, [500, 500], batches=5))
    table["day"] = "Site " + table.day.astype(str)
    third = table[table.arm == "new"].assign(arm="third", day=lambda t: t.day.str.upper()).iloc[:3]
    pd.concat([table.iloc[::-1], third]).to_csv(tmp_path / "b.csv", index=False)
    command = ["fit", str(tmp_path / "b.csv"), "--batch", "DAY", "--control", "old", "--better", "lower"]

    printed = CliRunner().invoke(app, [*command, "--format", "json", "--draws", str(tmp_path / "d.nc")]).stdout

    new, third = (result["posterior"] for result in json.loads(printed)["results"])
    assert new == posterior_of(table, batch="day", higher_is_better=False)
    assert new["prob_better"] == 1 - new["prob_greater"] < 0.05
    assert (third["control"]["batches"], third["note"]) == (3, "batches left out, with trials in only one arm: 2")
    draws = arviz.from_netcdf(tmp_path / "d.nc").posterior
    assert draws["arm"].values.tolist() == ["new", "old", "third"]
    own = draws.sel(arm="new")
    assert np.median(own["rate"] / own["control_rate"] - 1) == pytest.approx(new["lift"]["median"])
    assert "third: batches left out" in CliRunner().invoke(app, command).stdout


def test_rows_of_one_batch_that_differ_by_more_than_chance_widen_the_interval():
    random = np.random.default_rng(0)
    users = pd.DataFrame({"arm": ["a", "b"] * 2000, "day": random.integers(0, 7, 4000), "trials": 20})
    users["successes"] = random.binomial(20, random.beta(1, 2, 4000))
    lift = posterior_of(users, batch="day")["lift"]
    se = users.successes.std() * np.sqrt(2 / 2000) / users.successes.mean()
    assert lift["high"] - lift["low"] == pytest.approx(2 * 1.96 * se, rel=0.1)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({}, {"method": "svi"}, "fitted by nuts"),
        ({"arm": "only"}, {}, "names only one"),
        ({"day": range(28)}, {}, "no value of 'day' has trials in both 'old' and 'new'"),
        ({"day": [None, *range(27)]}, {}, "row 1 after the header: 'day' is empty"),
        ({"trials": 10**12}, {}, "at most 1,000,000,000,000"),
    ],
)
def test_a_table_that_cannot_be_paired_is_refused(change, options, message):
    with pytest.raises(InputError, match=message):
        fit(table_of(*generated(0.1, 0, [100, 100])).assign(**change), batch="day", **options)


def test_too_many_batches_are_refused():
    with pytest.raises(InputError, match="share 4,097 batches; the paired model takes 4,096"):
        fit(table_of(*generated(0.1, 0, [9, 9], batches=4097)), batch="day")
