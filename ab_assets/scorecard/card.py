"""A scorecard as a typed value. Each attribute is a field of its JSON, under the same name."""

from __future__ import annotations

from dataclasses import dataclass, field, fields
from typing import Literal

import orjson

from ab_assets.documents import Document

Verdict = Literal["ship", "stop", "wait", "inconclusive", "unhealthy"]
Outcome = Literal["better", "worse"]
Rule = Literal["single", "spending", "always_valid"]

NO_TEST_IN_A_FOLD = "Folded tails leave no test or interval for this percentile."  # starts a result's note


@dataclass(frozen=True)
class ArmFigures:
    """One metric in one arm. All but `adjusted` are before CUPED or covariates."""

    units: int
    value: float | None
    sd: float | None
    se: float | None
    low: float | None = None  # with `high`, a percentile's own 95% interval
    high: float | None = None
    adjusted: float | None = None  # the value after CUPED or covariates
    steps: list[float] | None = None  # a funnel's: the share of units that reached each step


@dataclass(frozen=True, kw_only=True)
class Difference:
    """A treatment against the control. Intervals are 95%; they and `p` are for a single look."""

    control: ArmFigures
    treatment: ArmFigures
    diff: float | None
    se: float | None
    p: float | None
    low: float | None
    high: float | None
    lift: float | None  # `diff` over the size of the control's value
    lift_low: float | None
    lift_high: float | None
    threshold: float | None = None  # what `p` had to be below on this day, on the side where `diff` lies
    outcome: Outcome | None  # None unless significant

    def figures(self) -> Document:
        """Those that a result and a region's effect both have, by name."""
        return {own.name: getattr(self, own.name) for own in fields(Difference)}


@dataclass(frozen=True, kw_only=True)
class RegionEffect(Difference):
    """A result as one region has it alone."""

    region: str


@dataclass(frozen=True, kw_only=True)
class Subject:
    """What a result is about."""

    metric: str
    variant: str
    segment: dict[str, str | None] | None  # one column and its value
    kind: str
    is_share: bool  # its values are shares of units, shown as percentages
    role: str | None  # goal or guardrail
    better: str  # higher or lower


@dataclass(frozen=True, kw_only=True)
class Result(Difference, Subject):
    """One metric in one treatment, for all units or for a segment."""

    z: float | None
    detectable: float | None  # the smallest difference found 80% of the time by a single look
    detectable_lift: float | None
    p_sequential: float | None  # with the next two, the always-valid test
    low_sequential: float | None
    high_sequential: float | None
    z_better: float | None = None  # the size of z that is significant on this day, on each side
    z_worse: float | None = None
    margin: float | None = None  # a guardrail's acceptable harm, relative to the control
    clear: bool | None = None  # whether a guardrail allows `ship`; None for other metrics
    worst_lift: float | None = None  # the harmful end of a guardrail's lift interval
    variance_removed: float | None = None  # by CUPED or covariates, as a share
    note: str | None
    posterior: Document | None = None
    by_region: list[RegionEffect] = field(default_factory=list)
    p_regions_differ: float | None = None  # of the test that all regions have one lift

    @property
    def direction(self) -> int:
        """The sign of a difference that is a gain."""
        return 1 if self.better == "higher" else -1


@dataclass(frozen=True)
class Phase:
    """The units that share one planned split, by variant."""

    shares: dict[str, float]
    units: dict[str, int]


@dataclass(frozen=True)
class ArmVerdict:
    verdict: Verdict
    reason: str


@dataclass(frozen=True)
class RegionVerdict:
    """The verdict that a region would have had alone."""

    region: str
    units: dict[str, int]
    verdict: Verdict
    differs: bool  # from the global one
    reason: str | None = None
    winner: str | None = None


@dataclass(frozen=True)
class Levels:
    """A goal or guardrail is significant if its `p_sequential` is below `sequential` or its `p` below `fixed`.

    These are the strictest of the day; a result's own is its `threshold`.
    """

    sequential: float
    fixed: float


@dataclass(frozen=True, kw_only=True)
class Card:
    """One experiment from its start to the end of one day, in all regions or in one."""

    experiment: str
    day: str
    scope: str  # global, or the region's name
    regions: list[str]  # those whose units are counted
    start: str
    end: str | None
    units: dict[str, int]  # by variant, control first
    assigned: dict[str, int] | None = None  # where there is a trigger: `units` are those of them that entered
    weights: dict[str, float]
    phases: list[Phase] = field(default_factory=list)  # where there are any, each planned split that has units
    verdict: Verdict
    reason: str
    winner: str | None = None  # the treatment to ship
    arms: dict[str, ArmVerdict] = field(default_factory=dict)  # by treatment
    cautions: list[str] = field(default_factory=list)  # what a reader must know beside the verdict
    alpha: float = 0.05  # as it always was in format 1
    rule: Rule | None = None  # how daily looks are allowed for
    look: int | None = None  # the day's number, from 1
    looks: int | None = None  # the planned days
    effect: float | None = None  # the smallest lift worth finding. The next three need it
    units_needed: int | None = None  # in all arms, to find it 80% of the time
    days_left: int | None = None  # until there are that many
    futile: bool | None = None  # whether going on is unlikely to give `ship`
    decision: Document | None = None  # what `decide` recorded, which is added as the scorecard is read
    levels: Levels
    health: dict[str, Document]  # by check, each with `ok` and `message`
    results: list[Result]  # those of all units, then those of segments
    by_region: list[RegionVerdict] = field(default_factory=list)

    @property
    def whole(self) -> list[Result]:
        """The results that are not of a segment."""
        return [result for result in self.results if result.segment is None]

    def to_dict(self) -> Document:
        return dict(orjson.loads(orjson.dumps(self, option=orjson.OPT_SERIALIZE_NUMPY)))

    @classmethod
    def from_dict(cls, stored: Document) -> Card:
        """Reads a stored scorecard of any format: a field that format 1 lacks takes its default."""
        parts: Document = {
            "arms": {variant: ArmVerdict(**own) for variant, own in stored.get("arms", {}).items()},
            "phases": [Phase(**own) for own in stored.get("phases", ())],
            "levels": Levels(**stored["levels"]),
            "results": [_result(result) for result in stored["results"]],
            "by_region": [RegionVerdict(**own) for own in stored.get("by_region", ())],
        }
        return cls(**stored | parts)


def upgraded(stored: Document) -> Document:
    """A stored scorecard with all of today's fields."""
    return stored if "arms" in stored else Card.from_dict(stored).to_dict()


def _result(stored: Document) -> Result:
    parts: Document = {
        "is_share": stored.get("is_share", stored["kind"] == "proportion"),
        "by_region": [RegionEffect(**_with_arms(own)) for own in stored.get("by_region", ())],
    }
    return Result(**_with_arms(stored) | parts)


def _with_arms(stored: Document) -> Document:
    return stored | {arm: ArmFigures(**stored[arm]) for arm in ("control", "treatment")}
