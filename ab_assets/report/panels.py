"""A scorecard's results, grouped for reading side by side: by metric, by region, by segment and by funnel step."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from statistics import median

from ab_assets import figures
from ab_assets.report.effects import Effect
from ab_assets.report.view import View, in_regions
from ab_assets.scorecard.card import Card, Result

FIRST_SEGMENTS = 12  # of one column, by size: those in view
MOST_SEGMENTS = 100  # those on a page at all
SEGMENTS_GUIDE = (
    "Segments are leads to follow up. They are not corrected for their number and never decide the verdict."
)
FUNNELS_GUIDE = "The share of all units that reached each step. Only the last step is tested."
_ROLES = ("goal", "guardrail", None)
_LONG_TABLE = 24  # rows
_NOISY = 4  # an interval this many times the usual reach runs off the axis, so that the others stay legible
_REGIONS_DIFFER_BELOW = 0.05


@dataclass(frozen=True)
class Panel:
    """Effects that are read side by side, on an axis from minus to plus `reach`."""

    title: str
    effects: list[Effect]
    reach: float
    leading: bool = True  # of a goal or guardrail, where there are any
    remark: str = ""

    @property
    def notes(self) -> list[str]:
        """Each once, after the rows that it is about, unless it is about them all."""
        labels: dict[str, list[str]] = {}
        for effect in self.effects:
            if effect.result.note:
                labels.setdefault(effect.result.note, []).append(effect.label)
        return [note if len(own) == len(self.effects) else f"{', '.join(own)}: {note}" for note, own in labels.items()]


@dataclass(frozen=True)
class Step:
    label: str
    shares: list[float]  # by arm
    texts: list[str]


@dataclass(frozen=True)
class Funnel:
    title: str
    arms: list[str]  # the control first
    steps: list[Step]
    leading: bool = True
    remark: str = ""


def whole_results(card: Card) -> list[Result]:
    """Goals first, then guardrails."""
    return sorted(card.whole, key=lambda result: _ROLES.index(result.role))


def title_of(view: View, result: Result) -> str:
    return f"{result.metric} in {result.variant}" if view.has_many_arms else result.metric


def is_leading(view: View, result: Result) -> bool:
    return bool(result.role) or not any(other.role for other in view.card.results)


def _by_metric(card: Card) -> dict[str, list[Result]]:
    metrics: dict[str, list[Result]] = {}
    for result in whole_results(card):
        metrics.setdefault(result.metric, []).append(result)
    return metrics


def metric_panels(view: View) -> list[Panel]:
    """One for each metric, with a row for each treatment, all on the same axis."""
    units = view.card.units
    rows = {
        metric: [Effect(r.variant, r, view.trusted, units[view.control] + units[r.variant], results) for r in results]
        for metric, results in _by_metric(view.card).items()
    }
    reach = reach_of(effect for effects in rows.values() for effect in effects)
    return [Panel(metric, effects, reach, is_leading(view, effects[0].result)) for metric, effects in rows.items()]


def folded_metrics(listed: Sequence[Panel]) -> set[str]:
    """Those that a long table keeps out of view: all but goals, guardrails and any with a significant result."""
    if sum(len(panel.effects) for panel in listed) <= _LONG_TABLE:
        return set()
    return {panel.title for panel in listed if not panel.leading and not any(e.outcome for e in panel.effects)}


def comparison(view: View) -> str:
    treatments = "each arm" if view.has_many_arms else list(view.card.units)[1]
    return f"{treatments} against {view.control}"


def metrics_guide(view: View) -> str:
    card = view.card
    looks = "" if card.rule == "single" else "for daily looks and "
    return (
        f"Intervals (95%) and p are for a single look. Better and worse need a smaller p, which allows {looks}"
        f"for the number of metrics and arms (alpha is {figures.setting(card.alpha)})."
    )


def region_panels(view: View) -> list[Panel]:
    panels = []
    for result in whole_results(view.card):
        if len(result.by_region) > 1:
            scopes = [("Global", replace(result, note=None)), *in_regions(result)]
            effects = [Effect(label, own, view.trusted) for label, own in scopes]
            remark = _agreement(result.p_regions_differ)
            panels.append(Panel(title_of(view, result), effects, reach_of(effects), is_leading(view, result), remark))
    return panels


def _agreement(p: float | None) -> str:
    if p is None:
        return ""
    found = "The lift differs by region" if p < _REGIONS_DIFFER_BELOW else "No sign that regions differ"
    return f"{found} ({figures.p_clause(p)})."


def segment_panels(view: View, most: int = MOST_SEGMENTS) -> list[Panel]:
    """Where a column has more values than are in view, the largest come first."""
    groups: dict[tuple[str, str], dict[str, list[Effect]]] = {}
    for result in view.card.results:
        for column, value in (result.segment or {}).items():
            effect = Effect("(missing)" if value is None else value or "(empty)", result, view.trusted)
            groups.setdefault((result.metric, result.variant), {}).setdefault(column, []).append(effect)
    panels = []
    for result in whole_results(view.card):
        for column, effects in groups.get((result.metric, result.variant), {}).items():
            shown = sorted(effects, key=lambda e: -e.units)[:most] if len(effects) > FIRST_SEGMENTS else effects
            remark = f"The {most} largest of {len(effects):,}. CSV and JSON have them all." * (len(effects) > most)
            title = f"{title_of(view, result)} by {column}"
            panels.append(Panel(title, shown, reach_of(shown), is_leading(view, result), remark))
    return panels


def funnels(view: View) -> list[Funnel]:
    """With phases, each treatment weights the control in its own way, and so has a picture of its own."""
    listed = []
    for metric, results in _by_metric(view.card).items():
        counted = [result for result in results if result.control.steps and result.treatment.steps]
        alike = all(result.control.steps == counted[0].control.steps for result in counted)
        for group in filter(None, [counted] if alike else [[result] for result in counted]):
            arms = {view.control: group[0].control, **{result.variant: result.treatment for result in group}}
            by_step = zip(*(arm.steps or () for arm in arms.values()), strict=True)
            steps = list(map(_step, view.sources.metrics[metric].steps, by_step))
            listed.append(Funnel(metric if alike else title_of(view, group[0]), list(arms), steps))
    return listed


def _step(label: str, shares: Sequence[float]) -> Step:
    return Step(label, list(shares), figures.values(shares, share=True))


def reach_of(effects: Iterable[Effect]) -> float:
    """The round lift at which an axis for these effects ends."""
    extents = [
        (size, effect.outcome)
        for effect in effects
        if (size := max(abs(end or 0) for end in (effect.result.lift, effect.result.lift_low, effect.result.lift_high)))
    ]
    if not extents:
        return 0.01
    limit = _NOISY * median(size for size, _ in extents)
    widest = max(size if outcome else min(size, limit) for size, outcome in extents)
    return figures.round_up(widest, (1, 1.5, 2, 3, 4, 5, 6, 8))


def place(lift: float, reach: float) -> float:
    """From 0 at the axis's left end to 1 at its right."""
    return min(max(lift / reach, -1), 1) / 2 + 0.5
