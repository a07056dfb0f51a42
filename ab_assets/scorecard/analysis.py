"""The one analysis: of all regions' parcels for the global scorecard, of one for a regional one."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from ab_assets.boundary.parcel import Parcel, Tally
from ab_assets.config.models import GLOBAL
from ab_assets.metrics.experiment import Experiment
from ab_assets.scorecard.card import Card, Levels, Phase, RegionEffect, RegionVerdict, Result
from ab_assets.scorecard.cautions import verdict_cautions
from ab_assets.scorecard.design_cautions import design_cautions
from ab_assets.scorecard.forecast import with_forecast
from ab_assets.scorecard.health import health_of
from ab_assets.scorecard.history import Past
from ab_assets.scorecard.pairs import merged, pairs_of
from ab_assets.scorecard.results import Tested, results_of
from ab_assets.scorecard.schedule import Look
from ab_assets.scorecard.verdict import decide
from ab_assets.stats.comparison import heterogeneity_p


class _Analysis(NamedTuple):
    card: Card
    tested: list[Tested]  # one for each of its results


def regional_scorecard(experiment: Experiment, parcel: Parcel, past: Past | None = None) -> Card:
    """Without `past`, the day is taken as the first look."""
    past = past or Past()
    card, tested = _analyse(experiment, [parcel], merged(experiment, [parcel]), parcel.region, past)
    return with_forecast(_with_cautions(card, past), Look(experiment, parcel.day), tested)


def global_scorecard(experiment: Experiment, parcels: Sequence[Parcel], tally: Tally, past: Past) -> Card:
    """`tally` is the parcels, merged."""
    card, tested = _analyse(experiment, parcels, tally, GLOBAL, past)
    alone = {
        parcel.region: _analyse(
            experiment, [parcel], parcel.tally, parcel.region, past.regions.get(parcel.region, Past()), segments=False
        )
        for parcel in parcels
        if parcel.tally and len(parcels) > 1
    }
    verdicts = [
        RegionVerdict(region, own.units, own.verdict, own.verdict != card.verdict, own.reason, own.winner)
        for region, (own, _) in alone.items()
    ]
    whole = [
        _with_regions(result, {region: own.tested[place] for region, own in alone.items()})
        for place, result in enumerate(card.whole)
    ]
    card = replace(card, by_region=verdicts, results=whole + card.results[len(whole) :])
    return with_forecast(_with_cautions(card, past), Look(experiment, parcels[0].day), tested)


def _with_regions(result: Result, regions: dict[str, Tested]) -> Result:
    effects = [RegionEffect(region=region, **own.result.figures()) for region, own in regions.items()]
    ratios = [ratio for own in regions.values() if own.contrast and (ratio := own.contrast.log_ratio)]
    return replace(result, by_region=effects, p_regions_differ=heterogeneity_p(ratios))


def _with_cautions(card: Card, past: Past) -> Card:
    return replace(card, cautions=[*verdict_cautions(card, past), *card.cautions])


def _analyse(
    experiment: Experiment, parcels: Sequence[Parcel], tally: Tally, scope: str, past: Past, *, segments: bool = True
) -> _Analysis:
    look, spec = Look(experiment, parcels[0].day), experiment.spec
    health = health_of(experiment, parcels, tally)
    tested = results_of(look, pairs_of(experiment, parcels, tally, segments=segments), past)
    deciding = [own.result for own in tested if own.result.role and not own.result.segment]
    decision = decide(look, health, deciding)
    card = Card(
        experiment=experiment.name,
        day=str(look.day),
        scope=scope,
        regions=[parcel.region for parcel in parcels if parcel.tally],
        start=str(spec.start),
        end=str(experiment.last_day) if experiment.last_day else None,
        units=dict(zip(experiment.variants, tally.units, strict=True)),
        assigned=dict(zip(experiment.variants, tally.assigned, strict=True)) if experiment.trigger else None,
        weights=spec.variants,
        phases=_phases(experiment, tally) if spec.phases else [],
        verdict=decision.verdict,
        reason=decision.reason,
        winner=decision.winner,
        arms=decision.arms,
        cautions=design_cautions(experiment, parcels, tally),
        alpha=spec.alpha,
        rule=look.rule,
        look=look.number,
        looks=look.planned,
        levels=_levels(look, deciding),
        health=health,
        results=[own.result for own in tested],
    )
    return _Analysis(card, tested)


def _phases(experiment: Experiment, tally: Tally) -> list[Phase]:
    return [
        Phase(
            shares=dict(zip(experiment.variants, map(float, experiment.splits[number]), strict=True)),
            units=dict(zip(experiment.variants, stratum.entered, strict=True)),
        )
        for number, stratum in sorted(tally.strata.items())
        if any(stratum.entered)
    ]


def _levels(look: Look, deciding: Sequence[Result]) -> Levels:
    if look.rule == "always_valid":
        return Levels(min((2 * look.budgets(result.metric).worse for result in deciding), default=0.0), 0.0)
    return Levels(0.0, min((result.threshold for result in deciding if result.threshold is not None), default=0.0))
