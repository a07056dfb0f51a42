"""A scorecard's results, worded and grouped once for the terminal, Markdown and HTML."""

from collections.abc import Iterable
from dataclasses import dataclass
from statistics import median

from ab_assets import figures
from ab_assets.documents import Document

MOST_SEGMENTS = 12  # shown of one column; CSV and JSON have them all
SEGMENTS_GUIDE = (
    "Segments are leads to follow up. They are not corrected for their number and never decide the verdict."
)
_ROLES = ("goal", "guardrail", None)
_NOISY = 4  # an interval this many times the usual reach runs off the axis, so that the others stay legible
_REGIONS_DIFFER_BELOW = 0.05


@dataclass(frozen=True)
class Effect:
    """One row: a treatment against the control, in all, in a region or in a segment."""

    label: str
    result: Document

    @property
    def _share(self) -> bool:
        return bool(self.result["kind"] == "proportion")

    @property
    def values(self) -> list[str]:
        return figures.values([self.result[arm]["value"] for arm in ("control", "treatment")], share=self._share)

    @property
    def units(self) -> int:
        return int(self.result["control"]["units"] + self.result["treatment"]["units"])

    @property
    def change(self) -> str:
        """The lift, or the difference where there is no lift."""
        if self.result["lift"] is None:
            return figures.difference(self.result["diff"], share=self._share)
        return figures.lift(self.result["lift"])

    @property
    def interval(self) -> str:
        if self.result["lift_low"] is not None:
            return f"{figures.lift(self.result['lift_low'])} to {figures.lift(self.result['lift_high'])}"
        if self.result["low"] is None:
            return ""
        return "diff " + " to ".join(figures.difference(self.result[end], share=self._share) for end in ("low", "high"))

    @property
    def p(self) -> str:
        return figures.p_value(self.result["p"])

    @property
    def outcome(self) -> str:
        return self.result["outcome"] or ""

    @property
    def finding(self) -> str:
        return self.outcome or ("no test" if self.result["p"] is None else "not significant")

    @property
    def sensitivity(self) -> str:
        """What a result that is not significant can still rule out."""
        if self.outcome or self.result["detectable"] is None:
            return ""
        lift = self.result["detectable_lift"]
        size = figures.difference(self.result["detectable"], share=self._share) if lift is None else figures.lift(lift)
        return f"could detect ±{size.removeprefix('+')}"

    @property
    def purpose(self) -> str:
        return ", ".join(filter(None, [self.result["role"], self.result["better"] == "lower" and "lower is better"]))

    @property
    def note(self) -> str:
        return self.result["note"] or ""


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
        labels: dict[str, list[str]] = {}
        for effect in self.effects:
            if effect.note:
                labels.setdefault(effect.note, []).append(effect.label)
        return [f"{', '.join(its_labels)}: {note}" for note, its_labels in labels.items()]


def whole_results(card: Document) -> list[Document]:
    """Goals first, then guardrails."""
    return sorted((r for r in card["results"] if not r["segment"]), key=lambda r: _ROLES.index(r["role"]))


def title_of(card: Document, result: Document) -> str:
    return f"{result['metric']} in {result['variant']}" if len(card["units"]) > 2 else str(result["metric"])


def is_leading(card: Document, result: Document) -> bool:
    return bool(result["role"]) or not any(other["role"] for other in card["results"])


def metric_panels(card: Document) -> list[Panel]:
    """One for each treatment, all on the same axis."""
    control, *treatments = card["units"]
    effects = [Effect(result["metric"], result) for result in whole_results(card)]
    reach = _reach(effects)
    return [
        Panel(f"{variant} against {control}", [e for e in effects if e.result["variant"] == variant], reach)
        for variant in treatments
    ]


def metrics_guide(card: Document) -> str:
    guide = (
        "Intervals (95%) and p are for a single look. Better and worse are stricter: "
        "they allow for daily looks and for the number of metrics and arms."
    )
    if any(_is_adjusted(result) for result in whole_results(card)):
        guide += " With CUPED or a percentile, a lift may differ from the ratio of the two values."
    return guide


def _is_adjusted(result: Document) -> bool:
    if not result["se"]:
        return False
    return bool(abs(result["treatment"]["value"] - result["control"]["value"] - result["diff"]) > result["se"] / 100)


def region_panels(card: Document) -> list[Panel]:
    panels = []
    for result in whole_results(card):
        if len(result.get("by_region", ())) > 1:
            whole = result | {"note": None}
            effects = [Effect("Global", whole), *(Effect(own["region"], whole | own) for own in result["by_region"])]
            remark = _agreement(result["p_regions_differ"])
            panels.append(Panel(title_of(card, result), effects, _reach(effects), is_leading(card, result), remark))
    return panels


def _agreement(p: float | None) -> str:
    if p is None:
        return ""
    found = "The absolute effect differs by region" if p < _REGIONS_DIFFER_BELOW else "No sign that regions differ"
    return f"{found} ({figures.p_clause(p)})."


def segment_panels(card: Document) -> list[Panel]:
    groups: dict[tuple[str, str], dict[str, list[Effect]]] = {}
    for result in card["results"]:
        for column, value in (result["segment"] or {}).items():
            effect = Effect("(missing)" if value is None else value or "(empty)", result)
            groups.setdefault((result["metric"], result["variant"]), {}).setdefault(column, []).append(effect)
    panels = []
    for result in whole_results(card):
        for column, effects in groups.get((result["metric"], result["variant"]), {}).items():
            shown, remark = effects, ""
            if len(effects) > MOST_SEGMENTS:
                shown = sorted(effects, key=lambda effect: -effect.units)[:MOST_SEGMENTS]
                remark = f"The {MOST_SEGMENTS} largest of {len(effects):,}. CSV and JSON have them all."
            title = f"{title_of(card, result)} by {column}"
            panels.append(Panel(title, shown, _reach(shown), is_leading(card, result), remark))
    return panels


def _reach(effects: Iterable[Effect]) -> float:
    extents = [
        (size, effect.outcome)
        for effect in effects
        if (size := max(abs(effect.result[key] or 0) for key in ("lift", "lift_low", "lift_high")))
    ]
    if not extents:
        return 0.01
    limit = _NOISY * median(size for size, _ in extents)
    widest = max(size if outcome else min(size, limit) for size, outcome in extents)
    return figures.round_up(widest, (1, 1.5, 2, 3, 4, 5, 6, 8))


def place(lift: float, reach: float) -> float:
    """From 0 at the axis's left end to 1 at its right."""
    return min(max(lift / reach, -1), 1) / 2 + 0.5
