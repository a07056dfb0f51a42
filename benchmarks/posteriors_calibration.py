"""Simulation-based calibration (Talts et al., 2018): true values drawn from the prior must have uniform ranks.

Prints a Markdown table, and exits 1 if a chi-square test rejects uniformity.
"""

import argparse
import sys

import numpy as np
from scipy import stats

from ab_assets.bayes import fit_arms, generate_batches
from ab_assets.stats.batches import BatchCounts

KEPT_DRAWS = 99  # spaced widely enough to be independent
BINS = 20
LEVEL = 0.001


def simulate(random: np.random.Generator) -> tuple[dict[str, float], BatchCounts]:
    """1-30 batches of 1 to a million trials; or, one time in five, up to 10,000 units as batches."""
    conc1, conc0 = stats.halfcauchy.rvs(scale=2, size=2, random_state=random)
    if random.random() < 0.2:
        trials = np.ones(int(10 ** random.uniform(0, 4)), dtype=int)
    else:
        trials = np.ceil(10 ** random.uniform(0, 6) * random.random(random.integers(1, 31))).astype(int)
    batches = generate_batches([conc1], [conc0], batches=len(trials), trials=trials, seed=random.integers(2**62))
    truth = {"rate": conc1 / (conc1 + conc0), "conc1": conc1, "conc0": conc0}
    return truth, BatchCounts.of(batches["successes"], trials)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data-sets", type=int, default=5000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()

    random = np.random.default_rng(options.seed)
    truths, counts = zip(*(simulate(random) for _ in range(options.data_sets)), strict=True)
    fits = fit_arms(counts, seed=options.seed)

    print("| parameter | data sets | p of uniform ranks | 95% interval covers |\n|---|--:|--:|--:|")
    p_values = []
    for name in ("rate", "conc1", "conc0"):
        pairs = [(truth[name], getattr(fit.draws, name)) for truth, fit in zip(truths, fits, strict=True)]
        shares, ranks = [], []
        for truth, draws in pairs:
            if draws is not None:
                shares.append(np.mean(draws < truth))
                ranks.append(np.sum(draws.ravel()[:: draws.size // KEPT_DRAWS][:KEPT_DRAWS] < truth))
        p_values.append(stats.chisquare(np.bincount(np.array(ranks) * BINS // (KEPT_DRAWS + 1), minlength=BINS)).pvalue)
        covered = np.mean(np.abs(np.array(shares) - 0.5) < 0.475)
        print(f"| `{name}` | {len(ranks):,} | {p_values[-1]:.3f} | {covered:.1%} |")
    again = sum(fit.run.transitions > fit.draws.rate.size for fit in fits)
    print(f"\nRun again: {again}. Not sound: {sum(not fit.sound for fit in fits)}.")
    if min(p_values) < LEVEL:
        sys.exit("the ranks are not uniform")


if __name__ == "__main__":
    main()
