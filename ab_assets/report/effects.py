"""One result in words, the same for the terminal, Markdown and HTML."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from ab_assets import figures
from ab_assets.report.text import joined
from ab_assets.scorecard.card import Result


@dataclass(frozen=True)
class Effect:
    """One row: a treatment against the control, in all, in a region or in a segment."""

    label: str
    result: Result
    trusted: bool  # an unhealthy scorecard calls nothing better or worse
    entered: int = 0  # the units in both arms, for a result that should cover them all
    beside: Sequence[Result] = ()  # those of the metric's other treatments, whose values are written alike

    @property
    def _adjusted(self) -> bool:
        return self.result.control.adjusted is not None

    @property
    def values(self) -> list[str]:
        """The control's and the treatment's: those that the lift compares."""
        return self._values(adjusted=self._adjusted)

    def _values(self, *, adjusted: bool) -> list[str]:
        arms = [self.result.control, self.result.treatment, *(other.treatment for other in self.beside)]
        values = [arm.adjusted if adjusted else arm.value for arm in arms]
        return figures.values(values[:2], share=self.result.is_share, beside=values[2:])

    @property
    def before_after(self) -> str:
        return " → ".join(self.values) + " adjusted" * self._adjusted

    @property
    def units(self) -> int:
        return self.result.control.units + self.result.treatment.units

    @cached_property
    def change(self) -> str:
        """The lift, or the difference where there is no lift."""
        return self._difference(self.result.diff) if self.result.lift is None else figures.lift(self.result.lift)

    def _difference(self, value: float | None) -> str:
        return figures.difference(value, share=self.result.is_share)

    @cached_property
    def interval(self) -> str:
        result = self.result
        if result.lift_low is not None:
            return f"{figures.lift(result.lift_low)} to {figures.lift(result.lift_high)}"
        if result.low is None:
            return ""
        return f"diff {self._difference(result.low)} to {self._difference(result.high)}"

    @cached_property
    def _test(self) -> tuple[str, str]:
        result = self.result
        if result.p is None or not result.threshold or not self.trusted:
            return figures.p_value(result.p), ""
        return figures.p_and_threshold(result.p, result.threshold)

    @property
    def p(self) -> str:
        return self._test[0]

    @property
    def needed(self) -> str:
        """What p had to be below on this day."""
        return self._test[1] and f"needed < {self._test[1]}"

    @property
    def outcome(self) -> str:
        return (self.trusted and self.result.outcome) or ""

    @property
    def finding(self) -> str:
        result = self.result
        if not self.trusted:
            return "not judged"
        if result.outcome:
            return result.outcome
        if result.p is None:
            return "no test"
        return "equal" if result.threshold and result.p < result.threshold else "not significant"

    @property
    def blocks(self) -> bool:
        """Whether it is a guardrail that stands in the way of `ship`, without being significantly worse."""
        return self.trusted and self.result.clear is False and self.outcome != "worse"

    @property
    def standing(self) -> str:
        """Whether a guardrail is clear, or else what a result that is not significant could have found."""
        result = self.result
        if not self.trusted or result.outcome == "worse":
            return ""
        if result.clear is not None:
            return ("clear" if result.clear else "not clear") + self._harm
        if result.outcome or result.detectable is None:
            return ""
        lift = result.detectable_lift
        size = self._difference(result.detectable) if lift is None else figures.lift(lift)
        return f"could detect ±{size.removeprefix('+')}"

    @property
    def _harm(self) -> str:
        result = self.result
        if result.margin is not None:
            return f"; margin {figures.setting(result.margin)}"
        if result.worst_lift is None or result.direction * result.worst_lift >= 0:
            return ""
        return f"; could be {figures.lift(result.worst_lift)}"

    @property
    def purpose(self) -> str:
        return joined(", ", self.result.role, self.result.better == "lower" and "lower is better")

    @property
    def basis(self) -> list[str]:
        """What the values rest on, where that is not simply all units as they are."""
        parts, removed = [], self.result.variance_removed
        if 0 < self.units < self.entered:
            parts.append(f"{self.units:,} of {self.entered:,} units")
        if self._adjusted:
            adjusted = f"adjusted from {' → '.join(self._values(adjusted=False))}"
            parts.append(f"{adjusted}, with {removed:.0%} less variance" if removed and removed > 0 else adjusted)
        if self._interpolated:
            parts.append("the lift is between interpolated percentiles")
        return parts

    @property
    def _interpolated(self) -> bool:
        """Whether it is a percentile, and its lift is visibly not the ratio of its two values."""
        result, control, treatment = self.result, self.result.control.value, self.result.treatment.value
        if result.control.low is None or result.diff is None or not result.se or control is None or treatment is None:
            return False
        return abs(treatment - control - result.diff) > result.se / 4
