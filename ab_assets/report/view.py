"""All that a reader is shown of one scorecard, as typed values. Every format for people starts from a `View`."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import date
from typing import NamedTuple

from ab_assets.config.models import GLOBAL
from ab_assets.documents import DamagedError, Document
from ab_assets.scorecard.card import Card, Outcome, Result, Verdict
from ab_assets.scorecard.scorecard import StoredScorecard
from ab_assets.scorecard.sources import Sources
from ab_assets.scorecard.standing import Decision, Labels, Wait


class Lift(NamedTuple):
    """One result's lift, as it stood on one day."""

    day: str
    lift: float | None
    low: float | None
    high: float | None
    outcome: Outcome | None


@dataclass(frozen=True)
class History:
    """The days up to and including a scorecard's own."""

    verdicts: dict[str, Verdict] = field(default_factory=dict)  # by day
    lifts: dict[tuple[str, str], list[Lift]] = field(default_factory=dict)  # by metric and treatment


@dataclass(frozen=True)
class View:
    card: Card
    sources: Sources
    labels: Labels = field(default_factory=Labels)
    waits: tuple[Wait, ...] = ()  # what keeps the next scorecard from coming, the gravest first
    decision: Decision | None = None
    superseded: bool = False  # by a later day
    history: History = field(default_factory=History)

    @property
    def trusted(self) -> bool:
        return self.card.verdict != "unhealthy"

    @property
    def is_global(self) -> bool:
        return self.card.scope == GLOBAL

    @property
    def control(self) -> str:
        return next(iter(self.card.units))

    @property
    def has_many_arms(self) -> bool:
        return len(self.card.units) > 2

    @property
    def delays(self) -> list[Wait]:
        """The waits that somebody has to mend."""
        return delays_of(self.waits)


def delays_of(waits: tuple[Wait, ...]) -> list[Wait]:
    return [wait for wait in waits if wait.kind != "pending"]


def view_of(scorecard: StoredScorecard, *, history: bool = True) -> View:
    """`history` reads every earlier day, for the trend."""
    card, standing = Card.from_dict(scorecard.card), scorecard.standing
    view = View(card, Sources.from_dict(scorecard.sources), history=history_of(scorecard) if history else History())
    if standing is None:
        return view
    if standing.newest and standing.newest > date.fromisoformat(card.day):
        return replace(view, labels=standing.labels, superseded=True)
    return replace(view, labels=standing.labels, waits=standing.waits, decision=standing.decision)


def history_of(scorecard: StoredScorecard) -> History:
    """The verdicts and lifts of each day. Making a `Card` of every day would cost more than the whole page."""
    history = History()
    for card in _stored_days(scorecard):
        history.verdicts[card["day"]] = card["verdict"]
        for result in card["results"]:
            if result["segment"]:
                break
            outcome = None if card["verdict"] == "unhealthy" else result["outcome"]
            lift = Lift(card["day"], result["lift"], result["lift_low"], result["lift_high"], outcome)
            history.lifts.setdefault((result["metric"], result["variant"]), []).append(lift)
    return history


def _stored_days(scorecard: StoredScorecard) -> Iterator[Document]:
    """Up to its own. A day that is damaged, or has just been withdrawn, is a gap in the trend."""
    for day in scorecard.store.days():
        with suppress(DamagedError):
            if str(day) < scorecard.card["day"] and (stored := scorecard.store.read_unfitted(day)):
                yield stored["scorecard"]
    yield scorecard.card


def in_regions(result: Result) -> Iterator[tuple[str, Result]]:
    """The result as each region has it alone, without what is known only of all regions together."""
    of_all = ("z", "detectable", "detectable_lift", "clear", "worst_lift", "variance_removed", "note", "posterior")
    bare: Document = vars(result) | dict.fromkeys(of_all) | {"by_region": [], "p_regions_differ": None}
    for own in result.by_region:
        yield own.region, Result(**bare | own.figures())


def region_view(view: View, region: str) -> View | None:
    """A region's own scorecard, from what it sent to the merge. None if it sent no figures."""
    own = next((own for own in view.card.by_region if own.region == region), None)
    if own is None:
        return None
    card = Card(
        **{name: getattr(view.card, name) for name in ("experiment", "day", "start", "end", "weights", "levels")},
        scope=region,
        regions=[region],
        units=own.units,
        verdict=own.verdict,
        reason=own.reason or "",
        winner=own.winner,
        cautions=[f"The global verdict is {view.card.verdict}. {view.card.reason}"] * own.differs,
        alpha=view.card.alpha,
        rule=view.card.rule,
        health={},
        results=[alone for result in view.card.whole for name, alone in in_regions(result) if name == region],
    )
    return View(card, view.sources, view.labels, tuple(wait for wait in view.waits if wait.region == region))
