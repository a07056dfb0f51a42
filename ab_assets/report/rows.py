"""A scorecard as a flat table at full precision, one row a result: for CSV, pandas and `export`."""

import csv
import io
import re
from collections.abc import Iterator
from operator import attrgetter

from ab_assets.report.text import printable
from ab_assets.scorecard.card import Card, Result

Cell = str | float | bool | None

_OF_THE_CARD = ("experiment", "day", "scope", "verdict")
_SUBJECT = ("metric", "variant", "segment", "segment_value", "kind", "role", "better", "outcome")
_OF_A_COMPARISON = (
    *("diff", "se", "z", "p", "low", "high", "lift", "lift_low", "lift_high", "detectable", "detectable_lift"),
    *("p_sequential", "low_sequential", "high_sequential", "p_regions_differ"),
)
_OF_A_POSTERIOR = ("prob_greater", "prob_better", "expected_loss")
_OF_THE_RULE = ("threshold", "margin", "worst_lift", "variance_removed")
_ARMS = ("control", "treatment")
_FORMULA_STARTS = ("=", "+", "-", "@")
_NEGATIVE_NUMBER = re.compile(r"-\d+(\.\d+)?")

# Each column, with Arrow's name for its type. New ones go at the end, since programs may read by position.
TYPES = {
    **dict.fromkeys((*_OF_THE_CARD, *_SUBJECT), "string"),
    **{
        f"{arm}_{key}": "int64" if key == "units" else "float64"
        for arm in _ARMS
        for key in ("units", "value", "sd", "se")
    },
    **dict.fromkeys((*_OF_A_COMPARISON, *_OF_A_POSTERIOR), "float64"),
    "note": "string",
    **dict.fromkeys((*_OF_THE_RULE, "control_adjusted", "treatment_adjusted"), "float64"),
    **dict.fromkeys(("control_assigned", "treatment_assigned", "days_left"), "int64"),
    **dict.fromkeys(("clear", "futile"), "bool"),
    **dict.fromkeys(("arm_verdict", "winner", "control_steps", "treatment_steps", "cautions"), "string"),
}
COLUMNS = tuple(TYPES)
_of_an_arm = attrgetter("units", "value", "sd", "se")
_of_a_comparison = attrgetter(*_OF_A_COMPARISON)
_of_the_rule = attrgetter(*_OF_THE_RULE, "control.adjusted", "treatment.adjusted")


def rows(card: Card) -> list[tuple[Cell, ...]]:
    """Each in the order of `COLUMNS`."""
    return [tuple(_cells(card, result)) for result in card.results]


def _cells(card: Card, result: Result) -> Iterator[Cell]:
    posterior = result.posterior if result.posterior and result.posterior["sound"] else {}
    assigned = {} if result.segment else card.assigned or {}
    arm = card.arms.get(result.variant)
    yield from (card.experiment, card.day, card.scope, card.verdict, result.metric, result.variant)
    yield from next(iter(result.segment.items())) if result.segment else (None, None)
    yield from (result.kind, result.role, result.better, result.outcome)
    yield from (*_of_an_arm(result.control), *_of_an_arm(result.treatment), *_of_a_comparison(result))
    yield from (*map(posterior.get, _OF_A_POSTERIOR), result.note, *_of_the_rule(result))
    yield from (assigned.get(next(iter(card.units))), assigned.get(result.variant), card.days_left)
    yield from (result.clear, card.futile, arm.verdict if arm else None, card.winner)
    yield from (str(own.steps) if own.steps else None for own in (result.control, result.treatment))
    yield " ".join(card.cautions) or None


def csv_text(card: Card) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(COLUMNS)
    writer.writerows([_inert(cell) if isinstance(cell, str) else cell for cell in row] for row in rows(card))
    return text.getvalue()


def _inert(text: str) -> str:
    """A spreadsheet runs a cell that begins like a formula, unless an apostrophe comes first."""
    text = printable(text)
    is_formula = text.lstrip().startswith(_FORMULA_STARTS) and not _NEGATIVE_NUMBER.fullmatch(text)
    return f"'{text}" if is_formula else text
