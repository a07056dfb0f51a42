"""The keys of an experiment that say how its verdict is reached."""

from __future__ import annotations

from pydantic import Field, ValidationInfo, field_validator

from ab_assets.config.section import Section
from ab_assets.config.values import Name, Names, Share

DEFAULT_ALPHA = 0.05
LOWEST_ALPHA, HIGHEST_ALPHA = 0.0001, 0.5


class DecisionConfig(Section):
    goals: Names = Field((), description="Metrics that must improve for `ship`.")
    guardrails: Names = Field((), description="Metrics that must be clear of harm for `ship`.")
    margins: dict[Name, Share] = Field(
        default_factory=dict,
        description="For a guardrail, the harm that would be acceptable, relative to the control, such as 3%.",
    )
    alpha: Share = Field(
        DEFAULT_ALPHA, description="The chance of a false verdict over all looks: half for `ship`, half for `stop`."
    )
    effect: Share | None = Field(
        None, description="The smallest lift of a goal worth finding, such as 2%. Gives days left and futility advice."
    )
    planned_units: int | None = Field(
        None,
        ge=1,
        description="The size at which the always-valid test is sharpest. Default: 14 times the first day's units.",
    )

    @field_validator("margins")
    @classmethod
    def _of_guardrails(cls, margins: dict[str, float], info: ValidationInfo) -> dict[str, float]:
        for metric in margins:
            if metric not in info.data.get("guardrails", margins):
                raise ValueError(f"`{metric}` is not a guardrail. Add it to `guardrails`, or remove its margin")
        if 0 in margins.values():
            raise ValueError("a margin of 0 would need the guardrail to improve. Write the acceptable harm, such as 1%")
        return margins

    @field_validator("alpha")
    @classmethod
    def _within_reason(cls, alpha: float) -> float:
        if not LOWEST_ALPHA <= alpha <= HIGHEST_ALPHA:
            raise ValueError(
                f"write the chance of a false verdict, from {LOWEST_ALPHA} to {HIGHEST_ALPHA}, such as 0.05"
            )
        return alpha

    @field_validator("effect")
    @classmethod
    def _of_a_goal(cls, effect: float | None, info: ValidationInfo) -> float | None:
        if effect == 0:
            raise ValueError("write a lift above 0, such as 2%")
        if effect and not info.data.get("goals", True):
            raise ValueError("this is the lift of a goal. Name one in `goals`")
        return effect

    @property
    def decision(self) -> tuple[object, ...]:
        """The values of all these keys, for a fingerprint."""
        return tuple(getattr(self, key) for key in DecisionConfig.model_fields)
