"""What a reader must know beside the verdict, as sentences."""

from collections.abc import Iterator

from ab_assets.scorecard.card import Card
from ab_assets.scorecard.history import Past
from ab_assets.scorecard.verdict import changes, size


def verdict_cautions(card: Card, past: Past) -> Iterator[str]:
    if card.verdict != "unhealthy":
        yield from _other_arms(card)
        yield from _harm_in_regions(card)
        yield from _harm_within_margins(card)
    if withheld := card.health["withheld"]["message"]:
        yield f"Not every region is counted: {withheld}."
    if past.decided and card.verdict not in (past.decided[1], "unhealthy"):
        day, verdict = past.decided
        yield f"The verdict was {verdict} on {day}, and the days since have changed it."


def _other_arms(card: Card) -> Iterator[str]:
    deciding = [result for result in card.whole if result.role]
    for variant, arm in card.arms.items():
        worse = [result for result in deciding if result.variant == variant and result.outcome == "worse"]
        if arm.verdict == "stop" and card.verdict != "stop":
            yield f"Stop {variant}: {changes(worse)} there."
        elif arm.verdict == "ship" and variant != card.winner:
            yield (
                f"{variant} could ship too. {card.winner} gains more on {deciding[0].metric}, "
                "but the two were not tested against each other."
            )


def _harm_within_margins(card: Card) -> Iterator[str]:
    for result in card.whole:
        if result.margin and result.clear and result.outcome == "worse":
            yield f"In {result.variant}, {result.metric} is within its margin, but significant harm always gives stop."


def _harm_in_regions(card: Card) -> Iterator[str]:
    for result in card.whole:
        if result.role and result.outcome != "worse":
            for own in result.by_region:
                if own.outcome == "worse":
                    harm = size(result, own.lift, own.diff)
                    yield f"In {own.region} alone, {result.metric} ({harm}) is significantly worse in {result.variant}."
