"""Weighting strata, the sets of units that share a planned split, so that two arms hold them in equal parts."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Generic, TypeVar

import numpy as np

from ab_assets.stats.moments import Moments

Split = tuple[Fraction, ...]  # each arm's planned share
Summarised = TypeVar("Summarised")
Other = TypeVar("Other")


@dataclass(frozen=True)
class Part(Generic[Summarised]):
    """One arm's units in one stratum, and the weight of each."""

    weight: Fraction
    units: int
    summary: Summarised

    def holding(self, summary: Other) -> "Part[Other]":
        return Part(self.weight, self.units, summary)


def pair_weights(split: Split, treatment: int) -> tuple[Fraction, Fraction]:
    """The weights of a control's and a treatment's unit. Each is the other arm's share of the two."""
    both = split[0] + split[treatment]
    return split[treatment] / both, split[0] / both


def weighted_moments(parts: Sequence[Part[Moments]]) -> Moments:
    """Moments with the parts' weighted means, and co-moments that give those means' variance by the usual formula."""
    if len(parts) == 1:
        return parts[0].summary
    count, reference = sum(part.units for part in parts), parts[0].summary
    total = sum(part.weight * part.units for part in parts)
    weights = [float(part.weight * count / total) for part in parts]
    gaps = np.array([part.summary.gap_from(reference) for part in parts])
    shift = np.multiply(weights, [part.units for part in parts]) @ gaps / count
    comoments = np.zeros_like(reference.comoments)
    for part, weight, gap in zip(parts, weights, gaps - shift, strict=True):
        comoments += weight**2 * (part.summary.comoments + part.units * np.outer(gap, gap))
    shift += reference.residuals
    means = reference.means + shift
    return Moments(count, means, shift - (means - reference.means), comoments)


def effective_units(parts: Sequence[Part[Summarised]]) -> float | None:
    """How many units of equal weight would be as precise (Kish). None where the weights are equal."""
    if len(parts) == 1:
        return None
    total = sum(part.weight * part.units for part in parts)
    return float(total**2 / sum(part.weight**2 * part.units for part in parts))
