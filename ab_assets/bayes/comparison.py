"""A treatment against its control: the posterior JSON."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ab_assets.bayes.arm import ArmFit
from ab_assets.bayes.description import describe, quantiles
from ab_assets.bayes.terms import Floats

_SURPRISING_SPREAD = 0.005
_CLEAR_DIRECTION = 0.1  # how far from even the chance must be before it can contradict the totals


def compare(control: ArmFit, treatment: ArmFit, *, higher_is_better: bool = True) -> dict[str, Any]:
    """`expected_loss` is the rate given up, on average, by choosing the treatment."""
    # The arms are independent, so every draw of one is set against every draw of the other.
    controls, treatments = np.sort(control.draws.rate, axis=None), np.sort(treatment.draws.rate, axis=None)
    below, at_or_below = np.searchsorted(controls, treatments), np.searchsorted(controls, treatments, side="right")
    prob_greater = float((below + at_or_below).mean() / (2 * len(controls)))
    chosen, forgone = (treatments, controls) if higher_is_better else (-treatments[::-1], -controls[::-1])

    # Arms with the same counts have the same draws: pair each with one from another chain.
    partners = np.roll(control.draws.rate, control.draws.rate.size // 2)
    low, median, high = quantiles(treatment.draws.rate / partners - 1, 0.025, 0.5, 0.975)

    arms = {"control": describe(control), "treatment": describe(treatment)}
    notes = [
        *_arm_notes("control", control, arms["control"]["spread"]),
        *_arm_notes("treatment", treatment, arms["treatment"]["spread"]),
        *_direction_notes(control, treatment, prob_greater),
    ]
    return {
        "method": treatment.method,
        **arms,
        "prob_greater": prob_greater,
        "prob_better": prob_greater if higher_is_better else 1 - prob_greater,
        "lift": {"median": median, "low": low, "high": high},
        "expected_loss": _mean_excess(forgone, chosen),
        "sound": control.sound and treatment.sound,
        "note": "; ".join(notes) or None,
    }


def _mean_excess(these: Floats, those: Floats) -> float:
    """The mean of max(this − that, 0) over all pairs. Both ascend."""
    exceeded = np.searchsorted(those, these)
    sums = np.concatenate([[0], np.cumsum(those - those[0])])
    return max(float((exceeded * (these - those[0]) - sums[exceeded]).mean() / len(those)), 0.0)


def _arm_notes(role: str, fit: ArmFit, spread: dict[str, float] | None) -> Iterator[str]:
    if fit.fault:
        yield f"the {role}'s fit is not sound: {fit.fault}"
    if spread and min(spread["p"], 1 - spread["p"]) < _SURPRISING_SPREAD:
        yield f"the {role}'s batches differ {'more' if spread['p'] < 0.5 else 'less'} than the model expects"


def _direction_notes(control: ArmFit, treatment: ArmFit, prob_greater: float) -> Iterator[str]:
    if control.pooled_rate is None or treatment.pooled_rate is None:
        return
    sizes_differ = any(len(fit.counts.trials.values) > 1 for fit in (control, treatment))
    pooled_direction = np.sign(treatment.pooled_rate - control.pooled_rate)
    if sizes_differ and (prob_greater - 0.5) * pooled_direction < -_CLEAR_DIRECTION:
        average, pooled = ("rose", "fell") if prob_greater > 0.5 else ("fell", "rose")
        yield f"the average batch's rate {average}, while total successes over total trials {pooled}"
