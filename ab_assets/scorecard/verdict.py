"""The verdict of each treatment and of the experiment, with their reasons."""

from collections.abc import Iterable, Sequence
from datetime import timedelta
from typing import NamedTuple

from ab_assets import figures
from ab_assets.documents import Document
from ab_assets.scorecard.card import ArmVerdict, Result, Verdict
from ab_assets.scorecard.results import is_constant, looks_worse
from ab_assets.scorecard.schedule import Look


class Decision(NamedTuple):
    verdict: Verdict
    reason: str
    winner: str | None
    arms: dict[str, ArmVerdict]


def decide(look: Look, health: dict[str, Document], results: Sequence[Result]) -> Decision:
    """`results` are the goals and guardrails, for all units."""
    variants = look.experiment.variants[1:]
    if faults := [check["message"] for name, check in health.items() if not check["ok"] and name != "withheld"]:
        unhealthy = ArmVerdict("unhealthy", f"The numbers cannot be trusted: {'; '.join(faults)}.")
        return Decision(unhealthy.verdict, unhealthy.reason, None, dict.fromkeys(variants, unhealthy))
    own = {variant: [result for result in results if result.variant == variant] for variant in variants}
    arms = {variant: _of_arm(look, variant, own[variant]) for variant in variants}
    if shipping := [variant for variant in variants if arms[variant].verdict == "ship"]:
        winner = max(shipping, key=lambda variant: own[variant][0].direction * (own[variant][0].diff or 0))
        return Decision("ship", arms[winner].reason, winner, arms)
    stopped = [variant for variant in look.treatments if arms[variant].verdict == "stop"]
    harm = "; in ".join(f"{variant}, {changes(_worse(own[variant]))}" for variant in stopped)
    if stopped and stopped == look.treatments:
        return Decision("stop", f"In {harm}.", None, arms)
    held = [variant for variant in look.treatments if variant not in stopped and _gains(own[variant])]
    if held:
        return Decision(arms[held[0]].verdict, " ".join(arms[variant].reason for variant in held), None, arms)
    found = f"In {harm}, and no goal is significantly better elsewhere" if stopped else _no_gain(look, results)
    undecided = _undecided(look, found)
    return Decision(undecided.verdict, undecided.reason, None, arms)


def _of_arm(look: Look, variant: str, results: Sequence[Result]) -> ArmVerdict:
    if variant not in look.treatments:
        return ArmVerdict("inconclusive", f"{variant} has a weight of 0, so it is not tested.")
    if worse := _worse(results):
        return ArmVerdict("stop", f"In {variant}, {changes(worse)}.")
    gains = _gains(results)
    if not gains:
        return _undecided(look, _no_gain(look, results))
    found = f"In {variant}, {changes(gains)}"
    guardrails = [result for result in results if result.clear is not None]
    if unclear := [_why_unclear(look, result) for result in guardrails if not result.clear]:
        return ArmVerdict("inconclusive" if look.is_last else "wait", f"{found}, but {'; '.join(unclear)}.")
    if not guardrails:
        return ArmVerdict("ship", f"{found}, and no goal is worse.")
    return ArmVerdict("ship", f"{found}, and every guardrail is clear: {'; '.join(map(_why_clear, guardrails))}.")


def _gains(results: Iterable[Result]) -> list[Result]:
    return [result for result in results if result.role == "goal" and result.outcome == "better"]


def _worse(results: Iterable[Result]) -> list[Result]:
    return [result for result in results if result.outcome == "worse"]


def _no_gain(look: Look, results: Sequence[Result]) -> str:
    """Never calls a metric "not worse" that could not be tested."""
    found = "No goal is significantly better" if look.experiment.spec.goals else "The experiment names no goals"
    tested = [result for result in results if result.variant in look.treatments]
    if untested := dict.fromkeys(result.metric for result in tested if result.p is None and not is_constant(result)):
        return f"{found}, and there is no test of {' or '.join(untested)}"
    return f"{found}, and no goal or guardrail is significantly worse" if tested else found


def _undecided(look: Look, found: str) -> ArmVerdict:
    if look.is_last:
        return ArmVerdict("inconclusive", f"{found}.")
    last = look.experiment.last_day
    return ArmVerdict("wait", f"{found}, so far" + (f"; it runs until {last}." if last else "."))


def _why_unclear(look: Look, guardrail: Result) -> str:
    name = f"the guardrail {guardrail.metric}"
    constant = is_constant(guardrail)
    if guardrail.p is None and not constant:
        why = (guardrail.note or "It has no test.").partition(". ")[0].rstrip(".")
        return f"{name} cannot be judged ({why[0].lower()}{why[1:]})"
    if guardrail.margin is not None and not constant:
        return f"harm to {name} beyond its margin of {_margin(guardrail)} is not ruled out ({_range(guardrail)})"
    if looks_worse(guardrail):
        return f"{name} looks worse ({_range(guardrail)})"
    day = look.experiment.spec.start + timedelta(days=look.clearing - 1)
    return f"{name} {'has not varied' if constant else 'has no margin'}, so it cannot be clear before {day}"


def _why_clear(guardrail: Result) -> str:
    name = guardrail.metric
    if is_constant(guardrail):
        return f"{name} is the same in both arms"
    if guardrail.margin is not None:
        return f"{name} is within its margin of {_margin(guardrail)}"
    worst = guardrail.low if guardrail.direction > 0 else guardrail.high
    if worst is not None and guardrail.direction * worst >= 0:
        return f"harm to {name} is ruled out"
    return f"for {name}, harm up to {size(guardrail, guardrail.worst_lift, worst)} is not ruled out"


def _margin(guardrail: Result) -> str:
    return f"{100 * (guardrail.margin or 0):g}%"


def size(result: Result, lift: float | None, diff: float | None) -> str:
    """The lift, or where there is none the difference."""
    return figures.difference(diff, share=result.is_share) if lift is None else figures.lift(lift)


def _range(result: Result) -> str:
    lift = None if result.lift_low is None else result.lift
    low, high = size(result, result.lift_low, result.low), size(result, result.lift_high, result.high)
    return f"{size(result, lift, result.diff)}, from {low} to {high}"


def changes(results: Sequence[Result]) -> str:
    """Names results that have one outcome, as in "revenue (+2.1%) is significantly better"."""
    named = " and ".join(f"{result.metric} ({size(result, result.lift, result.diff)})" for result in results)
    return f"{named} {'is' if len(results) == 1 else 'are'} significantly {results[0].outcome}"
