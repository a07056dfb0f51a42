"""A scorecard at 80 columns. Everything is a Rich `Text`, so that no name is read as markup."""

import math
from collections.abc import Iterator, Sequence
from itertools import islice

from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.text import Text

from ab_assets import figures
from ab_assets.documents import Document
from ab_assets.report import effects, overview
from ab_assets.report.effects import Effect, Panel
from ab_assets.report.posteriors import beliefs
from ab_assets.report.text import printable
from ab_assets.scorecard.scorecard import StoredScorecard

_WIDTH = 80
_BAR = 19  # odd, so that 0 has a cell
_NAME = 24  # a longer name takes a line of its own
_SPARKS = "▁▂▃▄▅▆▇█"
_MOST_SPARKS = 28
_STYLES = {
    **dict.fromkeys(("ship", "better", "ok"), "green"),
    **dict.fromkeys(("stop", "worse", "failed", "unhealthy"), "red"),
    **dict.fromkeys(("wait", "warning"), "yellow"),
}

Lines = Iterator[RenderableType]


def terminal_text(scorecard: StoredScorecard) -> str:
    """In colour when standard output is a terminal."""
    console = Console(width=_WIDTH, force_jupyter=False)
    with console.capture() as capture:
        for part in (_head, _regions, _health, _metrics, _breakdowns, _posteriors, _trend, _sources):
            for line in part(scorecard):
                console.print(line)
    return "".join(f"{line.rstrip()}\n" for line in capture.get().splitlines())


def _text(text: str, style: str = "") -> Text:
    return Text(printable(text), style)


def _aside(text: str, indent: int = 2, style: str = "dim") -> RenderableType:
    return Padding(_text(text, style), (0, 0, 0, indent), expand=False)


def _heading(text: str) -> Text:
    return Text("\n") + _text(text, "bold")


def _aligned(rows: Sequence[Sequence[str | Text]], sides: str) -> list[Text]:
    """`sides` has a < or a > for each column after the first, which holds names."""
    cells = [[cell if isinstance(cell, Text) else _text(cell) for cell in row] for row in rows]
    widths = [max(cell.cell_len for cell in column) for column in zip(*cells, strict=True)]
    wanted, spare = min(widths[0], _NAME), _WIDTH - sum(widths[1:])
    gap = 2 if spare - 2 * len(sides) >= wanted else 1
    room = max(min(wanted, spare - gap * len(sides)), 0)
    lines = []
    for name, *others in cells:
        line = Text.assemble(name, "\n" + " " * room if name.cell_len > room else " " * (room - name.cell_len))
        for cell, width, side in zip(others, widths[1:], sides, strict=True):
            cell.align("left" if side == "<" else "right", width)
            line.append(" " * gap).append(cell)
        line.rstrip()
        lines.append(line)
    return lines


def _head(scorecard: StoredScorecard) -> Lines:
    card = scorecard.card
    verdict = _text(card["verdict"].upper(), f"bold {_STYLES.get(card['verdict'], '')}")
    yield Text.assemble(_text(card["experiment"], "bold"), ": ", verdict)
    yield _text(card["reason"])
    if caution := overview.caution(card):
        yield _text(caution, "yellow")
    yield _text(overview.subtitle(card), "dim")
    yield from _aligned([(f"  {arm.name}", arm.units, arm.split) for arm in overview.arms(card)], "><")


def _regions(scorecard: StoredScorecard) -> Lines:
    regions = overview.regions(scorecard.card, scorecard.sources)
    yield _heading("Regions")
    rows = [
        (f"  {r.name}", r.units, _text(r.arrival, "yellow" * r.late), r.alone + " (differs)" * r.differs)
        for r in regions
    ]
    headings = ("", "units", "arrival", "verdict alone" * any(region.alone for region in regions))
    yield from _aligned([[_text(heading, "dim") for heading in headings], *rows], "><<")


def _health(scorecard: StoredScorecard) -> Lines:
    yield _heading("Health")
    passed = []
    for check in overview.checks(scorecard.card):
        named = check.name.lower() + (f" ({check.figure})" if check.figure else "")
        if check.state == "ok":
            passed.append(named)
        else:
            yield _aside(f"{check.state.upper()} {named}: {check.finding}", style=_STYLES[check.state])
    if passed:
        yield _aside(f"ok: {', '.join(passed)}", style="")


def _style(card: Document, effect: Effect) -> str:
    return "" if card["verdict"] == "unhealthy" else _STYLES.get(effect.outcome, "")


def _bar(card: Document, effect: Effect, reach: float) -> Text:
    def cell(lift: float) -> int:
        return round(effects.place(lift, reach) * (_BAR - 1))

    lift, low, high = (effect.result[key] for key in ("lift", "lift_low", "lift_high"))
    cells = [" "] * _BAR
    cells[_BAR // 2] = "│"
    if low is not None:
        for place in range(cell(low), cell(high) + 1):
            cells[place] = "┼" if place == _BAR // 2 else "─"
    if lift is not None:
        cells[cell(lift)] = "●" if effect.outcome else "○"
        if min(lift, low or lift) < -reach:
            cells[0] = "<"
        if max(lift, high or lift) > reach:
            cells[-1] = ">"
    return Text("".join(cells), _style(card, effect))


def _axis(reach: float) -> str:
    half = _BAR // 2
    return f"{figures.tick(-reach):<{half}}0{figures.tick(reach):>{half}}"


def _metrics(scorecard: StoredScorecard) -> Lines:
    card = scorecard.card
    for panel in effects.metric_panels(card):
        yield _heading(f"Metrics: {panel.title}")
        headings = [_text(heading, "dim") for heading in ("", "control", "treatment", "lift", _axis(panel.reach), "p")]
        rows: list[Sequence[str | Text]] = [
            (f"  {e.label}", *e.values, _text(e.change, _style(card, e)), _bar(card, e, panel.reach), e.p)
            for e in panel.effects
        ]
        head, *lines = _aligned([headings, *rows], ">>><>")
        yield head
        for line, effect in zip(lines, panel.effects, strict=True):
            yield line
            yield from (_aside(text, 4) for text in _details(effect))
        yield from map(_aside, panel.notes)
    yield _aside(effects.metrics_guide(card))


def _details(effect: Effect) -> list[str]:
    interval = effect.interval and f"95%: {effect.interval}"
    halves = [
        " · ".join(filter(None, half)) for half in ((effect.purpose, effect.finding), (interval, effect.sensitivity))
    ]
    line = " · ".join(filter(None, halves))
    return [line] if len(line) <= _WIDTH - 4 else halves


def _breakdowns(scorecard: StoredScorecard) -> Lines:
    card = scorecard.card
    for heading, panels in (("By region", effects.region_panels(card)), ("Segments", effects.segment_panels(card))):
        if shown := [panel for panel in panels if panel.leading]:
            yield _heading(heading + " (goals and guardrails; other formats have the rest)" * (shown != panels))
            yield from _panels(card, shown)


def _panels(card: Document, panels: list[Panel]) -> Lines:
    rows: list[Sequence[str | Text]] = []
    for panel in panels:
        rows.append((f"  {panel.title}", *(_text(h, "dim") for h in ("lift", "95% interval", _axis(panel.reach), ""))))
        rows += [(f"    {e.label}", e.change, e.interval, _bar(card, e, panel.reach), e.outcome) for e in panel.effects]
    lines = iter(_aligned(rows, ">><<"))
    for panel in panels:
        yield from islice(lines, len(panel.effects) + 1)
        yield from (_aside(text, 4) for text in (panel.remark, *panel.notes) if text)


def _posteriors(scorecard: StoredScorecard) -> Lines:
    if listed := beliefs(scorecard.card):
        yield _heading("Posteriors")
    for belief in listed:
        yield _aside(f"{belief.title}: {belief.chance}", style="")
        yield from (_aside(text, 4) for text in (belief.summary, belief.note) if text)


def _trend(scorecard: StoredScorecard) -> Lines:
    card, rows = scorecard.card, []
    for result in effects.whole_results(card):
        points = [
            point
            for point in scorecard.trend.get((result["metric"], result["variant"]), [])
            if point["lift"] is not None
        ]
        if len(points) > 1 and effects.is_leading(card, result):
            shown = points[:: -math.ceil(len(points) / _MOST_SPARKS)][::-1]
            lifts = [point["lift"] for point in shown]
            span = f"{figures.lift(lifts[0])} on {shown[0]['day'][5:]} → {figures.lift(lifts[-1])}"
            rows.append((f"  {effects.title_of(card, result)}", _sparkline(lifts), span))
    if rows:
        yield _heading("Lift by day")
        yield from _aligned(rows, "><")


def _sparkline(lifts: list[float]) -> str:
    """Its scale holds 0, so that a steady lift looks steady."""
    low, high = min(0, *lifts), max(0, *lifts)
    return "".join(_SPARKS[round((lift - low) / (high - low or 1) * (len(_SPARKS) - 1))] for lift in lifts)


def _sources(scorecard: StoredScorecard) -> Lines:
    yield Text()
    yield _text(overview.provenance(scorecard.sources), "dim")
