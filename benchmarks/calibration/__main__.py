"""Prints the calibration tables of docs/methods.md, and exits 1 if a target is missed."""

import argparse
import sys
from collections.abc import Iterator

import numpy as np

from benchmarks.calibration import daily_looks, designs, first_release, fixed_horizon, health, percentile_table, plans

Row = tuple[list[str], bool]  # cells, and whether the target is met
_MOST_FALSE_VERDICTS = 0.032
_OF_A_TEST = ["Metric", "Data", "False positives", "Covers `diff`", "Covers `lift`"]


def _of_a_test(metric: str, data: str, rates: fixed_horizon.Rates, *, fewer: bool = False) -> Row:
    figures = rates.false_positives, rates.covers_diff, rates.covers_lift
    calibrated = (0 if fewer else 0.035) <= rates.false_positives <= 0.065
    met = calibrated and rates.tested >= 0.99 and min(rates.covers_diff, rates.covers_lift or 1) >= 0.935
    return [metric, data, *("no lift" if x is None else f"{x:.1%}" for x in figures)], met


def tests(options: argparse.Namespace) -> Iterator[Row]:
    yield _OF_A_TEST, True
    for place, scenario in enumerate(fixed_horizon.SCENARIOS):
        random = np.random.default_rng([options.seed, place])
        rates = fixed_horizon.measure(scenario, options.experiments, options.units, random)
        yield _of_a_test(scenario.metric, scenario.data, rates, fewer=scenario.tied or scenario.control_size > 1)


def triggers(options: argparse.Namespace) -> Iterator[Row]:
    yield _OF_A_TEST, True
    measured = designs.measure(options.experiments, options.units, np.random.default_rng(options.seed))
    for (metric, rates), data in zip(measured.items(), designs.DATA, strict=True):
        yield _of_a_test(metric, data, rates)


def percentiles(options: argparse.Namespace) -> Iterator[Row]:
    yield ["Effects", "Units", "Replications", "Interval", "Published", "`value` ± 1.96 `se`"], True
    for place, ((model, units), published) in enumerate(percentile_table.PUBLISHED.items()):
        replications = options.experiments * (3 if units > 1000 else 10)
        measured, symmetric = percentile_table.coverage(
            model, units, replications, np.random.default_rng([options.seed, place])
        )
        cells = [model, f"{units:,}", f"{replications:,}", f"{measured:.1%}", f"{published:.1%}", f"{symmetric:.1%}"]
        yield cells, percentile_table.meets(measured, published)


def verdicts(options: argparse.Namespace) -> Iterator[Row]:
    yield ["Data", "Units", "Split", "Looks", "With `end`", "Without", "Ships at the margin", "Release 0.1"], True
    for place, trial in enumerate(daily_looks.TRIALS):
        random = np.random.default_rng([options.seed, place])
        totals = trial.totals(random, options.experiments)
        found = [daily_looks.without_effect(trial, totals, end=end) for end in (True, False)]
        pairs = [(own["ship"], own["stop"]) for own in found]
        at_margin = daily_looks.ships_at_margin(
            trial, daily_looks.margin_for(trial, totals), options.experiments, random
        )
        before = [(first_release.outcomes(trial, totals) == side).any(axis=1).mean() for side in (1, -1)]
        with_end, without, earlier = ("{:.1%}, {:.1%}".format(*pair) for pair in (*pairs, before))
        data = trial.data + ", all enter on day 1" * trial.one_day
        cells = [data, f"{trial.units:,}", trial.split, str(trial.looks), with_end, without, f"{at_margin:.1%}"]
        yield (
            [*cells, "no phases" if trial.shares[1:] else earlier],
            max(at_margin, np.max(pairs)) <= _MOST_FALSE_VERDICTS,
        )


def alarms(options: argparse.Namespace) -> Iterator[Row]:
    yield ["Units", "Split", "Ever `unhealthy`"], True
    for place, trial in enumerate(health.TRIALS):
        rate = health.ever_unhealthy(trial, options.experiments, np.random.default_rng([options.seed, place]))
        yield [f"{trial.units:,}", trial.split, f"{rate:.1%}"], rate <= 0.02


def power(options: argparse.Namespace) -> Iterator[Row]:
    yield ["Plan", "Units", "Planned power", "Shipped", "Most", "Average used"], True

    def cells(name: str, planned: plans.Planned, used: plans.Usage) -> list[str]:
        shares = (f"{units / planned.single_look:.2f}" for units in (used.most, used.average))
        return [name, f"{used.most:,}", f"{planned.power:.0%}", f"{used.power:.1%}", *shares]

    for place, planned in enumerate(plans.PLANS):
        random = np.random.default_rng([options.seed, place])
        used = plans.usage(planned, options.experiments, random)
        frugal = place > 0 or (used.most <= 1.06 * planned.single_look and used.average <= 0.8 * planned.single_look)
        yield cells(planned.name, planned, used), frugal and abs(used.power - planned.power) <= 0.02
        if place == 0:
            before = plans.first_release_usage(planned, 25 * options.experiments, random)
            yield cells("the same, by the rule of release 0.1", planned, before), True


def main() -> None:
    tables = {table.__name__: table for table in (tests, triggers, percentiles, verdicts, alarms, power)}
    parser = argparse.ArgumentParser(prog="python -m benchmarks.calibration", description=__doc__)
    parser.add_argument("--only", choices=tables, nargs="+", default=list(tables))
    parser.add_argument("--experiments", type=int, default=4000)
    parser.add_argument("--units", type=int, default=1000, help="in each arm, for `tests` and `triggers`")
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
