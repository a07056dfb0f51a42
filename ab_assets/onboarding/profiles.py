"""What a file's columns look like, for `init` to guess from. A profile holds no row's content."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ab_assets.config.values import fold
from ab_assets.errors import InputError
from ab_assets.regional.reader.column_types import typed
from ab_assets.regional.reader.connection import Connection
from ab_assets.regional.reader.dates import fitting_spellings
from ab_assets.regional.reader.open_files import OpenFile, looks_like_a_value
from ab_assets.regional.reader.small_tables import opened
from ab_assets.regional.reader.sql import as_text, identifier, literal, literals

Shape = Literal["boolean", "flag", "whole", "number", "time", "text", "other"]  # a flag holds only 0 and 1

CONTROL = r"(control|ctrl|baseline|original|holdout|placebo|default|old)([^a-z].*)?"
_NULLS = ["NA", "N/A", "n/a", "#N/A", "NULL", "null", "None", "\\N"]
_EPOCHS = {"epoch_s": 10**9, "epoch_ms": 10**12, "epoch_us": 10**15}  # 2001; five times as much is 2128
_TIME_WORDS = {"time", "timestamp", "ts", "at", "date", "datetime", "day", "dt"}


def words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


@dataclass(frozen=True)
class ColumnProfile:
    name: str
    shape: Shape
    values: int  # how many different ones
    filled: int  # rows with a value
    has_control: bool
    epoch: str | None


@dataclass(frozen=True)
class Profile:
    path: Path
    options: dict[str, object]  # the keys that its table needs in order to be read
    rows: int
    columns: list[ColumnProfile]

    def column(self, name: str) -> ColumnProfile | None:
        return next((column for column in self.columns if fold(column.name) == fold(name)), None)

    def constant_within(self, unit: ColumnProfile) -> list[ColumnProfile]:
        """The columns in which nearly every unit keeps one value."""
        with opened(self.path, None, **self.options) as (connection, file):
            key = identifier(fold(unit.name))
            counts = ", ".join(f"count(distinct ({key}, {identifier(fold(c.name))}))" for c in self.columns)
            pairs = connection.sql(f"select {counts} from {file.rows} where {key} is not null").fetchall()[0]
        return [column for column, count in zip(self.columns, pairs, strict=True) if count <= 1.1 * unit.values]


def profile(path: Path, options: dict[str, object]) -> Profile:
    with opened(path, None, **options) as (connection, file):
        if "nulls" not in options and (nulls := _nulls_among_numbers(connection, file)):
            return profile(path, options | {"nulls": nulls})
        names = {fold(name): name.strip() for name in file.header if name.strip()}
        rows = connection.sql(f"select count(*) from {file.rows}").fetchall()[0][0]
        if file.delimiter and _header_is_a_row(connection, file):
            raise InputError(f"{path} has no header row, or has it twice. Name its columns once, in its first line.")
        return Profile(path, options, rows, [_column(connection, file, name) for name in names.values()])


def _header_is_a_row(connection: Connection, file: OpenFile) -> bool:
    """Its cells must then not be printed. One alone may recur in its column, as `treatment` does."""
    recurring = sum(
        file.first_row(connection, f"lower({identifier(name)}) = {literal(name)}") is not None for name in file.types
    )
    return recurring > 1 or (recurring == 1 and any(map(looks_like_a_value, file.header)))


def _nulls_among_numbers(connection: Connection, file: OpenFile) -> list[str]:
    """In a column of text, NA may be North America."""
    found = set()
    for column in map(identifier, file.types if file.is_text else ()):
        number = f"try_cast(replace({column}, ',', '') as double)"
        kind = f"case when {number} is not null then '0' when contains({literals(_NULLS)}, {column}) then {column} end"
        query = f"select distinct {kind} from {file.rows} where {column} is not null"
        kinds = {each for (each,) in connection.sql(query).fetchall()}
        found |= kinds - {"0"} if "0" in kinds and None not in kinds else set()
    return sorted(found)


def _column(connection: Connection, file: OpenFile, name: str) -> ColumnProfile:
    column = identifier(fold(name))
    text, kind = as_text(column, file.types[fold(name)]), typed(connection, file, fold(name), "UTC")
    control = f"bool_or(regexp_full_match(lower({text}), {literal(CONTROL)}))"
    counts = connection.sql(f"select count(distinct {text}), count({text}), {control} from {file.rows}").fetchall()[0]
    type_name = str(connection.sql(f"select {kind.sql} from {file.rows}").types[0])
    shape: Shape = "other"
    epoch = None
    if not counts[1] or type_name.endswith((")", "]")):
        pass
    elif type_name.startswith(("TIMESTAMP", "DATE")):
        shape = "time"
    elif type_name == "BOOLEAN":
        shape = "boolean"
    elif type_name in ("BIGINT", "HUGEINT", "DOUBLE", "FLOAT"):
        shape, epoch = _number_shape(connection, file, kind.sql, named_as_time=bool(_TIME_WORDS & set(words(name))))
    elif type_name in ("VARCHAR", "UUID"):
        example = file.first_value(connection, text) or ""
        is_date = re.match(r"\d{4}[-/]\d\d?[-/]\d\d?\b", example) or (
            re.search(r"[-/ ]|\.\d{4}", example) and fitting_spellings(example)
        )
        shape = "time" if is_date else "other" if kind.unreadable else "text"
    return ColumnProfile(name, shape, counts[0], counts[1], bool(counts[2]), epoch)


def _number_shape(connection: Connection, file: OpenFile, sql: str, *, named_as_time: bool) -> tuple[Shape, str | None]:
    query = f"select min(x), max(x), bool_and(x = floor(x)) from (select {sql} as x from {file.rows})"
    least, most, whole = connection.sql(query).fetchall()[0]
    epoch = next((name for name, floor in _EPOCHS.items() if floor <= least <= most < 5 * floor), None)
    if named_as_time and (epoch or (whole and 19700101 <= least <= most < 22000000)):
        return "time", epoch
    if not whole:
        return "number", None
    return "flag" if 0 <= least <= most <= 1 else "whole", None
