"""What a scorecard tells its reader to do, and what holds it up, in words."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass

from ab_assets import figures
from ab_assets.config.calendar import moment_of
from ab_assets.report.text import joined
from ab_assets.report.view import View
from ab_assets.scorecard.card import Card
from ab_assets.scorecard.standing import Wait

SIGNS = {"ship": "✓", "stop": "✗", "wait": "…", "inconclusive": "=", "unhealthy": "!", "late": "!", "held": "!"}


@dataclass(frozen=True)
class Delay:
    """A wait that somebody has to mend."""

    state: str  # late or held
    title: str  # what is awaited, and since when
    text: str  # what is the matter, and the mend


@dataclass(frozen=True)
class Advice:
    state: str  # the verdict, or the choice that was recorded
    headline: str
    reason: str
    step: str  # what to do now
    detail: str = ""


def delays(waits: Sequence[Wait]) -> list[Delay]:
    return [Delay("late" if wait.kind == "late" else "held", _title(wait), wait.text) for wait in waits]


def _title(wait: Wait) -> str:
    due = None if wait.since is None else figures.moment(moment_of(wait.since))
    if wait.kind == "late":
        return f"Waiting for {wait.region} since {due}"
    held = f"Held up in {wait.region}" if wait.region else "Held up"
    return held + (f": no scorecard for {wait.day}" if wait.day else "") + (f", due {due}" if due else "")


def advice(view: View) -> Advice:
    card, decision = view.card, view.decision
    if decision:
        headline = joined(" ", "Decided:", decision.choice, view.has_many_arms and decision.variant)
        step = f"Decided on {decision.at[:10]}, and frozen as it stood then."
        return Advice(decision.choice, headline, decision.why, step, f"The verdict was {card.verdict}. {card.reason}")
    headline = joined(" ", card.verdict.capitalize(), view.has_many_arms and card.winner)
    if view.delays or view.superseded:
        headline += f", as of {card.day}"
    if reservation := _reservation(view):
        return Advice(card.verdict, headline, card.reason, reservation)
    if card.verdict == "wait":
        step = "Consider ending it early." if card.futile else "Keep it running."
        return Advice(card.verdict, headline, card.reason, step, "" if card.futile else _forecast(card))
    action = f"Roll out {card.winner or 'the treatment'}." if card.verdict == "ship" else f"Keep {view.control}."
    first = f"Read the caution{'s' * (len(card.cautions) > 1)} first. " if card.cautions else ""
    record = f"To record that: `{command('decide', card.experiment, card.verdict)} --why TEXT`"
    return Advice(card.verdict, headline, card.reason, first + action, record)


def _reservation(view: View) -> str:
    """Why its verdict is not to be acted on as it stands, if it is not."""
    if not view.trusted:
        return "Mend the fault first. The figures below are for finding it: do not decide on them."
    if not view.is_global:
        return "This is one region's view. Decide on the global scorecard."
    if view.superseded:
        return "This is an earlier day. Decide on the newest scorecard."
    if any(wait.kind == "stopped" for wait in view.delays):
        return "Mend what holds it up before you decide: these figures may change."
    if view.delays:
        return "Get the missing days in before you decide: none counts until every region has sent it."
    return ""


def _forecast(card: Card) -> str:
    if card.effect is None or card.units_needed is None:
        return ""
    lift = figures.setting(card.effect)
    if card.days_left == 0:
        return f"It has enough units to find a lift of {lift}."
    needs = f"Finding a lift of {lift} takes about {figures.count(card.units_needed, 'unit')}"
    if card.days_left is None:
        return f"{needs}, and no more will enter."
    planned = f", with {card.looks - card.look} planned" if card.looks and card.look else ""
    return f"{needs}: {figures.count(card.days_left, 'more day')} at this pace{planned}."


def command(*words: str) -> str:
    """To be pasted into a shell."""
    return shlex.join(["ab-assets", *words])
