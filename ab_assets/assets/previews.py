"""A day's scorecards as asset metadata."""

from collections import Counter
from collections.abc import Mapping
from datetime import date

import dagster as dg

from ab_assets.assets.partitions import Metadata
from ab_assets.report.markdown import markdown
from ab_assets.scorecard.store import ScorecardStore

_MOST_PREVIEWED = 5


def scorecard_metadata(stores: Mapping[str, ScorecardStore], day: date) -> Metadata:
    cards = [stored["scorecard"] for store in stores.values() if (stored := store.read(day))]
    verdicts = Counter(card["verdict"] for card in cards)
    whole = [card | {"results": [r for r in card["results"] if not r["segment"]]} for card in cards[:_MOST_PREVIEWED]]
    return {
        "experiments": len(cards),
        "verdicts": ", ".join(f"{count} {verdict}" for verdict, count in verdicts.most_common()),
        "preview": dg.MetadataValue.md("\n\n".join(map(markdown, whole))),
    }
