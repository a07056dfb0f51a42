"""What the boundary's default rules cost: percentiles from three regions' parcels beside pooled rows, in A/A tests.

Run it as `python -m benchmarks.boundary`. It prints two Markdown tables.
"""

import argparse
from typing import NamedTuple

import numpy as np

from ab_assets.boundary.encoding import encode
from ab_assets.metrics.experiment import Experiment
from ab_assets.metrics.summary import Summary
from ab_assets.scorecard.pairs import merged
from ab_assets.stats.buckets import to_buckets
from ab_assets.stats.comparison import compare
from ab_assets.stats.ranks import UnitRows
from benchmarks.calibration.simulation import END, REGION_SHARES, experiment_of, parcels_of, tally_of


class Case(NamedTuple):
    units: tuple[int, int] = (1000, 1000)
    rows: float | None = 20  # a unit's, on average; None for a percentile over units
    step: float = 0.1
    at: float = 95


CASES = {
    "p95 over rows": Case(),
    "the same, 9,000 and 1,000 units": Case(units=(9000, 1000), rows=5),
    "the same, in steps of 100": Case(step=100),
    "p95 over units": Case(rows=None),
    "p99 over rows": Case(at=99),
    "p99 over units": Case(rows=None, at=99),
}


def summary_of(experiment: Experiment, case: Case, units: int, random: np.random.Generator) -> Summary:
    """Activity is skewed, and a unit's rows are alike."""
    sizes = np.ones(units, int) if case.rows is None else random.poisson(random.gamma(0.8, case.rows / 0.8, units))
    owners = np.repeat(np.arange(units), sizes)
    values = random.lognormal(6, 0.4, units)[owners] * random.lognormal(0, 0.5, len(owners))
    values = np.round(values / case.step) * case.step
    buckets = np.sort(owners << 32 | to_buckets(values)).astype(np.int32)
    return experiment.metrics["m"].summarise([values if case.rows is None else UnitRows(sizes, buckets)], None)


def experiment_for(case: Case) -> Experiment:
    return experiment_of({"m": {"kind": "percentile", "at": case.at, "sum" if case.rows is None else "each": "x"}})


def row_of(case: Case, runs: int, random: np.random.Generator) -> str:
    experiment, found = experiment_for(case), []
    metric = experiment.metrics["m"]
    for _ in range(runs):
        tallies = [
            tally_of(
                experiment, {"m": {None: [summary_of(experiment, case, round(n * share), random) for n in case.units]}}
            )
            for share in REGION_SHARES.values()
        ]
        for tally in (sum(tallies[1:], tallies[0]), merged(experiment, parcels_of(experiment, END, tallies))):
            arms = tally.metrics[metric.fingerprint].cells[None]
            control, treatment = metric.estimate(arms, arms)
            comparison = compare(control, treatment)
            found.append((control.value, treatment.value, comparison.se, comparison.p))
    pooled, released = np.array(found, float).reshape(runs, 2, 4).transpose(1, 0, 2)
    same, change = (
        (pooled[:, :2] == released[:, :2]).all(axis=1).mean(),
        np.nanmean(abs(released[:, 2] / pooled[:, 2] - 1)),
    )
    return f"{same:.1%} | {change:.1%} | {np.mean(released[:, 3] < 0.05):.1%} | {np.mean(pooled[:, 3] < 0.05):.1%}"


def size_of(units: int, random: np.random.Generator) -> int:
    experiment = experiment_for(Case())
    tally = tally_of(experiment, {"m": {None: [summary_of(experiment, Case(), units, random) for _ in range(2)]}})
    return len(encode(parcels_of(experiment, END, [tally] * 3)[0], experiment).distributions or b"")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=2000)
    runs, random = parser.parse_args().runs, np.random.default_rng(0)
    print(
        "| Percentile | Both arms as pooled | Change in its error | False positives | Pooled |\n|---|--:|--:|--:|--:|"
    )
    for name, case in CASES.items():
        print(f"| {name} | {row_of(case, runs, random)} |", flush=True)
    print("\n| Units in an arm, with 20 rows each | One metric's distributions |\n|--:|--:|")
    for units in (500, 5000, 50_000):
        print(f"| {units:,} | {size_of(units, random) / 1000:.0f} kB |")


if __name__ == "__main__":
    main()
