"""A published verdict that was changed afterwards, by restated rows or an edit.

It is stored beside the scorecard, so that the same parcels always give the same stored scorecard.
"""

from typing import NamedTuple

from ab_assets.documents import Document
from ab_assets.scorecard.card import Verdict


class Revision(NamedTuple):
    day: str
    was: Verdict  # when it was first published
    now: Verdict
    cause: str

    @property
    def sentence(self) -> str:
        return f"The verdict of {self.day} changed from {self.was} to {self.now}, since {self.cause}."


def revision_of(stored: Document) -> Revision | None:
    return Revision(**stored["revision"]) if stored.get("revision") else None


def revision(stored: Document, replaced: Document, previous: Document) -> Document | None:
    """What to add as `revision` to a document that is about to be stored.

    `replaced` is what was stored for its day, and `previous` for the day before. Either may be empty.
    """
    day, verdict = stored["scorecard"]["day"], stored["scorecard"]["verdict"]
    if replaced:
        known = revision_of(replaced)
        known = known if known and known.day == day else None
        if known and known.now == verdict:
            return known._asdict()
        was = known.was if known else replaced["scorecard"]["verdict"]
        if was != verdict:
            return Revision(day, was, verdict, _cause(stored, replaced))._asdict()
    # Somebody may have acted on a `ship` or `stop`, so later days go on saying that it was taken back.
    earlier = revision_of(previous)
    return earlier._asdict() if earlier and earlier.was in ("ship", "stop") and earlier.was != verdict else None


def _cause(stored: Document, replaced: Document) -> str:
    new, old = stored["sources"], replaced["sources"]
    if not replaced["scorecard"].get("rule"):
        return "it was first reached by the rule of an earlier release"
    if edited := [name for name, own in new["metrics"].items() if old["metrics"].get(name, own) != own]:
        return f"the definition of {' and '.join(edited)} was edited"
    parcels = [[region["parcel"] for region in sources["regions"]] for sources in (new, old)]
    if new["metrics"] == old["metrics"] and parcels[0] != parcels[1]:
        return "its rows were restated"
    return "the experiment was edited, or an earlier day restated"


def with_revision(stored: Document) -> Document:
    """The scorecard of a stored document, with its revision among the cautions."""
    card, changed = stored["scorecard"], revision_of(stored)
    return dict(card, cautions=[*card["cautions"], changed.sentence]) if changed else dict(card)
