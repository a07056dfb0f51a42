"""A stored scorecard, as people and programs get it."""

import copy
from dataclasses import dataclass
from datetime import date
from typing import Self

from ab_assets.documents import Document
from ab_assets.scorecard.revisions import with_revision
from ab_assets.scorecard.standing import Standing
from ab_assets.scorecard.store import ScorecardStore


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
