"""Numbers as people read them, in every format. A figure that is missing is a dash."""

import math
from collections.abc import Sequence
from datetime import UTC, datetime

MISSING = "–"
_SMALLEST_P = 0.0001
_DIGITS_OF_A_DOUBLE = 17


def _exponent(value: float, digits: int) -> int:
    return int(f"{value:.{digits - 1}e}".partition("e")[2])


def number(value: float, digits: int = 4, sign: str = "") -> str:
    """At least `digits` significant digits, and all those before the point."""
    if value == 0:
        return "0"
    exponent = _exponent(value, digits)
    if -7 < exponent < 15:
        return f"{value:{sign},.{max(digits - 1 - exponent, 0)}f}"
    return f"{value:{sign}.{digits - 1}e}"


def values(listed: Sequence[float | None], *, share: bool = False, beside: Sequence[float | None] = ()) -> list[str]:
    """With as many digits as it takes for values that differ to look different. Shares are percentages.

    They get the decimal places of those that they stand `beside`.
    """
    scale, unit = (100, "%") if share else (1, "")
    known = {value: value * scale for value in listed if value is not None}
    others = [value * scale for value in beside if value is not None]
    for digits in range(4, _DIGITS_OF_A_DOUBLE + 1):
        texts = _alike([*known.values(), *others], digits)[: len(known)]
        if len({float(text.replace(",", "")) for text in texts}) == len(known):
            break
    shown = dict(zip(known, texts, strict=True))
    return [MISSING if value is None else shown[value] + unit for value in listed]


def _alike(listed: list[float], digits: int) -> list[str]:
    """To the same decimal place, unless that would leave a small one under two digits."""
    if all(value % 1 == 0 and abs(value) < 1e15 for value in listed):
        return [number(value, 1) for value in listed]
    largest = _exponent(max(map(abs, listed)), digits)
    return [number(value, max(digits - largest + _exponent(value, digits), 2)) for value in listed]


def difference(value: float | None, *, share: bool = False) -> str:
    """That of two shares is in percentage points."""
    if value is None:
        return MISSING
    return f"{number(value * 100, 3, '+')} pp" if share else number(value, 3, "+")


def lift(value: float | None) -> str:
    if value is None:
        return MISSING
    size = abs(value)
    return f"{number(value * 100, 1 if size < 0.001 else 2, '+')}%" if size < 0.01 or size >= 10 else f"{value:+.1%}"


def setting(share: float) -> str:
    """A share from the config, such as a margin, as it was written there."""
    return f"{100 * share:g}%"


def round_up(size: float, steps: Sequence[float] = (1, 2, 5)) -> float:
    """To one of `steps` times a power of ten, for an axis."""
    power = 10.0 ** math.floor(math.log10(size))
    return next((step * power for step in steps if step * power >= size), 10 * power)


def tick(value: float) -> str:
    """A round lift, on an axis."""
    return f"{value * 100:+.3g}%" if 0 < abs(value) < 10 else lift(value) if value else "0"


def p_value(p: float | None) -> str:
    if p is None:
        return MISSING
    return f"<{_SMALLEST_P}" if p < _SMALLEST_P else f"{p:.{4 if p < 0.01 else 3 if p < 0.1 else 2}f}"


def p_and_threshold(p: float, threshold: float) -> tuple[str, str]:
    """With as many digits as it takes to see which is smaller."""
    if p < _SMALLEST_P <= threshold:
        return p_value(p), number(threshold, 2)
    for digits in range(2, _DIGITS_OF_A_DOUBLE + 1):
        first, second = (
            number(own, digits) if own >= _SMALLEST_P else f"{own:.{digits - 1}e}" for own in (p, threshold)
        )
        if (float(first) < float(second)) == (p < threshold) and (first != second or p == threshold):
            break
    return first, second


def p_clause(p: float) -> str:
    return f"p {p_value(p)}" if p < _SMALLEST_P else f"p = {p_value(p)}"


def chance(probability: float) -> str:
    """Draws never make anything certain."""
    return ">99.9%" if probability > 0.999 else "<0.1%" if probability < 0.001 else f"{probability:.1%}"


def duration(hours: float) -> str:
    if hours > 72:
        return f"{hours / 24:,.0f} days"
    return f"{max(hours * 60, 1):.0f} min" if 0 < hours < 1 else f"{round(hours, 1):g} h"


def moment(time: datetime) -> str:
    return f"{time.astimezone(UTC):%Y-%m-%d %H:%M} UTC"


def count(how_many: int, noun: str) -> str:
    return f"{how_many:,} {noun}{'s' * (how_many != 1)}"
