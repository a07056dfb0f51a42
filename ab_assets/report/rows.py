"""A scorecard as a flat table at full precision, one row a result: for CSV and pandas."""

import csv
import io
import re

from ab_assets.documents import Document
from ab_assets.report.text import printable

_OF_THE_CARD = ("experiment", "day", "scope", "verdict")
_OF_AN_ARM = ("units", "value", "sd", "se")
_OF_A_COMPARISON = (
    *("diff", "se", "z", "p", "low", "high", "lift", "lift_low", "lift_high", "detectable", "detectable_lift"),
    *("p_sequential", "low_sequential", "high_sequential", "p_regions_differ"),
)
_OF_A_POSTERIOR = ("prob_greater", "prob_better", "expected_loss")
_FORMULA_STARTS = ("=", "+", "-", "@")
_NEGATIVE_NUMBER = re.compile(r"-\d+(\.\d+)?")

FIGURES = (
    *(f"{arm}_{key}" for arm in ("control", "treatment") for key in _OF_AN_ARM),
    *_OF_A_COMPARISON,
    *_OF_A_POSTERIOR,
)
COLUMNS = (
    *_OF_THE_CARD,
    *("metric", "variant", "segment", "segment_value", "kind", "role", "better", "outcome"),
    *FIGURES,
    "note",
)


def rows(card: Document) -> list[Document]:
    return [_row(card, result) for result in card["results"]]


def _row(card: Document, result: Document) -> Document:
    segment, value = next(iter((result["segment"] or {None: None}).items()))
    posterior = result["posterior"] if result["posterior"] and result["posterior"]["sound"] else {}
    flat = {
        **result,
        **{key: card[key] for key in _OF_THE_CARD},
        **{f"{arm}_{key}": result[arm][key] for arm in ("control", "treatment") for key in _OF_AN_ARM},
        **{key: posterior.get(key) for key in _OF_A_POSTERIOR},
        "segment": segment,
        "segment_value": value,
    }
    return {column: flat.get(column) for column in COLUMNS}


def csv_text(card: Document) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(COLUMNS)
    writer.writerows([_inert(cell) if isinstance(cell, str) else cell for cell in row.values()] for row in rows(card))
    return text.getvalue()


def _inert(text: str) -> str:
    """A spreadsheet runs a cell that begins like a formula, unless an apostrophe comes first."""
    text = printable(text)
    is_formula = text.lstrip().startswith(_FORMULA_STARTS) and not _NEGATIVE_NUMBER.fullmatch(text)
    return f"'{text}" if is_formula else text
