"""A treatment against its control: the chance that it is better, the lift and the expected loss."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from ab_assets.bayes.arm import ArmFit, PairedFit
from ab_assets.bayes.description import ArmPosterior, Interval, Record, describe, quantiles
from ab_assets.bayes.evidence import prior_decides
from ab_assets.bayes.terms import Floats, total
from ab_assets.stats.batches import PairedCounts

_SURPRISING_SPREAD = 0.005
_CLEAR_DIRECTION = 0.1  # how far from even the chance must be before it can contradict the totals
_TOO_FEW_EVENTS = "too few events for a chance of being better: the prior, not the data, would decide it"


@dataclass(frozen=True)
class Lift:
    """Treatment / control − 1: its median and central 95%."""

    median: float
    low: float
    high: float


@dataclass(frozen=True)
class Posterior(Record):
    """The chances and the loss are None where the prior would decide them."""

    model: Literal["beta_binomial", "paired"]
    method: str
    control: ArmPosterior
    treatment: ArmPosterior
    prob_greater: float | None
    prob_better: float | None
    lift: Lift
    expected_loss: float | None  # the rate given up, on average, by choosing the treatment
    sound: bool
    note: str | None
    effect: Interval | None = None  # the paired model's, in log odds
    effect_sd: Interval | None = None


def compare(control: ArmFit, treatment: ArmFit, *, higher_is_better: bool = True) -> Posterior:
    """Compare two arms that were fitted apart, by setting every draw of one against every draw of the other."""
    controls, treatments = np.sort(control.draws.rate, axis=None), np.sort(treatment.draws.rate, axis=None)
    below, at_or_below = np.searchsorted(controls, treatments), np.searchsorted(controls, treatments, side="right")
    prob_greater = float((below + at_or_below).mean() / (2 * len(controls)))
    chosen, forgone = (treatments, controls) if higher_is_better else (-treatments[::-1], -controls[::-1])
    # Arms with the same counts have the same draws: pair each with one from another chain.
    partners = np.roll(control.draws.rate, control.draws.rate.size // 2)

    arms = describe(control), describe(treatment)
    totals = PairedCounts.of(
        [[total(fit.counts.successes)] for fit in (control, treatment)],
        [[total(fit.counts.trials)] for fit in (control, treatment)],
    )
    chances = _chances(totals, prob_greater, _mean_excess(forgone, chosen), higher_is_better)
    notes = [*_arm_notes("control", control, arms[0]), *_arm_notes("treatment", treatment, arms[1])]
    notes += [_TOO_FEW_EVENTS] if chances.prob_greater is None else _direction_notes(control, treatment, prob_greater)
    return Posterior(
        model="beta_binomial",
        method=treatment.method,
        control=arms[0],
        treatment=arms[1],
        **chances._asdict(),
        lift=_lift(partners, treatment.draws.rate),
        sound=control.sound and treatment.sound,
        note="; ".join(notes) or None,
    )


def compare_pair(fit: PairedFit, *, higher_is_better: bool = True, left_out: int = 0) -> Posterior:
    """Compare the arms' overall rates, draw by draw. `left_out` batches had trials in only one of them."""
    gain = fit.treatment.draws.rate - fit.control.draws.rate
    loss = float(np.maximum(-gain if higher_is_better else gain, 0).mean())
    chances = _chances(fit.counts, float((gain > 0).mean()), loss, higher_is_better)
    notes = [
        f"the fit is not sound: {fit.control.fault}" if fit.control.fault else None,
        _TOO_FEW_EVENTS if chances.prob_greater is None else None,
        f"batches left out, with trials in only one arm: {left_out:,}" if left_out else None,
    ]
    return Posterior(
        model="paired",
        method=fit.control.method,
        control=describe(fit.control),
        treatment=describe(fit.treatment),
        **chances._asdict(),
        lift=_lift(fit.control.draws.rate, fit.treatment.draws.rate),
        sound=fit.control.sound,
        note="; ".join(filter(None, notes)) or None,
        effect=Interval.of(fit.effect),
        effect_sd=Interval.of(fit.effect_sd),
    )


class _Chances(NamedTuple):
    prob_greater: float | None = None
    prob_better: float | None = None
    expected_loss: float | None = None


def _chances(counts: PairedCounts, prob_greater: float, loss: float, higher_is_better: bool) -> _Chances:
    if prior_decides(counts):
        return _Chances()
    return _Chances(prob_greater, prob_greater if higher_is_better else 1 - prob_greater, loss)


def _lift(control: Floats, treatment: Floats) -> Lift:
    return Lift(*quantiles(treatment / control - 1, 0.5, 0.025, 0.975))


def _mean_excess(these: Floats, those: Floats) -> float:
    """The mean of max(this − that, 0) over all pairs. Both ascend."""
    exceeded = np.searchsorted(those, these)
    sums = np.concatenate([[0], np.cumsum(those - those[0])])
    return max(float((exceeded * (these - those[0]) - sums[exceeded]).mean() / len(those)), 0.0)


def _arm_notes(role: str, fit: ArmFit, arm: ArmPosterior) -> Iterator[str]:
    if fit.fault:
        yield f"the {role}'s fit is not sound: {fit.fault}"
    if arm.spread and min(arm.spread.p, 1 - arm.spread.p) < _SURPRISING_SPREAD:
        yield f"the {role}'s batches differ {'more' if arm.spread.p < 0.5 else 'less'} than the model expects"


def _direction_notes(control: ArmFit, treatment: ArmFit, prob_greater: float) -> Iterator[str]:
    if control.pooled_rate is None or treatment.pooled_rate is None:
        return
    sizes_differ = any(len(fit.counts.trials.values) > 1 for fit in (control, treatment))
    pooled_direction = np.sign(treatment.pooled_rate - control.pooled_rate)
    if sizes_differ and (prob_greater - 0.5) * pooled_direction < -_CLEAR_DIRECTION:
        average, pooled = ("rose", "fell") if prob_greater > 0.5 else ("fell", "rose")
        yield f"the average batch's rate {average}, while total successes over total trials {pooled}"
