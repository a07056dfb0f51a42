"""All that a metric needs to know of a set of units. Disjoint sets merge with `+`, in any order."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

import numpy as np

from ab_assets.stats.batches import BatchCounts
from ab_assets.stats.frequencies import Frequencies
from ab_assets.stats.moments import Moments

Key = TypeVar("Key")
Totals = dict[Key, tuple[int, ...]]
Dummy = tuple[str, str]  # a covariate that is 1 for the units with one value of a column; "" stands for NULL


@dataclass(frozen=True, eq=False)
class Summary:
    """A part that one side lacks is missing from the merge too: it would describe only some of the units."""

    moments: Moments
    distribution: Frequencies | None = None  # rank sums for each bucket
    unit_batches: BatchCounts | None = None
    named_batches: Totals[str] | None = None  # units, successes and trials for each day or column value
    dummies: tuple[Dummy, ...] = ()  # what the last measures of the moments are, in ascending order
    # These stay in the region, which decides by them what may leave. So do any totals of a batch past its third.
    nonzero: tuple[int, ...] = ()  # in a segment: for each measure, the units with a value other than 0
    dummy_nonzero: Totals[Dummy] = field(default_factory=dict)  # each dummy's units, then the same counts of them

    @property
    def ranks(self) -> Frequencies:
        """The distribution, for the kinds that always have one."""
        assert self.distribution is not None
        return self.distribution

    def with_dummies(self, dummies: Sequence[Dummy], renamed: Mapping[Dummy, Dummy] | None = None) -> Summary:
        """The same units under other dummies. Its own keep their names unless `renamed`, and add up where they meet."""
        if tuple(dummies) == self.dummies and not renamed:
            return self
        plain = len(self.moments.means) - len(self.dummies)
        weights = np.zeros((plain + len(dummies), len(self.moments.means)))
        weights[:plain, :plain] = np.eye(plain)
        places = {dummy: place for place, dummy in enumerate(dummies, plain)}
        for place, dummy in enumerate(self.dummies, plain):
            if (name := (renamed or {}).get(dummy, dummy)) in places:
                weights[places[name], place] = 1
        return replace(self, moments=self.moments.combined(weights), dummies=tuple(dummies))

    def __add__(self, other: Summary) -> Summary:
        dummies = dummies_of([self, other])
        named = self.named_batches, other.named_batches
        return Summary(
            self.with_dummies(dummies).moments + other.with_dummies(dummies).moments,
            self.distribution and other.distribution and self.distribution + other.distribution,
            self.unit_batches and other.unit_batches and self.unit_batches + other.unit_batches,
            None if named[0] is None or named[1] is None else add_totals(named[0], named[1]),
            dummies,
            add_counts(self.nonzero, other.nonzero),
            add_totals(self.dummy_nonzero, other.dummy_nonzero),
        )


def dummies_of(summaries: Iterable[Summary]) -> tuple[Dummy, ...]:
    return tuple(sorted({dummy for summary in summaries for dummy in summary.dummies}))


def add_counts(left: tuple[int, ...], right: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(a + b for a, b in zip(left, right, strict=True))


def add_totals(left: Mapping[Key, tuple[int, ...]], right: Mapping[Key, tuple[int, ...]]) -> Totals[Key]:
    merged = dict(left)
    for key, totals in right.items():
        merged[key] = add_counts(merged[key], totals) if key in merged else totals
    return merged
