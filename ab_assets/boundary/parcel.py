"""A tally describes a set of units. A parcel is a region's tally for one experiment and day, fit to leave."""

from __future__ import annotations

from dataclasses import dataclass, field
from datetime import date
from typing import Literal

from ab_assets.metrics.summary import Summary, Totals, add_totals

Segment = tuple[str, str | None]  # column and value
Cells = dict[Segment | None, list[Summary]]  # one summary for each arm; None stands for all units
Omission = Literal["withheld", "unsupplied"]


def add_arms(left: list[Summary], right: list[Summary]) -> list[Summary]:
    return [a + b for a, b in zip(left, right, strict=True)]


@dataclass(frozen=True)
class MetricTally:
    cells: Cells
    values: Totals[str] = field(default_factory=dict)  # for each reading: rows counted, and NULLs among them

    def __add__(self, other: MetricTally) -> MetricTally:
        cells = dict(self.cells)
        for segment, arms in other.cells.items():
            cells[segment] = add_arms(cells[segment], arms) if segment in cells else arms
        return MetricTally(cells, add_totals(self.values, other.values))


@dataclass(frozen=True)
class Tally:
    """Regions, shards and pseudo-regions are all disjoint sets of units, joined by this one `+`."""

    units: tuple[int, ...]
    mixed_units: int = 0
    unknown_variants: int = 0
    tables: Totals[str] = field(default_factory=dict)  # rows, and rows without an id
    metrics: dict[str, MetricTally] = field(default_factory=dict)  # by fingerprint

    def __add__(self, other: Tally) -> Tally:
        metrics = dict(self.metrics)
        for key, metric in other.metrics.items():
            metrics[key] = metrics[key] + metric if key in metrics else metric
        return Tally(
            tuple(a + b for a, b in zip(self.units, other.units, strict=True)),
            self.mixed_units + other.mixed_units,
            self.unknown_variants + other.unknown_variants,
            add_totals(self.tables, other.tables),
            metrics,
        )


@dataclass(frozen=True)
class Parcel:
    region: str
    experiment: str
    day: date
    definition: str
    tally: Tally | None  # None: an arm is too small, so the region withholds them all
    sample_ratio_holds: bool = True  # all that a withheld region says
    omitted: dict[str, Omission] = field(default_factory=dict)  # metrics, by fingerprint
    segmented: bool = True
