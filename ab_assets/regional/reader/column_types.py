"""The SQL that gives a column its type, or its text."""

from dataclasses import dataclass

from ab_assets.config.values import fold
from ab_assets.regional.reader.connection import Connection
from ab_assets.regional.reader.dates import AmbiguousDatesError, formatted, spelled
from ab_assets.regional.reader.formats import OpenFile
from ab_assets.regional.reader.sql import identifier, statement, trimmed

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
    unreadable: bool = False  # it is a number or a date that reads two ways, and must not be used at all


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
        return Typed(_widened(column, file.types[name]))
    shapes = dict(connection.sql(statement("column_shape", column=column, rows=file.rows)).fetchall())
    if not shapes:
        return Typed("null")
    for shape, type_name in (("whole", "bigint"), ("boolean", "boolean"), ("time", "timestamptz"), ("json", "json")):
        if set(shapes) == {shape}:
            return Typed(f"{column}::{type_name}")
    return (_date(connection, file, name) if set(shapes) == {"spelled date"} else None) or _number(file, name, shapes)


def _widened(column: str, type_name: str) -> str:
    """So that `price * quantity` and `paid - refunded` cannot overflow."""
    if type_name in INTEGERS:
        return f"{column}::bigint"
    if type_name == "UBIGINT":
        return f"{column}::hugeint"
    return f"{column}::double" if type_name.startswith("DECIMAL") else column


def _date(connection: Connection, file: OpenFile, name: str) -> Typed | None:
    """None where some of its values are not dates after all."""
    column, given = identifier(name), file.table.time_format
    try:
        instant = spelled(connection, file, name, column, file.first_value(connection, column) or "")
    except AmbiguousDatesError as error:
        if given not in error.formats:
            mend = f"Or list the column under `text`, and write strptime({column}, FORMAT) in the SQL."
            return Typed(column, f"{error} {mend}", unreadable=True)
        instant = formatted(column, given)
    if not instant or file.first_row(connection, f"{column} is not null and {instant} is null") is not None:
        return None
    return Typed(f"make_timestamptz({instant})")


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
