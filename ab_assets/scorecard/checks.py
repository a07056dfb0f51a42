"""The result of a health check. Each attribute is a field of the scorecard's JSON."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self


@dataclass(frozen=True)
class Check:
    ok: bool
    message: str | None  # what is wrong, and where

    @classmethod
    def of(cls, faults: Sequence[str], **figures: Any) -> Self:
        return cls(not faults, "; ".join(faults) or None, **figures)


@dataclass(frozen=True)
class CountCheck(Check):
    count: int


@dataclass(frozen=True)
class MixedCheck(CountCheck):
    left_out: int  # those of `count` that have no first variant


@dataclass(frozen=True)
class MatchCheck(Check):
    match_rates: dict[str, float | None]  # by source: the share of its rows with an id that belong to a unit
    lookup_rates: dict[str, float | None]  # by "table.lookup": the share of the table's rows that find a match


@dataclass(frozen=True)
class RegionsCheck(Check):
    regions: list[str]  # where it fails


@dataclass(frozen=True)
class SplitCheck(RegionsCheck):
    p: float | None  # of the units that have entered, against their planned splits
    p_assigned: float | None  # the same of all that were assigned, which differs only with a trigger
    planned: dict[str, float]  # the units that each variant should have, of those that have entered
    phases: str | None  # where the split changed unannounced: a draft of the `phases` to write, as YAML
