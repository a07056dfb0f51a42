"""Turns a table of batches into each arm's rows, or says which row is wrong."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from ab_assets.bayes.terms import MAX_TRIALS, Floats
from ab_assets.config.values import fold
from ab_assets.errors import InputError

MAX_ARMS = 10_000

_MISSING = {"", "None", "nan", "<NA>", "NaT"}  # how Python and pandas print a missing value
_TRUTH_VALUES = {"true": 1.0, "false": 0.0}
_Name = TypeVar("_Name")


def find_name(wanted: object, names: Iterable[_Name], kind: str) -> _Name:
    """The name that matches, whatever its case or surrounding spaces."""
    names = list(names)
    alike = [name for name in names if fold(str(name)) == fold(str(wanted))]
    matches = [name for name in names if name == wanted] or alike
    if not matches:
        known = ", ".join(repr(str(name)) for name in names[:20])
        raise InputError(f"there is no {kind} {str(wanted)!r}; the {kind}s are {known}{', …' if names[20:] else ''}")
    if len(matches) > 1:
        raise InputError(f"more than one {kind} is named {str(wanted)!r}")
    return matches[0]


class ArmRows(NamedTuple):
    successes: Floats
    trials: Floats
    batches: NDArray[np.intp]  # the place of each row's batch among the table's, in the order of their names


def read_rows(table: Any, arm: str, successes: str, trials: str, batch: str | None) -> dict[str, ArmRows]:
    """Each arm's rows, once they are checked. Arms keep the order and the spelling of their first rows."""
    columns = {name: _cells(table, name) for name in (arm, successes, trials, batch) if name is not None}
    if len({len(cells) for cells in columns.values()}) > 1:
        raise InputError(f"the columns {', '.join(map(repr, columns))} differ in length")
    labels = columns[arm]
    if not labels:
        raise InputError("the table has no rows")
    y, n = _numbers(columns[successes]), _numbers(columns[trials])
    _refuse_first_fault(
        {
            **{f"{name!r} is empty": [not cell for cell in columns[name]] for name in (arm, batch) if name is not None},
            **_faults(successes, y),
            **_faults(trials, n),
            f"{successes!r} is above {trials!r}": y > n,
        }
    )

    spellings: dict[str, str] = {}
    name_of = {label: spellings.setdefault(fold(label), label) for label in dict.fromkeys(labels)}
    if len(spellings) > MAX_ARMS:
        raise InputError(f"{arm!r} names {len(spellings):,} arms; fit takes at most {MAX_ARMS:,}")
    rows: dict[str, list[int]] = {name: [] for name in spellings.values()}
    for row, label in enumerate(labels):
        rows[name_of[label]].append(row)
    batches = np.zeros(len(labels), np.intp)
    if batch is not None:
        batches = np.unique([fold(cell) for cell in columns[batch]], return_inverse=True)[1]
    return {name: ArmRows(y[own], n[own], batches[own]) for name, own in rows.items()}


def _cells(table: Any, column: str) -> list[str]:
    """As text, and empty where missing. An arm may be called "None", so only what is not text can be missing."""
    values = table[find_name(column, table.keys(), "column")]
    return [value.strip() if isinstance(value, str) else _text(value) for value in values]


def _text(value: object) -> str:
    text = str(value)
    return "" if text in _MISSING else text


def _numbers(cells: list[str]) -> Floats:
    parsed = {cell: _number(cell) for cell in set(cells)}
    return np.array([parsed[cell] for cell in cells])


def _number(cell: str) -> float:
    try:
        return float(cell)
    except ValueError:
        return _TRUTH_VALUES.get(cell.casefold(), math.nan)


def _faults(column: str, counts: Floats) -> dict[str, Any]:
    return {
        f"{column!r} is empty or not a number": np.isnan(counts),
        f"{column!r} is negative": counts < 0,
        f"{column!r} is not a whole number": counts != np.floor(counts),
        f"{column!r} is above the limit of {MAX_TRIALS:,}": counts > MAX_TRIALS,
    }


def _refuse_first_fault(rows_with: dict[str, Any]) -> None:
    faulty = np.flatnonzero(np.any(list(rows_with.values()), axis=0))
    if len(faulty):
        fault = next(fault for fault, rows in rows_with.items() if rows[faulty[0]])
        others = f" ({len(faulty):,} rows have faults)" if len(faulty) > 1 else ""
        raise InputError(f"row {faulty[0] + 1} after the header: {fault}{others}")
