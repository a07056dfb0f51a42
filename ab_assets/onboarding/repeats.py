"""Finding the column that identifies a row, in a table whose rows may be delivered twice."""

import re
from typing import NamedTuple

from ab_assets.config.values import fold
from ab_assets.onboarding.names import snake, words
from ab_assets.onboarding.samples import Sample, column

_OF_A_MESSAGE = r"(message|msg|event|insert)_?(id|uuid)"
_OF_A_RECORD = r"(order|transaction|purchase|payment|request|row)_?(id|uuid|no|number)|id|uuid"
_OF_DELIVERY = {"at", "time", "timestamp", "tstamp", "ts", "date", "dt", "day", "hour", "received", "loaded", "sent"}


class RowKey(NamedTuple):
    name: str
    repeats: int  # rows that have the value of an earlier one
    rows: int


def may_be_key(name: str) -> bool:
    return bool(re.fullmatch(f"{_OF_A_MESSAGE}|{_OF_A_RECORD}", snake(name)))


def row_key(sample: Sample, unit: str | None) -> RowKey | None:
    """A message's id, or a record's id whose repeats are copies. An order's lines share its id, and are no copies."""
    candidates = [name for name in sample.names if may_be_key(name) and fold(name) != fold(unit or "")]
    for name in sorted(candidates, key=lambda name: not re.fullmatch(_OF_A_MESSAGE, snake(name))):
        is_message = bool(re.fullmatch(_OF_A_MESSAGE, snake(name)))
        content = [each for each in sample.names if not _OF_DELIVERY.intersection(words(each))]
        compared = [each for each in content if fold(each) == fold(unit or "")] if is_message else content
        key, row = column(name), ", ".join(map(column, [name, *compared]))
        rows, keys, different = sample.ask(
            f"select count(*), count(distinct {key}), count(distinct hash({row})) from sample where {key} is not null"
        )[0]
        if different == keys > rows / 3 and (is_message or keys < rows):
            return RowKey(name, rows - keys, rows)
    return None
