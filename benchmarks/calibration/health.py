"""How often clean data is ever unhealthy, with three regions and a look on each day."""

from dataclasses import replace

from numpy.random import Generator

from ab_assets.boundary.parcel import Tally
from ab_assets.scorecard.health import health_of
from ab_assets.scorecard.pairs import merged
from benchmarks.calibration.daily_looks import day_of, enrolments, experiment_for
from benchmarks.calibration.simulation import REGION_SHARES, parcels_of
from benchmarks.calibration.trials import Trial, conversion

TRIALS = [
    Trial("", conversion(0), units, shares)
    for units, shares in [
        (300, (0.5,)),
        (5_000_000, (0.5,)),
        (2_000, (0.1,)),
        (20_000, (0.01,)),
        (5_000_000, (0.01,)),
        (100_000, (0.01, 0.1, 0.5)),
    ]
]


def ever_unhealthy(trial: Trial, runs: int, random: Generator) -> float:
    experiment = experiment_for(trial, {"goal": "higher"})
    regions = [replace(trial, units=round(trial.units * share)) for share in REGION_SHARES.values()]
    units = [region.since_start(region.entering(random, runs)) for region in regions]

    def fails(run: int) -> bool:
        for look, by_region in enumerate(zip(*(enrolments(trial, own[run]) for own in units), strict=True)):
            sizes = (tuple(own[run, look].sum(axis=0).tolist()) for own in units)
            tallies = [Tally(size, strata=strata) for size, strata in zip(sizes, by_region, strict=True)]
            parcels = parcels_of(experiment, day_of(look), tallies)
            health = health_of(experiment, parcels, merged(experiment, parcels))
            if not all(check["ok"] for name, check in health.items() if name != "withheld"):
                return True
        return False

    return sum(map(fails, range(runs))) / runs
