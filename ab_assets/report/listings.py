"""What the pages that span experiments list: the index, and each metric's page."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from ab_assets import figures
from ab_assets.report import overview, panels
from ab_assets.report.advice import Delay, advice, delays
from ab_assets.report.effects import Effect
from ab_assets.report.text import joined
from ab_assets.report.view import View, delays_of
from ab_assets.scorecard.standing import Labels, Standing

# Each group of the index, with its states in the order of their urgency.
_GROUPS = {
    "To mend": ("held", "unhealthy", "late"),
    "To decide": ("stop", "ship", "inconclusive", "futile"),
    "Running": ("wait",),
    "No scorecard yet": ("pending",),
    "Decided": ("decided",),
}


@dataclass(frozen=True)
class Entry:
    """One experiment in the index."""

    name: str
    labels: Labels
    state: str  # one of those in _GROUPS
    tone: str  # the state that gives its colour and sign
    badge: str
    delays: list[Delay]
    text: str
    cautions: list[str]
    facts: list[str]  # empty without a scorecard

    @property
    def words(self) -> str:
        """What it is found by."""
        return joined(" ", self.name, self.labels.owner, *self.labels.tags, self.badge)


def entry_of(standing: Standing, view: View | None) -> Entry:
    waiting = delays(delays_of(standing.waits))
    if view is None:
        state = waiting[0].state if waiting else "pending"
        text = " ".join(["No scorecard yet.", *(wait.text for wait in standing.waits if not waiting)])
        return Entry(standing.name, standing.labels, state, state, state.capitalize(), waiting, text, [], [])
    card, told = view.card, advice(view)
    facts = [f"{card.day}, {overview.progress(card)}", figures.count(sum(card.units.values()), "unit")]
    entry = Entry(
        standing.name, view.labels, told.state, told.state, told.headline, [], told.reason, card.cautions, facts
    )
    if view.decision:
        return replace(entry, state="decided", cautions=[])
    if waiting:
        state, text = waiting[0].state, f"On {card.day} the verdict was {card.verdict}. {card.reason}"
        return replace(entry, state=state, tone=state, badge=state.capitalize(), delays=waiting, text=text)
    return replace(entry, state="futile") if card.verdict == "wait" and card.futile else entry


def grouped(entries: Iterable[Entry]) -> dict[str, list[Entry]]:
    """By heading, the most urgent first, and then by name."""
    by_name = sorted(entries, key=lambda entry: entry.name.casefold())
    groups = {
        heading: [entry for state in states for entry in by_name if entry.state == state]
        for heading, states in _GROUPS.items()
    }
    return {heading: listed for heading, listed in groups.items() if listed}


@dataclass(frozen=True)
class Use:
    """One metric in one experiment's newest scorecard."""

    experiment: str
    remark: str
    effects: list[Effect]  # one for each treatment


def uses_of(metric: str, definition: str, views: Iterable[View]) -> list[Use]:
    """The newest first. `definition` is today's."""
    uses = []
    for view in sorted(views, key=lambda view: view.card.day, reverse=True):
        if results := [result for result in view.card.results if result.metric == metric]:
            state = "decided" if view.decision else delays(view.delays)[0].state if view.delays else view.card.verdict
            edited = view.sources.metrics[metric].definition != definition
            remark = joined(" · ", results[0].role, f"{state}, {view.card.day}", edited and "defined otherwise")
            uses.append(Use(view.card.experiment, remark, [Effect(r.variant, r, view.trusted) for r in results]))
    return uses


def reach_of(uses: Iterable[Use]) -> float:
    return panels.reach_of(effect for use in uses for effect in use.effects)
