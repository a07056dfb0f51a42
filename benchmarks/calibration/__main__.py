"""Prints the calibration tables of docs/methods.md, and exits 1 if a target is missed."""

import argparse
import statistics
import sys
from collections.abc import Iterator

import numpy as np

from ab_assets.scorecard.verdict import DAILY_LOOKS_SHARE, LEVEL
from benchmarks.calibration import daily_looks, fixed_horizon, percentile_table

Row = tuple[list[str], bool]  # cells, and whether the target is met
_SHARES = sorted({0.0, 0.1, 0.2, 0.3, 0.5, 1.0, DAILY_LOOKS_SHARE})


def tests(options: argparse.Namespace) -> Iterator[Row]:
    yield ["Metric", "Data", "False positives", "Covers `diff`", "Covers `lift`"], True
    for place, scenario in enumerate(fixed_horizon.SCENARIOS):
        random = np.random.default_rng([options.seed, place])
        rates = fixed_horizon.measure(scenario, options.experiments, options.units, random)
        figures = rates.false_positives, rates.covers_diff, rates.covers_lift
        calibrated = (0 if scenario.tied else 0.035) <= rates.false_positives <= 0.065
        met = calibrated and rates.tested >= 0.99 and min(rates.covers_diff, rates.covers_lift or 1) >= 0.935
        yield [scenario.metric, scenario.data, *("no lift" if x is None else f"{x:.1%}" for x in figures)], met


def percentiles(options: argparse.Namespace) -> Iterator[Row]:
    yield ["Effects", "Units", "Replications", "Interval", "Published", "`value` ± 1.96 `se`"], True
    for place, ((model, units), published) in enumerate(percentile_table.PUBLISHED.items()):
        replications = options.experiments * (3 if units > 1000 else 10)
        measured, symmetric = percentile_table.coverage(
            model, units, replications, np.random.default_rng([options.seed, place])
        )
        cells = [model, f"{units:,}", f"{replications:,}", f"{measured:.1%}", f"{published:.1%}", f"{symmetric:.1%}"]
        yield cells, percentile_table.meets(measured, published)


def looks(options: argparse.Namespace) -> Iterator[Row]:
    yield ["A/A design", "Ever `ship` or `stop`"], True
    for place, design in enumerate(daily_looks.NO_EFFECT):
        random = np.random.default_rng([options.seed, place])
        (decided,) = daily_looks.first_decisions(design, [DAILY_LOOKS_SHARE], options.experiments, random).values()
        yield [design.name, f"{len(decided) / options.experiments:.1%}"], len(decided) <= LEVEL * options.experiments


def shares(options: argparse.Namespace) -> Iterator[Row]:
    yield ["Share for daily looks", "A/A decided", "Gain shipped", "Harm stopped early", "Its median day"], True
    count, random = options.experiments // 2, np.random.default_rng([options.seed, len(daily_looks.NO_EFFECT)])
    designs = daily_looks.NO_EFFECT[0], daily_looks.PLANNED_GAIN, daily_looks.HARM
    same, gain, harm = (daily_looks.first_decisions(design, _SHARES, count, random) for design in designs)
    for share in _SHARES:
        shipped = sum(verdict == "ship" for verdict, _ in gain[share])
        stops = [day for verdict, day in harm[share] if verdict == "stop"]
        early = sum(day < len(daily_looks.DAYS) for day in stops)
        rates = (f"{found / count:.1%}" for found in (len(same[share]), shipped, early))
        yield [f"{share:g}", *rates, f"{statistics.median(stops):g}"], True


def main() -> None:
    tables = {table.__name__: table for table in (tests, percentiles, looks, shares)}
    parser = argparse.ArgumentParser(prog="python -m benchmarks.calibration", description=__doc__)
    parser.add_argument("--only", choices=tables, nargs="+", default=list(tables))
    parser.add_argument("--experiments", type=int, default=4000)
    parser.add_argument("--units", type=int, default=1000, help="in each arm, for `tests`")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    missed = False
    for name in options.only:
        for place, (cells, met) in enumerate(tables[name](options)):
            print(f"| {' | '.join(cells)} |{'' if met else ' MISSED'}", flush=True)
            if place == 0:
                print("|---" * len(cells) + "|")
            missed |= not met
        print()
    sys.exit(missed)


if __name__ == "__main__":
    main()
