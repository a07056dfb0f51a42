"""All that a metric needs to know of a set of units. Disjoint sets merge with `+`, in any order."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeVar

from ab_assets.stats.batches import BatchCounts
from ab_assets.stats.frequencies import Frequencies
from ab_assets.stats.moments import Moments

Key = TypeVar("Key")
Totals = dict[Key, tuple[int, ...]]


@dataclass(frozen=True, eq=False)
class Summary:
    """A part that one side lacks is missing from the merge too: it would describe only some of the units."""

    moments: Moments
    distribution: Frequencies | None = None  # rank sums for each bucket
    unit_batches: BatchCounts | None = None
    named_batches: Totals[str] | None = None  # units, successes and trials for each day or column value

    @property
    def ranks(self) -> Frequencies:
        """The distribution, for the kinds that always have one."""
        assert self.distribution is not None
        return self.distribution

    def __add__(self, other: Summary) -> Summary:
        named = self.named_batches, other.named_batches
        return Summary(
            self.moments + other.moments,
            self.distribution and other.distribution and self.distribution + other.distribution,
            self.unit_batches and other.unit_batches and self.unit_batches + other.unit_batches,
            None if named[0] is None or named[1] is None else add_totals(named[0], named[1]),
        )


def add_totals(left: Mapping[Key, tuple[int, ...]], right: Mapping[Key, tuple[int, ...]]) -> Totals[Key]:
    merged = dict(left)
    for key, totals in right.items():
        merged[key] = tuple(map(sum, zip(merged[key], totals, strict=True))) if key in merged else totals
    return merged
