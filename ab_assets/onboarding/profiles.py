"""What a sample's columns look like, for `init` to guess from. A profile holds no row's content."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from ab_assets.config.values import fold
from ab_assets.onboarding.names import CONTROL, is_row_number, words
from ab_assets.onboarding.samples import Sample, column
from ab_assets.regional.reader.column_types import typed
from ab_assets.regional.reader.dates import fitting_spellings
from ab_assets.regional.reader.sql import as_text, literal

Shape = Literal["boolean", "flag", "whole", "number", "time", "text", "other"]  # a flag holds only 0 and 1

_EPOCHS = {"epoch_s": 10**9, "epoch_ms": 10**12, "epoch_us": 10**15}  # 2001; five times as much is 2128
_TIME_WORDS = {"time", "timestamp", "tstamp", "ts", "at", "date", "datetime", "day", "dt"}


@dataclass(frozen=True)
class ColumnProfile:
    name: str
    shape: Shape
    values: int  # how many different ones
    filled: int  # rows with a value
    has_control: bool
    balance: float  # the rows of its rarest value over those of its commonest
    epoch: str | None
    text: str  # the SQL of its values as text


@dataclass(frozen=True)
class Profile:
    sample: Sample

    @cached_property
    def rows(self) -> int:
        return int(self.sample.ask("select count(*) from sample")[0][0])

    @cached_property
    def columns(self) -> list[ColumnProfile]:
        return [_column(self.sample, name) for name in self.sample.names if not is_row_number(name)]

    def column(self, name: str) -> ColumnProfile | None:
        return next((each for each in self.columns if fold(each.name) == fold(name)), None)

    def steady_within(self, unit: ColumnProfile, slack: float) -> list[ColumnProfile]:
        """The columns in which each unit keeps one value, but for that share of them."""
        counts = ", ".join(f"count(distinct hash({unit.text}, {column(each.name)}))" for each in self.columns)
        (pairs,) = self.sample.ask(f"select {counts} from sample where {unit.text} is not null")
        return [each for each, count in zip(self.columns, pairs, strict=True) if count <= (1 + slack) * unit.values]


def _column(sample: Sample, name: str) -> ColumnProfile:
    connection, file = sample.connection, sample.file
    text = as_text(column(name), file.types[fold(name)])
    control = f"bool_or(regexp_full_match(lower(v), {literal(CONTROL)}))"
    values, filled, has_control, balance = sample.ask(
        f"select count(*), coalesce(sum(n), 0), {control}, min(n) / max(n) "
        f"from (select {text} as v, count(*) as n from sample group by 1) where v is not null"
    )[0]
    shape: Shape = "other"
    epoch = None
    kind = typed(connection, file, fold(name), "UTC")
    type_name = str(connection.sql(f"select {kind.sql} from {file.rows}").types[0]) if filled else ""
    if type_name.startswith(("TIMESTAMP", "DATE")):
        shape = "time"
    elif type_name == "BOOLEAN":
        shape = "boolean"
    elif type_name in ("BIGINT", "HUGEINT", "DOUBLE", "FLOAT"):
        shape, epoch = _number_shape(sample, kind.sql, named_as_time=bool(_TIME_WORDS & set(words(name))))
    elif type_name in ("VARCHAR", "UUID"):
        example = file.first_value(connection, text) or ""
        is_date = re.match(r"\d{4}[-/]\d\d?[-/]\d\d?(\b|T)", example) or (
            re.search(r"[-/ ]|\.\d{4}", example) and fitting_spellings(example)
        )
        shape = "time" if is_date else "other" if kind.unreadable or example[0] in "{[" else "text"
    return ColumnProfile(name, shape, values, int(filled), bool(has_control), balance or 0, epoch, text)


def _number_shape(sample: Sample, sql: str, *, named_as_time: bool) -> tuple[Shape, str | None]:
    least, most, whole = sample.ask(
        f"select min(x), max(x), bool_and(x = floor(x)) from (select {sql} as x from sample)"
    )[0]
    if least is None:
        return "other", None
    epoch = next((name for name, floor in _EPOCHS.items() if floor <= least <= most < 5 * floor), None)
    if named_as_time and (epoch or (whole and 19700101 <= least <= most < 22000000)):
        return "time", epoch
    if not whole:
        return "number", None
    return "flag" if 0 <= least <= most <= 1 else "whole", None
