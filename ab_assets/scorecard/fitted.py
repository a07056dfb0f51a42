"""A day's posteriors, as they are stored beside its scorecard and joined to it on reading."""

from collections.abc import Iterable
from typing import NamedTuple

from ab_assets.documents import Document


class FittedResult(NamedTuple):
    """What fitting adds to one treatment's result for all units."""

    metric: str
    variant: str
    posterior: Document | None
    note: str | None = None


def as_document(results: Iterable[FittedResult]) -> Document:
    return {"results": [result._asdict() for result in results]}


def with_posteriors(card: Document, fitted: Document) -> None:
    """Set the posteriors of a scorecard's results, and append their notes, in place."""
    whole = {(result["metric"], result["variant"]): result for result in card["results"] if not result["segment"]}
    for each in (FittedResult(**stored) for stored in fitted["results"]):
        result = whole[each.metric, each.variant]
        result["posterior"] = each.posterior
        add_note(result, each.note)


def add_note(result: Document, note: str | None) -> None:
    result["note"] = " ".join(filter(None, [result["note"], note])) or None
