"""The SVG that a page has hundreds of: bars and marks. A template would take several times as long over them.

Positions are percentages, so that a plot fills its box while its marks keep their size. No user's text enters.
"""

from collections.abc import Iterable

from markupsafe import Markup

from ab_assets.report.effects import Effect
from ab_assets.report.panels import place

_BELOW = '<svg y="50%"><path class="beyond" d="M1 -6l-6 6 6 6"/></svg>'
_ABOVE = '<svg x="100%" y="50%"><path class="beyond" d="M-1 -6l6 6-6 6"/></svg>'


def bar(effect: Effect, reach: float) -> Markup:
    """The lift and its interval, on an axis from minus to plus `reach`. Its row has the same in words."""
    lift, low, high = effect.result.lift, effect.result.lift_low, effect.result.lift_high
    drawn = ""
    if low is not None and high is not None:
        left, right = 100 * place(low, reach), 100 * place(high, reach)
        drawn = f'<line class="interval" x1="{left:.2f}%" x2="{right:.2f}%" y1="50%" y2="50%"/>'
    if lift is not None:
        drawn += _BELOW * (min(lift, low or lift) < -reach) + _ABOVE * (max(lift, high or lift) > reach)
        if abs(lift) <= reach:
            drawn += _mark(100 * place(lift, reach), 50, effect.outcome, 4.5)
    return Markup(f'<svg class="bar" aria-hidden="true"><line class="zero" x1="50%" x2="50%" y2="100%"/>{drawn}</svg>')


def marks(points: Iterable[tuple[float, float, str]]) -> Markup:
    """A trend's, each from its x, y and outcome."""
    return Markup("".join(_mark(x, y, outcome, 3) for x, y, outcome in points))


def _mark(x: float, y: float, outcome: str, radius: float) -> str:
    if outcome == "worse":
        half = radius + 2
        diamond = f"M0 -{half}L{half} 0 0 {half} -{half} 0z"
        return f'<svg x="{x:.2f}%" y="{y:.2f}%" class="worse"><path class="mark" d="{diamond}"/></svg>'
    return f'<circle class="mark {"better" if outcome else "open"}" cx="{x:.2f}%" cy="{y:.2f}%" r="{radius}"/>'
