"""A scorecard as GitHub-flavoured Markdown."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import astuple

from ab_assets.figures import MISSING
from ab_assets.report import overview, panels
from ab_assets.report.advice import advice, delays
from ab_assets.report.effects import Effect
from ab_assets.report.panels import Panel
from ab_assets.report.posteriors import POSTERIORS_GUIDE, beliefs
from ab_assets.report.text import RIGHT_TO_LEFT_NAME, joined, printable
from ab_assets.report.view import View

# An underscore inside a word is plain text, and names are full of them. The last two would start a link.
_MARKUP = re.compile(r"[\\`*\[\]|~#$&]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.")
_TAG = re.compile(r"<(?!\d+\.\d)")
_HEADINGS = ("Control:", "Treatment:", "Lift:", "95% interval:", "p:")

Blocks = Iterator[str]


def markdown(view: View) -> str:
    parts = (_head, _regions, _health, _metrics, _funnels, _breakdowns, _posteriors, _sources)
    return "\n\n".join(block for part in parts for block in part(view) if block) + "\n"


def _head(view: View) -> Blocks:
    told, labels = advice(view), view.labels
    yield f"## {_text(view.card.experiment)}: {_text(told.headline[0].lower() + told.headline[1:])}"
    yield from (f"> **{_text(delay.title)}.** {_text(delay.text)}" for delay in delays(view.delays))
    yield f"**{_text(told.reason)}**"
    yield _text(joined(" ", told.step, told.detail))
    yield _list("Caution: ", view.card.cautions)
    yield _text(joined(" · ", overview.subtitle(view), labels.owner, *labels.tags))
    yield _text(f"Hypothesis: {labels.hypothesis}") if labels.hypothesis else ""
    yield _table(["Variant", "Units:", "Share", "Verdict", "Reason"], map(astuple, overview.arms(view)))
    yield _list("", overview.phases(view))


def _regions(view: View) -> Blocks:
    yield "### Regions"
    rows = ((r.name, r.units, r.split, r.arrival, r.alone) for r in overview.regions(view))
    yield _table(["Region", "Units:", "Split", "Arrival", "Verdict alone"], rows)


def _health(view: View) -> Blocks:
    yield "### Health"
    yield _table(["Check", "State", "Finding", "Figure:"], map(astuple, overview.checks(view)))


def _metrics(view: View) -> Blocks:
    listed = panels.metric_panels(view)
    yield f"### Metrics: {_text(panels.comparison(view))}"
    rows = (
        (
            f"{panel.title} ({effect.purpose})" if effect.purpose else panel.title,
            effect.label * view.has_many_arms,
            *_cells(effect),
            effect.needed.removeprefix("needed "),
            joined("; ", effect.finding, effect.standing),
            "; ".join(effect.basis),
        )
        for panel in listed
        for effect in panel.effects
    )
    yield _table(["Metric", "Variant", *_HEADINGS, "Needed:", "Result", "Basis"], rows)
    yield _list("Note on ", (f"{panel.title}: {note}" for panel in listed for note in panel.notes))
    yield panels.metrics_guide(view)


def _cells(effect: Effect) -> tuple[str, ...]:
    return (*effect.values, effect.change, effect.interval, effect.p)


def _funnels(view: View) -> Blocks:
    if funnels := panels.funnels(view):
        yield from ("### Funnels", panels.FUNNELS_GUIDE)
    for funnel in funnels:
        yield f"#### {_text(funnel.title)}"
        headings = ["Step", *(f"{_text(arm)}:" for arm in funnel.arms)]
        yield _table(headings, ((step.label, *step.texts) for step in funnel.steps))


def _breakdowns(view: View) -> Blocks:
    yield from _breakdown("By region", "Region", panels.region_panels(view))
    yield from _breakdown("Segments", "Segment", panels.segment_panels(view), panels.SEGMENTS_GUIDE)


def _breakdown(heading: str, label: str, listed: list[Panel], guide: str = "") -> Blocks:
    if listed:
        yield from (f"### {heading}", guide)
    for panel in listed:
        yield f"#### {_text(panel.title)}"
        rows = ((e.label, *_cells(e), e.outcome, "; ".join(e.basis)) for e in panel.effects)
        yield _table([label, *_HEADINGS, "Result", "Basis"], rows)
        yield _text(panel.remark)
        yield _list("Note: ", panel.notes)


def _posteriors(view: View) -> Blocks:
    if listed := beliefs(view):
        yield from ("### Posteriors", POSTERIORS_GUIDE)
        rows = ((belief.title, belief.remark, f"{belief.summary} {belief.note}".strip()) for belief in listed)
        yield _table(["Metric", "Chance", "Posterior"], rows)


def _sources(view: View) -> Blocks:
    yield from ("### Sources", _text(overview.provenance(view)))
    yield _list("", (f"{key}: {value}" for key, value in view.sources.design.items()))
    rows = ((name, view.labels.descriptions.get(name, ""), m.definition) for name, m in view.sources.metrics.items())
    yield _table(["Metric", "Description", "Definition"], rows)


def _table(headings: Sequence[str], rows: Iterable[Iterable[str]]) -> str:
    """A heading that ends in a colon aligns right. Columns with nothing to say are left out."""
    cells = [[_text(cell) for cell in row] for row in rows]
    columns = [
        (heading.removesuffix(":"), "---:" if heading.endswith(":") else "---", *column)
        for heading, *column in zip(headings, *cells, strict=True)
        if set(column) - {"", MISSING}
    ]
    return "\n".join(f"| {' | '.join(line)} |" for line in zip(*columns, strict=True))


def _list(lead: str, items: Iterable[str]) -> str:
    return "\n".join(f"- {lead}{_text(item)}" for item in items)


def _text(text: str) -> str:
    isolated = RIGHT_TO_LEFT_NAME.sub("\u2067\\1\u2069", printable(text))
    return _TAG.sub("&lt;", _MARKUP.sub(r"\\\g<0>", isolated))
