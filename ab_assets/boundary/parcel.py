"""A tally describes a set of units. A parcel is a region's tally for one experiment and day, fit to leave."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property, reduce
from operator import add
from typing import Literal, NamedTuple, TypeVar

from ab_assets.metrics.summary import Key, Summary, Totals, add_counts, add_totals
from ab_assets.stats.sample_ratio import Counts

Segment = tuple[str, str | None]  # column and value
Cells = dict[Segment | None, list[Summary]]  # one summary for each arm; None stands for all units
Omission = Literal["withheld", "unsupplied"]
Value = TypeVar("Value")

ANY_DAY = ""  # stands for the day of assignment, where another system does not give it


def add_arms(left: list[Summary], right: list[Summary]) -> list[Summary]:
    return [a + b for a, b in zip(left, right, strict=True)]


def _united(
    left: Mapping[Key, Value], right: Mapping[Key, Value], join: Callable[[Value, Value], Value]
) -> dict[Key, Value]:
    return {**left, **{key: join(left[key], value) if key in left else value for key, value in right.items()}}


def _add_cells(left: Cells, right: Cells) -> Cells:
    return _united(left, right, add_arms)


class Tails(NamedTuple):
    """The values to which a region brought in its most extreme units. None where that changed nothing."""

    low: float | None = None
    high: float | None = None

    def hold(self, value: float) -> bool:
        """Whether folding can have changed a figure that has this value."""
        return (self.low is not None and value <= self.low) or (self.high is not None and value >= self.high)


@dataclass(frozen=True)
class MetricTally:
    """One metric's summaries."""

    strata: dict[int, Cells]
    values: Totals[str] = field(default_factory=dict)  # for each measure: rows counted, and NULLs among them
    partial: bool = False  # a stratum in which too few units have finished the window stays in the region
    folded: Tails = field(default_factory=Tails)  # of one region, so a sum has none

    @cached_property
    def cells(self) -> Cells:
        """Over all strata, without weights."""
        return reduce(_add_cells, self.strata.values())

    @property
    def whole(self) -> dict[int, list[Summary]]:
        """Each stratum's arms, over all segments."""
        return {stratum: cells[None] for stratum, cells in self.strata.items()}

    def __add__(self, other: MetricTally) -> MetricTally:
        strata = dict(sorted(_united(self.strata, other.strata, _add_cells).items()))
        return MetricTally(strata, add_totals(self.values, other.values), self.partial or other.partial)


@dataclass(frozen=True)
class Stratum:
    """How many units share one planned split. Without a trigger, all that are assigned have entered."""

    entered: Counts
    assigned: Totals[str]  # by day

    @classmethod
    def undated(cls, units: Counts) -> Stratum:
        return cls(units, {ANY_DAY: units})

    @property
    def all_assigned(self) -> Counts:
        return reduce(add_counts, self.assigned.values(), (0,) * len(self.entered))

    def __add__(self, other: Stratum) -> Stratum:
        return Stratum(add_counts(self.entered, other.entered), add_totals(self.assigned, other.assigned))


@dataclass(frozen=True)
class Matches:
    """How well a source's ids, since the start, match the units'."""

    days: Totals[str]  # rows with an id, and those of them that belong to a unit
    foreign_ids: int | None  # how many ids it has, as long as none of them has any assignment

    def __add__(self, other: Matches) -> Matches:
        foreign = (
            None if self.foreign_ids is None or other.foreign_ids is None else self.foreign_ids + other.foreign_ids
        )
        return Matches(add_totals(self.days, other.days), foreign)


@dataclass(frozen=True)
class Tally:
    """Regions, shards and pseudo-regions are all disjoint sets of units, joined by this one `+`."""

    units: Counts  # that have entered, in all strata
    mixed_units: int = 0
    unknown_variants: int = 0
    tables: Totals[str] = field(default_factory=dict)  # rows, and rows without an id
    metrics: dict[str, MetricTally] = field(default_factory=dict)  # by fingerprint
    strata: dict[int, Stratum] = field(default_factory=dict)  # by their place in the experiment's `splits`
    left_out: int = 0  # the mixed units that have no first variant
    homeless: int = 0  # units whose `home` names no region, so that none enrols them
    matches: dict[str, Matches] = field(default_factory=dict)  # by source
    lookups: Totals[str] = field(default_factory=dict)  # for "table.lookup": rows, and rows without a match

    @property
    def assigned(self) -> Counts:
        return reduce(add_counts, (stratum.all_assigned for stratum in self.strata.values()), (0,) * len(self.units))

    def __add__(self, other: Tally) -> Tally:
        return Tally(
            units=add_counts(self.units, other.units),
            mixed_units=self.mixed_units + other.mixed_units,
            unknown_variants=self.unknown_variants + other.unknown_variants,
            tables=add_totals(self.tables, other.tables),
            metrics=_united(self.metrics, other.metrics, add),
            strata=dict(sorted(_united(self.strata, other.strata, add).items())),
            left_out=self.left_out + other.left_out,
            homeless=self.homeless + other.homeless,
            matches=_united(self.matches, other.matches, add),
            lookups=add_totals(self.lookups, other.lookups),
        )


@dataclass(frozen=True)
class Parcel:
    region: str
    experiment: str
    day: date
    definition: str
    tally: Tally | None  # None: an arm is too small, so the region withholds them all
    sample_ratio_holds: bool = True  # all that is said of the units that stay in the region
    omitted: dict[str, Omission] = field(default_factory=dict)  # metrics, by fingerprint
    segmented: bool = True
    kept_back: tuple[int, ...] = ()  # the strata that stay in the region while others leave
