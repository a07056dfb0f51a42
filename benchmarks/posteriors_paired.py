"""The paired model beside the z-test on simulated experiments of 14 days, and chances of being better in A/A.

Prints two Markdown tables.
"""

import argparse

import numpy as np
from scipy import special

from ab_assets.bayes import compare, compare_pair, fit_arms, fit_pairs
from ab_assets.stats.batches import BatchCounts, PairedCounts
from ab_assets.stats.frequencies import Frequencies

DAYS = 14
CASES = {  # rate, sd of the days' log odds, units a day in each arm, lift
    "10%, days alike, no effect": (0.1, 0.0, (2000, 2000), 0.0),
    "10%, days differ, +10%": (0.1, 0.3, (2000, 2000), 0.1),
    "1% at 90/10, days alike, no effect": (0.01, 0.0, (9000, 1000), 0.0),
    "0.1%, days alike, no effect": (0.001, 0.0, (2000, 2000), 0.0),
}


def paired_row(random: np.random.Generator, runs: int, rate: float, sd: float, units: tuple, lift: float) -> str:
    rates = special.expit(special.logit(rate) + sd * random.normal(size=(runs, 1, DAYS))) * [[1], [1 + lift]]
    trials = np.broadcast_to(np.reshape(units, (2, 1)), (2, DAYS))
    successes = random.binomial(trials, rates)
    posteriors = [compare_pair(fit) for fit in fit_pairs([PairedCounts.of(each, trials) for each in successes])]
    low, high = np.transpose([(each.lift.low, each.lift.high) for each in posteriors])
    y, n = successes.sum(axis=2), trials.sum(axis=1)
    centre, reach = np.diff(np.log(y / n))[:, 0], 1.96 * np.sqrt((1 / y - 1 / n).sum(axis=1))
    widths = (high - low) / (np.exp(centre + reach) - np.exp(centre - reach))
    covered, unsound = (low < lift) & (lift < high), sum(not each.sound for each in posteriors)
    return (
        f"{covered.mean():.1%} | {np.mean(low > 0):.1%} | {np.mean(centre > reach):.1%} "
        f"| {widths.mean():.2f} ({widths.max():.2f}) | {unsound}"
    )


def units_as_batches(successes: int, units: int) -> BatchCounts:
    values = np.array([0, 1])
    counts = [units - successes, successes], [successes, units - successes], [0, units]
    return BatchCounts(*(Frequencies(values[np.array(c) > 0], np.array(c)[np.array(c) > 0]) for c in counts))


def chance_row(random: np.random.Generator, runs: int, units: tuple) -> str:
    successes = random.binomial(units, 0.001, (runs, 2)).tolist()
    fits = fit_arms([units_as_batches(y, n) for pair in successes for y, n in zip(pair, units, strict=True)])
    chances = [compare(*pair).prob_better for pair in zip(fits[::2], fits[1::2], strict=True)]
    given = np.array([chance for chance in chances if chance is not None])
    return f"{len(given) / runs:.1%} | {(given > 0.975).sum() / runs:.1%} | {(given < 0.025).sum() / runs:.1%}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=400)
    runs, random = parser.parse_args().runs, np.random.default_rng(0)
    print("| Rate | Covers | Above 0 | The test's above 0 | Width over the test's (most) | Not sound |")
    print("|---|--:|--:|--:|--:|--:|")
    for name, case in CASES.items():
        print(f"| {name} | {paired_row(random, runs, *case)} |", flush=True)
    print("\n| A/A at 0.1%, units | A chance is given | Over 97.5% | Under 2.5% |\n|---|--:|--:|--:|")
    for units in [(9900, 100), (99_000, 1000), (594_000, 6000), (10_000, 10_000)]:
        print(f"| {units[0]:,} and {units[1]:,} | {chance_row(random, 5 * runs, units)} |", flush=True)


if __name__ == "__main__":
    main()
