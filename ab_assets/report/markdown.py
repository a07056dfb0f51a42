"""A scorecard as GitHub-flavoured Markdown."""

import re
from collections.abc import Iterable, Iterator, Sequence

from ab_assets.documents import Document
from ab_assets.report import effects, overview
from ab_assets.report.effects import Effect, Panel
from ab_assets.report.figures import MISSING
from ab_assets.report.posteriors import POSTERIORS_GUIDE, beliefs
from ab_assets.report.text import printable

# An underscore inside a word is plain text, and names are full of them. The last two would start a link.
_MARKUP = re.compile(r"[\\`*\[\]|~#$&]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.")
_TAG = re.compile(r"<(?!\d+\.\d)")


def markdown(card: Document, sources: Document | None = None) -> str:
    """`sources` adds how late the regions were, and the metrics' definitions."""
    return "\n\n".join(filter(None, _blocks(card, sources))) + "\n"


def _blocks(card: Document, sources: Document | None) -> Iterator[str | None]:
    yield f"## {_text(card['experiment'])}: {card['verdict']}"
    yield f"**{_text(card['reason'])}**"
    yield overview.caution(card)
    yield _text(overview.subtitle(card))
    yield _table(["Variant", "Units:", "Share"], ((arm.name, arm.units, arm.split) for arm in overview.arms(card)))
    yield "### Regions"
    yield _table(
        ["Region", "Units:", "Arrival", "Verdict alone"],
        ((r.name, r.units, r.arrival, r.alone + " (differs)" * r.differs) for r in overview.regions(card, sources)),
    )
    yield "### Health"
    yield _table(["Check", "State", "Finding", "Figure:"], (vars(check).values() for check in overview.checks(card)))
    for panel in effects.metric_panels(card):
        yield f"### Metrics: {_text(panel.title)}"
        rows = ((f"{e.label} ({e.purpose})" if e.purpose else e.label, *_cells(e), _finding(e)) for e in panel.effects)
        yield _table(["Metric", *_HEADINGS, "Result"], rows)
        yield _list(panel.notes)
    yield effects.metrics_guide(card)
    yield from _breakdown("By region", "Region", effects.region_panels(card))
    yield from _breakdown("Segments", "Segment", effects.segment_panels(card), effects.SEGMENTS_GUIDE)
    if listed := beliefs(card):
        yield from ("### Posteriors", POSTERIORS_GUIDE)
        rows_of_beliefs = ((b.title, b.chance, f"{b.summary} {b.note}".strip()) for b in listed)
        yield _table(["Metric", "Chance", "Posterior"], rows_of_beliefs)
    if sources:
        yield from ("### Sources", _text(overview.provenance(sources)))
        yield _table(["Metric", "Definition"], ((name, m["definition"]) for name, m in sources["metrics"].items()))


_HEADINGS = ("Control:", "Treatment:", "Lift:", "95% interval:", "p:")


def _cells(effect: Effect) -> tuple[str, ...]:
    return (*effect.values, effect.change, effect.interval, effect.p)


def _finding(effect: Effect) -> str:
    return "; ".join(filter(None, [effect.finding, effect.sensitivity]))


def _breakdown(heading: str, label: str, panels: list[Panel], guide: str = "") -> Iterator[str | None]:
    if panels:
        yield from (f"### {heading}", guide)
    for panel in panels:
        yield f"#### {_text(panel.title)}"
        yield _table([label, *_HEADINGS, "Result"], ((e.label, *_cells(e), e.outcome) for e in panel.effects))
        yield _text(panel.remark)
        yield _list(panel.notes)


def _table(headings: Sequence[str], rows: Iterable[Iterable[str]]) -> str:
    """A heading that ends in a colon aligns right. Columns with nothing to say are left out."""
    cells = [[_text(cell) for cell in row] for row in rows]
    columns = [
        (heading.removesuffix(":"), "---:" if heading.endswith(":") else "---", *column)
        for heading, *column in zip(headings, *cells, strict=True)
        if set(column) - {"", MISSING}
    ]
    return "\n".join(f"| {' | '.join(line)} |" for line in zip(*columns, strict=True))


def _list(items: Iterable[str]) -> str:
    return "\n".join(f"- Note on {_text(item)}" for item in items)


def _text(text: str) -> str:
    return _TAG.sub("&lt;", _MARKUP.sub(r"\\\g<0>", printable(text)))
