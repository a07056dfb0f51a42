"""The keys of an experiment that say how its verdict is reached."""

from __future__ import annotations

from pydantic import Field

from ab_assets.config.section import Section
from ab_assets.config.values import (
    Names,
)


class DecisionConfig(Section):
    goals: Names = Field((), description="Metrics that must improve for `ship`.")
    guardrails: Names = Field((), description="Metrics that must not get worse.")
    planned_units: int = Field(10_000, ge=1, description="The size at which the sequential test is sharpest.")

    @property
    def decision(self) -> tuple[object, ...]:
        """The values of all these keys, for a fingerprint."""
        return tuple(getattr(self, key) for key in DecisionConfig.model_fields)
