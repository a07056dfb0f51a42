"""From an id as a file spells it to its key. `1000.0` is `1000`, and a UUID is the same in either case."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ab_assets.regional.keys import NO_NUMBER, Keys, number_keys, text_keys
from ab_assets.regional.reader.open_files import ROW
from ab_assets.regional.reader.query import FileQuery
from ab_assets.regional.reader.sql import INTEGERS, as_text, literal, statement
from ab_assets.regional.store.arrays import to_numpy

INEXACT = NO_NUMBER + 1  # stands in for a float that several ids would round to
_EXACT_BELOW = {"DOUBLE": 2**53, "FLOAT": 2**24}


class InexactIdError(Exception):
    pass


def id_outputs(sql: str, type_name: str) -> list[str]:
    """SQL for an id as the integer that it spells, or NO_NUMBER, and then if need be as text."""
    if type_name in INTEGERS:
        return [f"coalesce({sql}::bigint, {NO_NUMBER})"]
    return [f"coalesce({id_number(sql, type_name)}, {NO_NUMBER})", f"coalesce({_plain(sql, type_name)}, '')"]


def id_number(sql: str, type_name: str) -> str:
    """SQL for the integer that an id spells. NULL if it spells none."""
    if type_name in INTEGERS:
        return f"{sql}::bigint"
    inexact = f"abs({sql}) >= {_EXACT_BELOW[type_name]} and not isnan({sql})" if type_name in _EXACT_BELOW else "false"
    return statement(
        "id_number", text=as_text(sql, type_name), inexact=inexact, mark=INEXACT, exact_below=_EXACT_BELOW["DOUBLE"]
    )


def id_text(sql: str, type_name: str) -> str:
    """SQL for the one text that all spellings of an id share."""
    return f"coalesce(({id_number(sql, type_name)})::varchar, {_plain(sql, type_name)})"


def _plain(sql: str, type_name: str) -> str:
    text = as_text(sql, type_name)
    return f"case when {_is_uuid(text)} then lower({text}) else {text} end"


def _is_uuid(text: str) -> str:
    return f"strlen({text}) = 36 and try_cast({text} as uuid) is not null"


def keys_of(parts: list[Any]) -> Keys:
    """The keys for the Arrow arrays of `id_outputs`."""
    numbers = to_numpy(parts[0])
    if len(parts) > 1 and (numbers == INEXACT).any():
        raise InexactIdError
    keys = number_keys(numbers)
    if len(parts) == 1 or (numbers != NO_NUMBER).all():
        return keys
    return np.where(numbers == NO_NUMBER, _text_keys(parts[1]), keys)


def _text_keys(texts: Any) -> Keys:
    _, offsets, content = texts.buffers()
    bounds = np.frombuffer(offsets, np.int32, len(texts) + 1, 4 * texts.offset)
    return text_keys(bounds, np.frombuffer(content or b"", np.uint8))


@dataclass(frozen=True, eq=False)
class Ids:
    """Gives units their keys. Format 1 hashed each id as it was spelled, and its units keep those keys."""

    format_1_units: Keys = field(default_factory=lambda: np.zeros(0, np.uint64))  # ascending

    def outputs(self, query: FileQuery) -> list[str]:
        """SQL for the unit of each row of a file. Without a `unit`, each row is one."""
        if not query.plan.unit:
            return [f"{NO_NUMBER}::bigint", f"{literal(query.name + ':')} || {ROW}"]
        return self.spellings(*query.stored(query.plan.unit))

    def spellings(self, sql: str, type_name: str) -> list[str]:
        """`id_outputs`, and then the other texts that format 1 may have hashed for that id."""
        outputs, text = id_outputs(sql, type_name), as_text(sql, type_name)
        if len(outputs) == 1 or not len(self.format_1_units):
            return outputs
        return [*outputs, f"coalesce(case when {_is_uuid(text)} then upper({text}) else {text} end, '')"]

    def keys(self, parts: list[Any]) -> Keys:
        """The keys for the Arrow arrays of `outputs`."""
        keys = keys_of(parts[:2])
        if len(parts) < 3:
            return keys
        earlier = _text_keys(parts[2])
        return np.where(self._knows(earlier) & ~self._knows(keys), earlier, keys)

    def _knows(self, keys: Keys) -> Any:
        return self.format_1_units.take(self.format_1_units.searchsorted(keys), mode="clip") == keys


def spelling_sql(outputs: list[str]) -> str:
    """The outputs of an id as one value, for a file's part of a view."""
    number, text, earlier = (*outputs, "''", "''")[:3]
    return f"{{'number': {number}::bigint, 'text': {text}, 'earlier': {earlier}}}"


def key_sql(spelling: str, *, format_1: bool = False) -> str:
    """What `Ids.keys` gives for a `spelling_sql`, with NULL for no key. It is slow to bind: use it once in a view."""
    key = f"catalog.key({spelling}['number'], {spelling}['text'])"
    earlier, known = f"catalog.text_key({spelling}['earlier'])", "(select unit_key from catalog.format_1_units)"
    return f"case when {earlier} in {known} and {key} not in {known} then {earlier} else {key} end" if format_1 else key
