"""False positives and coverage of the 95% test and intervals, for each metric kind and option."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.random import Generator

from ab_assets.boundary.parcel import Cells, Segment
from ab_assets.boundary.policy import Floors
from ab_assets.documents import Document
from ab_assets.metrics.experiment import Experiment
from ab_assets.metrics.summary import Summary
from ab_assets.scorecard.card import Result
from ab_assets.scorecard.history import Past
from ab_assets.scorecard.pairs import merged, pairs_of
from ab_assets.scorecard.results import results_of
from ab_assets.scorecard.schedule import Look
from ab_assets.stats.moments import Floats
from benchmarks.calibration import populations as units
from benchmarks.calibration.simulation import (
    END,
    FLOORS_AT_1,
    REGION_SHARES,
    Population,
    experiment_of,
    parcels_of,
    summarise,
    tally_of,
)

GAIN = 0.1
_Arm = list[dict[Segment | None, Summary]]  # for each region


@dataclass(frozen=True)
class Scenario:
    metric: str
    data: str
    spec: Document
    population: Population
    tied: bool = False  # may have fewer false positives than planned
    segmented: bool = False
    size: int = 1  # times the units in an arm
    control_size: int = 1  # times those of the treatment
    floors: Floors | None = None  # in place of the defaults

    @cached_property
    def experiment(self) -> Experiment:
        metrics = {"metric": self.spec, "visits": {"kind": "mean", "sum": "visits"}}
        weights = {"a": self.control_size, "b": 1}
        return experiment_of(metrics, variants=weights, metrics=["metric"], segments=["platform"] * self.segmented)


@dataclass(frozen=True)
class Rates:
    """Of the experiments that had a test."""

    tested: float
    false_positives: float
    covers_diff: float
    covers_lift: float | None


_MEAN = {"kind": "mean", "sum": "x"}
_PROPORTION = {"kind": "proportion"}
_RATIO = {"kind": "ratio", "sum": "x", "per": {"count": "*"}}
_OF_UNITS, _OF_ROWS = {"kind": "percentile", "sum": "x"}, {"kind": "percentile", "each": "x"}
_CUPED = {"cuped": "14d"}
_COVARIATES = {"covariates": ["visits", "platform"]}
_CAPPED_RATIO = _RATIO | {"cap": 200, "per": {"count": "*", "cap": 4}}
SCENARIOS = [
    Scenario("mean", "skewed", _MEAN, units.skewed),
    Scenario("mean", "90% zeros", _MEAN, units.mostly_zero),
    Scenario("mean", "five levels", _MEAN, units.stars),
    Scenario("mean, `cap: 100`", "90% zeros", _MEAN | {"cap": 100}, units.mostly_zero),
    Scenario("mean, `cap: p99`", "skewed", _MEAN | {"cap": "p99"}, units.skewed),
    Scenario("mean, `cap: p99`", "90% zeros", _MEAN | {"cap": "p99"}, units.mostly_zero),
    Scenario("mean, `cuped`", "skewed", _MEAN | _CUPED, units.spend_and_past),
    Scenario("mean, `cuped`, `cap: 100`", "skewed", _MEAN | _CUPED | {"cap": 100}, units.spend_and_past),
    Scenario("mean, `window: 7d`", "mostly zeros", _MEAN | {"window": "7d"}, units.first_week),
    Scenario("mean, `cap: p99`, a segment", "skewed", _MEAN | {"cap": "p99"}, units.skewed, segmented=True),
    Scenario("proportion", "5% convert", _PROPORTION, units.orders),
    Scenario("proportion, `cuped`", "24% convert", _PROPORTION | _CUPED, units.orders_and_past),
    Scenario("ratio", "clustered", _RATIO, units.clicks),
    Scenario("ratio", "skewed, 81% zeros", _RATIO, units.order_value),
    Scenario("ratio, `cuped`", "clustered", _RATIO | _CUPED, units.clicks_and_past),
    Scenario("ratio, `cuped`, a segment", "clustered", _RATIO | _CUPED, units.clicks_and_past, segmented=True),
    Scenario("p50 over units", "skewed", _OF_UNITS | {"at": 50}, units.skewed),
    Scenario("p95 over units", "skewed", _OF_UNITS | {"at": 95}, units.skewed),
    Scenario("p99 over units", "skewed, floors at 1", _OF_UNITS | {"at": 99}, units.skewed, floors=FLOORS_AT_1),
    Scenario("p99 over units", "even, floors at 1", _OF_UNITS | {"at": 99}, units.even, floors=FLOORS_AT_1),
    Scenario("p99 over units", "skewed, 5 times the units", _OF_UNITS | {"at": 99}, units.skewed, size=5),
    Scenario("p50 over units", "five levels", _OF_UNITS | {"at": 50}, units.stars, tied=True),
    Scenario("p50 over units", "90% zeros", _OF_UNITS | {"at": 50}, units.mostly_zero, tied=True),
    Scenario("p95 over units", "90% zeros", _OF_UNITS | {"at": 95}, units.mostly_zero, tied=True),
    Scenario("p50 over rows", "clustered, skewed", _OF_ROWS | {"at": 50}, units.skewed_rows),
    Scenario("p95 over rows", "clustered, skewed", _OF_ROWS | {"at": 95}, units.skewed_rows),
    Scenario("p50 over rows", "clustered, coarse steps", _OF_ROWS | {"at": 50}, units.stepped_rows, tied=True),
    Scenario("p95 over rows", "clustered, coarse steps", _OF_ROWS | {"at": 95}, units.stepped_rows, tied=True),
    Scenario("ratio, both capped", "skewed, 81% zeros", _CAPPED_RATIO, units.order_value),
    Scenario("mean, `covariates`", "skewed, mostly zeros", _MEAN | _CUPED | _COVARIATES, units.spend_and_traits),
    Scenario(
        "ratio, `covariates`", "clustered", _RATIO | _CUPED | {"covariates": ["platform"]}, units.clicks_and_traits
    ),
    Scenario("mean, 90/10", "90% zeros", _MEAN, units.mostly_zero, control_size=9),
    Scenario("ratio, `cuped`, 90/10", "clustered", _RATIO | _CUPED, units.clicks_and_past, control_size=9),
    Scenario("p95 over units, 90/10", "skewed", _OF_UNITS | {"at": 95}, units.skewed, control_size=9),
]


def measure(scenario: Scenario, experiments: int, arm_units: int, random: Generator) -> Rates:
    """Each experiment is run twice on one control: against an A/A arm, and against one with a planted effect."""
    arm_units *= scenario.size
    base, changed = true_values(scenario, 1000 * arm_units, random)
    same, planted = [], []
    for _ in range(experiments):
        control = arm_of(scenario, arm_units * scenario.control_size, 0, random)
        same.append(result_of(scenario, control, arm_of(scenario, arm_units, 0, random)))
        planted.append(result_of(scenario, control, arm_of(scenario, arm_units, GAIN, random)))
    return rates_of(same, planted, base, changed)


def rates_of(same: Sequence[Result], planted: Sequence[Result], base: float, changed: float) -> Rates:
    """`base` and `changed` are the true values without and with the planted effect."""
    alarms = [result.p < 0.05 for result in same if result.p is not None]
    diffs = [r.low <= changed - base <= r.high for r in planted if r.low is not None]
    lifts = [r.lift_low <= changed / base - 1 <= r.lift_high for r in planted if r.lift_low is not None]
    return Rates(len(alarms) / len(same), np.mean(alarms), np.mean(diffs), np.mean(lifts) if lifts else None)


def arm_of(scenario: Scenario, arm_units: int, gain: float, random: Generator) -> _Arm:
    metric = scenario.experiment.metrics["metric"]
    # A window or a segment keeps half of the units, and the half is to have the stated size.
    drawn = arm_units * (2 if scenario.segmented or metric.closes_after else 1)
    regions: _Arm = []
    for share in REGION_SHARES.values():
        measures = scenario.population(random, round(drawn * share), gain)
        regions.append({None: summarise(metric, measures)})
        if scenario.segmented:
            inside = random.random(len(measures[0])) < 0.5
            regions[-1]["platform", "ios"] = summarise(metric, [values[inside] for values in measures])
    return regions


def result_of(scenario: Scenario, control: _Arm, treatment: _Arm) -> Result:
    experiment = scenario.experiment
    cells: list[Cells] = [{key: [a[key], b[key]] for key in a} for a, b in zip(control, treatment, strict=True)]
    parcels = parcels_of(experiment, END, [tally_of(experiment, {"metric": own}) for own in cells], scenario.floors)
    pairs = pairs_of(experiment, parcels, merged(experiment, parcels))
    return results_of(Look(experiment, END), pairs, Past())[-1].result


def true_values(scenario: Scenario, size: int, random: Generator) -> tuple[float, float]:
    """Without and with the effect, by plain NumPy on a large draw."""
    spec, seed = scenario.spec, random.integers(2**62)
    arms = [scenario.population(np.random.default_rng(seed), size, gain) for gain in (0, GAIN)]
    cap = spec.get("cap", 1 if spec["kind"] == "proportion" else np.inf)
    if isinstance(cap, str):
        pooled = np.concatenate([arm[0] for arm in arms])
        cap = np.percentile(pooled[pooled != 0], float(cap[1:]))

    def value(measures: units.Measures) -> float:
        if spec["kind"] == "percentile":
            return _mid_percentile(measures[0][np.isfinite(measures[0])], spec["at"])
        per = np.minimum(measures[1], spec["per"].get("cap", np.inf)).mean() if "per" in spec else 1
        return float(np.minimum(measures[0], cap).mean() / per)

    return value(arms[0]), value(arms[1])


def _mid_percentile(values: Floats, at: float) -> float:
    levels, counts = np.unique(values, return_counts=True)
    return float(np.interp(at / 100, (np.cumsum(counts) - counts / 2) / len(values), levels))
