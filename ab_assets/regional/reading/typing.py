"""The SQL that gives a column its type, or its text."""

from dataclasses import dataclass

from ab_assets.config.values import fold
from ab_assets.regional.reading.connection import Connection
from ab_assets.regional.reading.formats import OpenFile
from ab_assets.regional.reading.sql import identifier, statement, trimmed

INTEGERS = {"TINYINT", "SMALLINT", "INTEGER", "BIGINT", "UTINYINT", "USMALLINT", "UINTEGER"}
_UNCLEAR = {"point or thousands", "comma or thousands"}
_NUMBERS = {
    ".": {"whole", "point", "grouped point"} | _UNCLEAR,
    ",": {"whole", "comma", "grouped comma"} | _UNCLEAR,
}


@dataclass(frozen=True)
class Typed:
    sql: str
    not_a_number: str | None = None  # why this column cannot be used as one, with the place and the mend
    unreadable: bool = False  # it is a number of unknown size, and must not be used at all


def as_text(sql: str, type_name: str) -> str:
    """A whole number reads the same whether a file holds it as an integer, a float or text."""
    if type_name.startswith(("DOUBLE", "FLOAT", "DECIMAL")):
        whole = f"try_cast({sql} as hugeint)"
        return f"case when {whole} = {sql} then {whole}::varchar when not isnan({sql}) then {sql}::varchar end"
    return f"{sql}::varchar" if type_name in INTEGERS else trimmed(f"{sql}::varchar")


def typed(connection: Connection, file: OpenFile, name: str) -> Typed:
    column = identifier(name)
    if name not in file.types:
        return Typed("null")
    if name in map(fold, file.table.text):
        return Typed(as_text(column, file.types[name]))
    if not file.is_text:
        # Widened, so that `price * quantity` cannot overflow.
        return Typed(f"{column}::bigint" if file.types[name] in INTEGERS else column)
    shapes = dict(connection.sql(statement("column_shape", column=column, rows=file.rows)).fetchall())
    if not shapes:
        return Typed("null")
    for shape, type_name in (("whole", "bigint"), ("boolean", "boolean"), ("time", "timestamptz"), ("json", "json")):
        if set(shapes) == {shape}:
            return Typed(f"{column}::{type_name}")
    return _number(file, name, shapes)


def _number(file: OpenFile, name: str, shapes: dict[str, int]) -> Typed:
    column, seen = identifier(name), set(shapes)
    marks = [mark for mark in file.table.decimal or ".," if seen <= _NUMBERS[mark]]
    if len(marks) == 2:
        # Nothing in the column says whether 1.234 or 1,234 is over a thousand. The file's dialect may.
        usual, other = (",", "point or thousands") if file.delimiter == ";" else (".", "comma or thousands")
        marks = [] if other in seen else [usual]
    if marks == ["."]:
        return Typed(f"replace({column}, ',', '')::double" if seen - {"whole", "point"} else f"{column}::double")
    if marks == [","]:
        return Typed(f"replace(replace({column}, '.', ''), ',', '.')::double")
    words = seen - _NUMBERS["."] - _NUMBERS[","]
    if not words:
        place = file.place(max(row for shape, row in shapes.items() if shape != "whole"))
        mend = 'Mend the numbers, or set `decimal: ","` or `decimal: "."` on the table.'
        return Typed(column, f"{place}: the decimal mark of column `{name}` is unclear. {mend}", unreadable=True)
    place = file.place(min(shapes[shape] for shape in words))
    mend = "Mend it, or if it means no value, list it under the table's `nulls`."
    return Typed(column, f"{place}: column `{name}` holds text where a number is needed. {mend}")
