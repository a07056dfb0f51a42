"""A scorecard at 80 columns. Everything is a Rich `Text`, so that no name is read as markup."""

import math
from collections.abc import Iterator, Sequence
from itertools import islice

from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.text import Text

from ab_assets import figures
from ab_assets.report import overview, panels
from ab_assets.report.advice import advice, delays
from ab_assets.report.effects import Effect
from ab_assets.report.panels import Panel
from ab_assets.report.posteriors import beliefs
from ab_assets.report.text import joined, printable
from ab_assets.report.view import View

_WIDTH = 80
_BAR = 19  # odd, so that 0 has a cell
_NAME = 24  # a longer name takes a line of its own
_FUNNEL_BAR = 30
_SPARKS = "▁▂▃▄▅▆▇█"
_MOST_SPARKS = 28
_STYLES = {
    **dict.fromkeys(("ship", "better", "ok"), "green"),
    **dict.fromkeys(("stop", "worse", "failed", "unhealthy"), "red"),
    **dict.fromkeys(("wait", "warning"), "yellow"),
}

Lines = Iterator[RenderableType]


def terminal_text(view: View) -> str:
    """In colour when standard output is a terminal."""
    console = Console(width=_WIDTH, force_jupyter=False)
    with console.capture() as capture:
        for part in (_head, _regions, _health, _metrics, _funnels, _breakdowns, _posteriors, _trend, _sources):
            for line in part(view):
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


def _head(view: View) -> Lines:
    told, labels = advice(view), view.labels
    word, _, rest = told.headline.partition(" ")
    colour = "" if view.delays and view.trusted else _STYLES.get(told.state, "")
    headline = _text(joined(" ", word.upper(), rest), f"bold {colour}")
    yield Text.assemble(_text(view.card.experiment, "bold"), ": ", headline)
    for delay in delays(view.delays):
        yield _text(f"{delay.title}.", "bold yellow")
        yield _aside(delay.text, style="yellow")
    yield _text(told.reason)
    yield from (_text(f"Caution: {caution}", "yellow") for caution in view.card.cautions)
    yield _text(told.step, "bold")
    if told.detail:
        yield _text(told.detail)
    yield Text()
    yield _text(joined(" · ", overview.subtitle(view), labels.owner, *labels.tags), "dim")
    if labels.hypothesis:
        yield _text(f"Hypothesis: {labels.hypothesis}", "dim")
    arms = overview.arms(view)
    rows = [(f"  {arm.name}", arm.units, arm.split, _text(arm.verdict, _STYLES.get(arm.verdict, ""))) for arm in arms]
    for arm, line in zip(arms, _aligned(rows, "><<"), strict=True):
        yield line
        if arm.reason and arm.reason not in told.reason:
            yield _aside(arm.reason, 4)
    yield from map(_aside, overview.phases(view))


def _regions(view: View) -> Lines:
    regions = overview.regions(view)
    yield _heading("Regions")
    rows = [(f"  {r.name}", r.units, _text(r.arrival, "yellow" * r.late), r.alone) for r in regions]
    headings = ("", "units", "arrival", "verdict alone" * any(region.alone for region in regions))
    head, *lines = _aligned([[_text(heading, "dim") for heading in headings], *rows], "><<")
    yield head
    for region, line in zip(regions, lines, strict=True):
        yield line
        if region.split:
            yield _aside(f"split {region.split}", 4, "red" if region.off else "dim")


def _health(view: View) -> Lines:
    yield _heading("Health")
    passed = []
    for check in overview.checks(view):
        named = check.name.lower() + (f" ({check.figure})" if check.figure else "")
        if check.state == "ok":
            passed.append(named)
        else:
            yield _aside(f"{check.state.upper()} {named}: {check.finding}", style=_STYLES[check.state])
    if passed:
        yield _aside(f"ok: {', '.join(passed)}", style="")


def _bar(effect: Effect, reach: float) -> Text:
    def cell(lift: float) -> int:
        return round(panels.place(lift, reach) * (_BAR - 1))

    lift, low, high = effect.result.lift, effect.result.lift_low, effect.result.lift_high
    cells = [" "] * _BAR
    cells[_BAR // 2] = "│"
    if low is not None and high is not None:
        for place in range(cell(low), cell(high) + 1):
            cells[place] = "┼" if place == _BAR // 2 else "─"
    if lift is not None:
        cells[cell(lift)] = "●" if effect.outcome else "○"
        if min(lift, low or lift) < -reach:
            cells[0] = "<"
        if max(lift, high or lift) > reach:
            cells[-1] = ">"
    return Text("".join(cells), _STYLES.get(effect.outcome, ""))


def _axis(reach: float) -> str:
    half = _BAR // 2
    return f"{figures.tick(-reach):<{half}}0{figures.tick(reach):>{half}}"


def _metrics(view: View) -> Lines:
    """With several treatments, a metric's name heads a row for each."""
    if not (listed := panels.metric_panels(view)):
        return
    many = view.has_many_arms
    headings = ("", "control", "treatment", "lift", _axis(listed[0].reach), "p")
    rows: list[Sequence[str | Text]] = [[_text(heading, "dim") for heading in headings]]
    for panel in listed:
        for e in panel.effects:
            name, change = f"    {e.label}" if many else f"  {panel.title}", _text(e.change, _STYLES.get(e.outcome, ""))
            rows.append((name, *e.values, change, _bar(e, panel.reach), e.p))
    lines = iter(_aligned(rows, ">>><>"))
    yield _heading(f"Metrics: {panels.comparison(view)}")
    yield next(lines)
    for panel in listed:
        purpose = panel.effects[0].purpose
        if many:
            yield _aside(f"{panel.title} ({purpose})" if purpose else panel.title, style="")
        for e in panel.effects:
            yield next(lines)
            details = ["" if many else purpose, e.finding, e.needed, e.interval and f"95%: {e.interval}"]
            yield from _details([*details, e.standing, *e.basis], 6 if many else 4)
        yield from (_aside(note, 4) for note in panel.notes)
    yield _aside(panels.metrics_guide(view))


def _details(parts: list[str], indent: int) -> Lines:
    """On as few lines as hold them, with none broken."""
    lines: list[str] = []
    for part in filter(None, parts):
        if lines and len(joined := f"{lines[-1]} · {part}") <= _WIDTH - indent:
            lines[-1] = joined
        else:
            lines.append(part)
    return (_aside(line, indent) for line in lines)


def _funnels(view: View) -> Lines:
    for funnel in panels.funnels(view):
        yield _heading(f"Funnel: {funnel.title}")
        widest = max(funnel.steps[0].shares) or 1
        rows = [
            (f"    {arm}", text, "█" * round(share / widest * _FUNNEL_BAR))
            for step in funnel.steps
            for arm, share, text in zip(funnel.arms, step.shares, step.texts, strict=True)
        ]
        lines = iter(_aligned(rows, "><"))
        for number, step in enumerate(funnel.steps, 1):
            yield _aside(f"{number}. {step.label}", style="")
            yield from islice(lines, len(funnel.arms))


def _breakdowns(view: View) -> Lines:
    segments = panels.segment_panels(view, panels.FIRST_SEGMENTS)
    for heading, listed in (("By region", panels.region_panels(view)), ("Segments", segments)):
        if shown := [panel for panel in listed if panel.leading]:
            yield _heading(
                heading + " (goals and guardrails; other formats have the rest)" * (len(shown) < len(listed))
            )
            yield from _panels(shown)


def _panels(listed: list[Panel]) -> Lines:
    rows: list[Sequence[str | Text]] = []
    for panel in listed:
        rows.append((f"  {panel.title}", *(_text(h, "dim") for h in ("lift", "95% interval", _axis(panel.reach), ""))))
        rows += [(f"    {e.label}", e.change, e.interval, _bar(e, panel.reach), e.outcome) for e in panel.effects]
    lines = iter(_aligned(rows, ">><<"))
    for panel in listed:
        yield from islice(lines, len(panel.effects) + 1)
        yield from (_aside(text, 4) for text in (panel.remark, *panel.notes) if text)


def _posteriors(view: View) -> Lines:
    if listed := beliefs(view):
        yield _heading("Posteriors")
    for belief in listed:
        yield _aside(f"{belief.title}: {belief.remark}", style="")
        yield from (_aside(text, 4) for text in (belief.summary, belief.note) if text)


def _trend(view: View) -> Lines:
    rows = []
    for result in panels.whole_results(view.card):
        days = view.history.lifts.get((result.metric, result.variant), [])
        points = [(point.day, point.lift) for point in days if point.lift is not None]
        if len(points) > 1 and panels.is_leading(view, result):
            shown = points[:: -math.ceil(len(points) / _MOST_SPARKS)][::-1]
            lifts = [lift for _, lift in shown]
            span = f"{figures.lift(lifts[0])} on {shown[0][0][5:]} → {figures.lift(lifts[-1])}"
            rows.append((f"  {panels.title_of(view, result)}", _sparkline(lifts), span))
    if rows:
        yield _heading("Lift by day")
        yield from _aligned(rows, "><")


def _sparkline(lifts: list[float]) -> str:
    """Its scale holds 0, so that a steady lift looks steady."""
    low, high = min(0, *lifts), max(0, *lifts)
    return "".join(_SPARKS[round((lift - low) / (high - low or 1) * (len(_SPARKS) - 1))] for lift in lifts)


def _sources(view: View) -> Lines:
    yield Text()
    yield from (_text(f"{key}: {value}", "dim") for key, value in view.sources.design.items())
    yield _text(overview.provenance(view), "dim")
