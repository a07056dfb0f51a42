"""A scorecard's results: each pair of estimates compared, and held against the day's thresholds."""

import math
from dataclasses import replace
from typing import NamedTuple

from ab_assets.scorecard.card import ArmFigures, Outcome, Result
from ab_assets.scorecard.history import Past, Track
from ab_assets.scorecard.pairs import Pair
from ab_assets.scorecard.schedule import Directions, Look
from ab_assets.stats.comparison import Contrast, compare
from ab_assets.stats.estimates import Estimate
from ab_assets.stats.sequential import sequential_bound, sequential_p

_EQUAL_PERCENTILES = "The two percentiles are equal, so neither is better. The difference is of interpolated values."


class Tested(NamedTuple):
    """A result, with what lies behind it."""

    result: Result
    contrast: Contrast | None
    track: Track  # up to and including this look


def results_of(look: Look, pairs: list[Pair], past: Past) -> list[Tested]:
    """`pairs` has those of all units before those of segments."""
    tracks: dict[tuple[str, str], Track] = {}
    tested = []
    for pair in pairs:
        key = pair.metric.name, pair.variant
        result, contrast = _compared(look, pair)
        if pair.segment is None:
            earlier = past.tracks.get(key, Track())
            tracks[key] = earlier.after(look, result.metric, result.control, result.treatment, result.se)
            result = _judged(look, result, contrast, tracks[key].bounds(look, result.metric))
        result = _with_always_valid_test(result, look.tuned_units(tracks[key].first_units))
        tested.append(Tested(result, contrast, tracks[key]))
    return tested


def _compared(look: Look, pair: Pair) -> tuple[Result, Contrast | None]:
    metric, found = pair.metric, compare(pair.control, pair.treatment)
    control, treatment, removed = _arms(pair.control, pair.treatment)
    result = Result(
        metric=metric.name,
        variant=pair.variant,
        segment=dict([pair.segment]) if pair.segment else None,
        kind=metric.spec.kind,
        is_share=metric.is_share,
        role=look.experiment.role(metric.name),
        better=metric.spec.better,
        control=control,
        treatment=treatment,
        diff=found.diff,
        se=found.se,
        z=found.z,
        p=found.p,
        low=found.low,
        high=found.high,
        lift=found.lift,
        lift_low=found.lift_low,
        lift_high=found.lift_high,
        detectable=found.detectable,
        detectable_lift=found.detectable_lift,
        p_sequential=None,
        low_sequential=None,
        high_sequential=None,
        variance_removed=removed,
        outcome=None,
        note=" ".join(filter(None, [found.note, *pair.notes])) or None,
    )
    return result, found.contrast


def _arms(control: Estimate, treatment: Estimate) -> tuple[ArmFigures, ArmFigures, float | None]:
    """Both arms' figures, and the share of variance that an adjustment removed."""
    a, b = control.sampling, treatment.sampling
    if a and b and a.variance is not None and b.variance is not None:
        adjusted, plain = a.variance + b.variance, a.base_variance + b.base_variance
        if plain and adjusted != plain:
            # The adjustment moves the arms apart or together, and leaves their common mean where it was.
            share = treatment.units / (control.units + treatment.units)
            common, diff = a.base + share * (b.base - a.base), b.centre - a.centre
            figures = _arm(control, common - share * diff), _arm(treatment, common + (1 - share) * diff)
            return *figures, 1 - adjusted / plain
    return _arm(control), _arm(treatment), None


def _arm(estimate: Estimate, adjusted: float | None = None) -> ArmFigures:
    low, high = estimate.interval or (None, None)
    steps = None if estimate.steps is None else list(estimate.steps)
    return ArmFigures(estimate.units, estimate.value, estimate.sd, estimate.se, low, high, adjusted, steps)


def _with_always_valid_test(result: Result, tuned_units: int) -> Result:
    if result.diff is None or result.se is None:
        return result
    units = result.control.units + result.treatment.units
    half_width = sequential_bound(units, tuned_units) * result.se
    return replace(
        result,
        p_sequential=sequential_p(result.diff / result.se, units, tuned_units),
        low_sequential=result.diff - half_width,
        high_sequential=result.diff + half_width,
    )


def _judged(look: Look, result: Result, contrast: Contrast | None, bounds: Directions[float]) -> Result:
    """With its thresholds and outcome and, for a guardrail, whether it is clear."""
    if contrast:
        gain = result.direction * contrast.z_against(0)
        side: Outcome = "better" if gain >= 0 else "worse"
        bound = bounds.better if side == "better" else bounds.worse
        result = replace(
            result, threshold=math.erfc(bound / math.sqrt(2)), z_better=bounds.better, z_worse=bounds.worse
        )
        if abs(gain) > bound and _equal_percentiles(result):
            result = replace(result, note=" ".join(filter(None, [_EQUAL_PERCENTILES, result.note])))
        elif abs(gain) > bound:
            result = replace(result, outcome=side)
    spec = look.experiment.spec
    if result.metric not in spec.guardrails:
        return result
    worst = result.lift_low if result.direction > 0 else result.lift_high
    result = replace(result, margin=spec.margins.get(result.metric), worst_lift=worst)
    return replace(result, clear=_is_clear(look, result, contrast, bounds.margin))


def _is_clear(look: Look, guardrail: Result, contrast: Contrast | None, bound: float) -> bool:
    if is_constant(guardrail):
        return look.number >= look.clearing
    if contrast is None:
        return False
    if guardrail.margin is None:
        return look.number >= look.clearing and not looks_worse(guardrail)
    return guardrail.direction * contrast.z_against(-guardrail.direction * guardrail.margin) > bound


def _equal_percentiles(result: Result) -> bool:
    """Only a percentile has an interval of its own."""
    return result.control.low is not None and result.control.value == result.treatment.value


def is_constant(result: Result) -> bool:
    """Whether both arms have one and the same value beyond doubt, as where nothing crashed at all."""
    arms = result.control, result.treatment
    if _equal_percentiles(result) and all(arm.low is not None and arm.low == arm.high for arm in arms):
        return True
    return result.diff == 0 and all(arm.se == 0 for arm in arms)


def looks_worse(result: Result) -> bool:
    """Whether its 95% interval lies wholly on the worse side."""
    if result.low is None or result.high is None or _equal_percentiles(result):
        return False
    return max(result.direction * result.low, result.direction * result.high) < 0
