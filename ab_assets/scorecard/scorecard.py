"""A stored scorecard, as people and programs get it."""

import copy
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Self

from ab_assets.documents import Document
from ab_assets.scorecard.revisions import with_revision
from ab_assets.scorecard.standing import Standing
from ab_assets.scorecard.store import ScorecardStore

_OF_A_TREND = ("diff", "low", "high", "lift", "lift_low", "lift_high", "p", "p_sequential", "outcome")


@dataclass(frozen=True)
class StoredScorecard:
    store: ScorecardStore
    card: Document
    sources: Document  # when it was merged, from which parcels, how late they were, and the metrics' definitions
    standing: Standing | None = None  # of its experiment today; a region's scorecard has none

    @classmethod
    def open(cls, store: ScorecardStore, day: date, standing: Standing | None = None) -> Self | None:
        if not (stored := store.read(day)):
            return None
        decision = store.decided.get("decision")
        card = with_revision(stored) | {"decision": decision if decision and decision["day"] == str(day) else None}
        return cls(store, card, stored["sources"], standing)

    def to_dict(self) -> Document:
        return copy.deepcopy(self.card)

    @cached_property
    def trend(self) -> dict[tuple[str, str], list[Document]]:
        """For each metric and treatment, its effect on each day up to this one."""
        trend: dict[tuple[str, str], list[Document]] = {}
        for day in self.store.days():
            if str(day) <= self.card["day"]:
                for result in self.store.read_whole(day).get("scorecard", {}).get("results", ()):
                    if not result["segment"]:
                        point = {"day": str(day), **{key: result[key] for key in _OF_A_TREND}}
                        trend.setdefault((result["metric"], result["variant"]), []).append(point)
        return trend
