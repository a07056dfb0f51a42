"""The geometry of the plots, in percent of their width and height. `templates/plots.html` draws them."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from itertools import groupby

from ab_assets import figures
from ab_assets.documents import Document
from ab_assets.report import effects
from ab_assets.report.posteriors import Belief
from ab_assets.scorecard.scorecard import StoredScorecard

_MOST_MARKS = 45  # on a trend; more would run together

Tick = tuple[float, str]


@dataclass(frozen=True)
class Scale:
    first: float
    last: float

    def __call__(self, value: float) -> float:
        return round((value - self.first) / (self.last - self.first or 1) * 100, 2)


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


def across(lift: float, reach: float) -> float:
    return round(effects.place(lift, reach) * 100, 2)


def density(belief: Belief) -> Density:
    curves = [arm["density"] for _, arm in belief.arms]
    x = Scale(min(curve["x"][0] for curve in curves), max(curve["x"][-1] for curve in curves))
    y = Scale(1.05 * max(max(curve["y"]) for curve in curves), 0)
    outlines = [[(c["x"][0], 0), *zip(c["x"], c["y"], strict=True), (c["x"][-1], 0)] for c in curves]
    step = figures.round_up((x.last - x.first) / 5)
    rates = [step * n for n in range(int(x.first / step), int(x.last / step) + 1) if 5 < x(step * n) < 95]
    labels = [f"{rate * 100:.12g}%" for rate in rates]
    return Density([_points(line, x, y) for line in outlines], list(zip(map(x, rates), labels, strict=True)))


def trends(scorecard: StoredScorecard) -> list[Trend]:
    card = scorecard.card
    series = [(r, scorecard.trend.get((r["metric"], r["variant"]), [])) for r in effects.whole_results(card)]
    return [_trend(card, r, days) for r, days in series if sum(day["lift"] is not None for day in days) > 1]


def _trend(card: Document, result: Document, points: list[Document]) -> Trend:
    days = [(date.fromisoformat(point["day"]).toordinal(), point) for point in points]
    known = [(day, point) for day, point in days if point["lift"] is not None]
    # The first days' intervals are so wide that they would flatten the rest, so they may run off the plot.
    settled = [point[end] or 0 for _, point in known[len(known) // 4 :] for end in ("lift_low", "lift_high")]
    shown = [0, *settled, *(point["lift"] for _, point in known)]
    step = figures.round_up((max(shown) - min(shown) or 0.01) / 4)
    levels = range(math.floor(min(shown) / step), max(math.ceil(max(shown) / step), 1) + 1)
    x, y = Scale(days[0][0], days[-1][0]), Scale(levels[-1] * step, levels[0] * step)
    bands = [
        [*((day, p["lift_high"]) for day, p in run), *((day, p["lift_low"]) for day, p in reversed(run))]
        for run in _runs(days, "lift_low")
    ]
    marked = known[:: -math.ceil(len(known) / _MOST_MARKS)]
    return Trend(
        effects.title_of(card, result),
        effects.is_leading(card, result),
        _since(points),
        [_points(((day, p["lift"]) for day, p in run), x, y) for run in _runs(days, "lift")],
        [_points(band, x, y) for band in bands],
        [(x(day), y(point["lift"]), point["outcome"] or "") for day, point in marked],
        [(y(level * step), figures.tick(level * step)) for level in levels],
        points[0]["day"],
        points[-1]["day"],
    )


def _since(points: list[Document]) -> str:
    outcome, run = next(groupby(reversed(points), lambda point: point["outcome"]))
    return f"Significantly {outcome} since {list(run)[-1]['day']}." if outcome else ""


def _runs(days: list[tuple[int, Document]], key: str) -> list[list[tuple[int, Document]]]:
    return [list(run) for known, run in groupby(days, lambda day: day[1][key] is not None) if known]


def _points(points: Iterable[tuple[float, float]], x: Scale, y: Scale) -> str:
    return " ".join(f"{x(right):g},{y(up):g}" for right, up in points)
