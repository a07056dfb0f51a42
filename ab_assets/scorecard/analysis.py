"""The one analysis: of all regions' parcels for the global scorecard, of one for a regional one."""

from collections.abc import Sequence

from ab_assets.boundary.parcel import Parcel, Tally
from ab_assets.config.models import GLOBAL
from ab_assets.documents import Document
from ab_assets.metrics.experiment import Experiment
from ab_assets.scorecard.health import health_of
from ab_assets.scorecard.pairs import merged
from ab_assets.scorecard.results import results_of
from ab_assets.scorecard.verdict import levels, outcome, verdict_of
from ab_assets.stats.chi_square import heterogeneity_p

_OF_A_REGION = ("control", "treatment", "diff", "se", "p", "low", "high", "lift", "lift_low", "lift_high", "outcome")


def regional_scorecard(experiment: Experiment, parcel: Parcel, *, segments: bool = True) -> Document:
    return _scorecard(experiment, [parcel], merged(experiment, [parcel]), parcel.region, segments)


def global_scorecard(experiment: Experiment, parcels: Sequence[Parcel], tally: Tally) -> Document:
    """`tally` is the parcels, merged."""
    card = _scorecard(experiment, parcels, tally, GLOBAL, segments=True)
    included = [parcel for parcel in parcels if parcel.tally]
    alone = {
        parcel.region: regional_scorecard(experiment, parcel, segments=False) for parcel in included if parcels[1:]
    }
    card["by_region"] = [
        {
            "region": region,
            "units": own["units"],
            "verdict": own["verdict"],
            "differs": own["verdict"] != card["verdict"],
        }
        for region, own in alone.items()
    ]
    for place, result in enumerate(card["results"]):
        if result["segment"] is None:  # these come first, in the same order in every scorecard
            effects = {region: own["results"][place] for region, own in alone.items()}
            result["by_region"] = [
                {"region": region, **{key: effect[key] for key in _OF_A_REGION}} for region, effect in effects.items()
            ]
            result["p_regions_differ"] = heterogeneity_p([(e["diff"], e["se"]) for e in effects.values() if e["se"]])
    return card


def _scorecard(experiment: Experiment, parcels: Sequence[Parcel], tally: Tally, scope: str, segments: bool) -> Document:
    day = parcels[0].day
    health, results = health_of(experiment, parcels, tally), results_of(experiment, parcels, tally, segments=segments)
    passing, of_others = levels(experiment, day), levels(experiment, day, deciding=False)
    for result in results:
        result["outcome"] = outcome(result, passing if result["role"] else of_others)
    verdict, reason = verdict_of(experiment, day, health, results)
    return {
        "experiment": experiment.name,
        "day": str(day),
        "scope": scope,
        "regions": [parcel.region for parcel in parcels if parcel.tally],
        "start": str(experiment.spec.start),
        "end": experiment.last_day and str(experiment.last_day),
        "units": dict(zip(experiment.variants, tally.units, strict=True)),
        "weights": experiment.spec.variants,
        "verdict": verdict,
        "reason": reason,
        "levels": vars(passing),
        "health": health,
        "results": results,
    }
