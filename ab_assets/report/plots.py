"""The geometry of the plots, in percent of their width and height. `templates/plots.html` draws them."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from itertools import groupby

from ab_assets import figures
from ab_assets.report import panels
from ab_assets.report.posteriors import Belief
from ab_assets.report.view import Lift, View
from ab_assets.scorecard.card import Result

_MOST_MARKS = 45  # on a trend; more would run together

Tick = tuple[float, str]


@dataclass(frozen=True)
class Scale:
    first: float
    last: float

    def __call__(self, value: float) -> float:
        return (value - self.first) / (self.last - self.first or 1) * 100


@dataclass(frozen=True)
class Density:
    curves: list[str]  # SVG points of the control, then of the treatment
    ticks: list[Tick]


@dataclass(frozen=True)
class Trend:
    title: str
    leading: bool
    remark: str
    lines: list[str]  # SVG points; a day without a figure breaks the line
    bands: list[str]
    marks: list[tuple[float, float, str]]  # x, y and outcome
    ticks: list[Tick]
    first: str
    last: str


def density(belief: Belief) -> Density:
    curves = belief.curves
    x = Scale(min(curve.x[0] for curve in curves), max(curve.x[-1] for curve in curves))
    y = Scale(1.05 * max(max(curve.y) for curve in curves), 0)
    outlines = [[(c.x[0], 0), *zip(c.x, c.y, strict=True), (c.x[-1], 0)] for c in curves]
    step = figures.round_up((x.last - x.first) / 5)
    rates = [step * n for n in range(int(x.first / step), int(x.last / step) + 1) if 5 < x(step * n) < 95]
    labels = [f"{rate * 100:.12g}%" for rate in rates]
    return Density(
        [_points(line, x, y) for line in outlines],
        [(round(x(rate), 2), label) for rate, label in zip(rates, labels, strict=True)],
    )


def trends(view: View) -> list[Trend]:
    series = [(r, view.history.lifts.get((r.metric, r.variant), [])) for r in panels.whole_results(view.card)]
    return [_trend(view, r, days) for r, days in series if sum(day.lift is not None for day in days) > 1]


def _trend(view: View, result: Result, points: list[Lift]) -> Trend:
    days = [date.fromisoformat(point.day).toordinal() for point in points]
    lifts, lows, highs = (
        list(zip(days, column, strict=True))
        for column in zip(*((point.lift, point.low, point.high) for point in points), strict=True)
    )
    known = [(day, p.lift, p.outcome) for day, p in zip(days, points, strict=True) if p.lift is not None]
    # The first days' intervals are so wide that they would flatten the rest, so they may run off the plot.
    settled = [end or 0 for day, end in (*lows, *highs) if day >= known[len(known) // 4][0]]
    shown = [0, *settled, *(lift for _, lift, _ in known)]
    step = figures.round_up((max(shown) - min(shown) or 0.01) / 4)
    levels = range(math.floor(min(shown) / step), max(math.ceil(max(shown) / step), 1) + 1)
    x, y = Scale(days[0], days[-1]), Scale(levels[-1] * step, levels[0] * step)
    marked = known[:: -math.ceil(len(known) / _MOST_MARKS)]
    return Trend(
        panels.title_of(view, result),
        panels.is_leading(view, result),
        _since(points),
        [_points(run, x, y) for run in _runs(lifts)],
        [_points([*high, *reversed(low)], x, y) for low, high in zip(_runs(lows), _runs(highs), strict=True)],
        [(x(day), y(lift), (view.trusted and outcome) or "") for day, lift, outcome in marked],
        [(round(y(level * step), 2), figures.tick(level * step)) for level in levels],
        points[0].day,
        points[-1].day,
    )


def _since(points: list[Lift]) -> str:
    outcome, run = next(groupby(reversed(points), lambda point: point.outcome))
    return f"Significantly {outcome} since {list(run)[-1].day}." if outcome else ""


def _runs(figures_by_day: list[tuple[int, float | None]]) -> list[list[tuple[int, float]]]:
    """The stretches of days that have a figure."""
    runs = groupby(figures_by_day, lambda point: point[1] is not None)
    return [[(day, figure or 0) for day, figure in run] for known, run in runs if known]


def _points(points: Iterable[tuple[float, float]], x: Scale, y: Scale) -> str:
    return " ".join([f"{x(right):.1f},{y(up):.1f}" for right, up in points])
