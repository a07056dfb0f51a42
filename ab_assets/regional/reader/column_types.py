"""The SQL that gives a column its type. In a text format, that is the type which all of its values fit."""

from typing import Any

import orjson

from ab_assets.config.values import fold
from ab_assets.regional.reader.connection import Connection
from ab_assets.regional.reader.dates import AmbiguousDatesError, formatted, spelled, year_first
from ab_assets.regional.reader.faults import FileError
from ab_assets.regional.reader.open_files import OpenFile, Typed
from ab_assets.regional.reader.sql import INTEGERS, as_text, identifier, literal, statement
from ab_assets.regional.reader.times import not_a_time

_UNCLEAR = {"point or thousands", "comma or thousands"}
_NUMBERS = {
    ".": {"whole", "point", "grouped point"} | _UNCLEAR,
    ",": {"whole", "comma", "grouped comma"} | _UNCLEAR,
}


def typed(connection: Connection, file: OpenFile, name: str, zone: str) -> Typed:
    """The column with that folded name as SQL should see it: NULL where the file lacks it."""
    column = identifier(name)
    if not file.has(name):
        return Typed("null")
    if name in map(fold, file.table.text):
        return Typed(as_text(column, file.types[name]))
    if name in file.settled:
        return file.settled[name]
    if name not in file.untyped:
        return Typed(_widened(column, file.types[name]))
    shapes = dict(connection.sql(statement("column_shape", column=column, rows=file.rows)).fetchall())
    match list(shapes):
        case []:
            return Typed("null")
        case ["whole"]:
            return Typed(f"{column}::bigint", guessed="number")
        case ["boolean"]:
            return Typed(f"{column}::boolean")
        case ["json"]:
            return Typed(f"{column}::json", guessed="json")
        case ["time"]:
            instant = year_first(column, zone)
            if (row := file.first_row(connection, f"{column} is not null and {instant} is null")) is not None:
                return Typed(column, not_a_time(connection, file, name, row, zone), unreadable=True)
            return Typed(f"make_timestamptz({instant})")
        case ["spelled date"] if date := _date(connection, file, name, zone):
            return date
    return _number(file, name, shapes)


def as_list(connection: Connection, file: OpenFile, array: str, fields: tuple[str, ...]) -> str:
    """A JSON array as a list. JSON leaves out what is NULL, so its objects get those `fields` that they lack."""

    def completed(structure: Any) -> Any:
        if isinstance(structure, dict):
            known = set(map(fold, structure))
            lacking = {fold(name): "NULL" for name in fields if fold(name) not in known}
            return {key: completed(value) for key, value in structure.items()} | lacking
        return list(map(completed, structure)) if isinstance(structure, list) else structure

    (found,) = connection.sql(f"select json_group_structure({array}) from {file.rows}").fetchall()[0]
    structure = orjson.loads(found or "null")
    if not file.first_value(connection, f"nullif(json_array_length({array}), 0)::varchar"):
        structure = [dict.fromkeys(fields, "NULL") or "NULL"]
    return f"from_json({array}, {literal(orjson.dumps(completed(structure)).decode())})"


def _widened(column: str, type_name: str) -> str:
    """So that `price * quantity` cannot overflow, and NaN is no value: DuckDB holds it greater than any number."""
    if type_name in INTEGERS:
        return f"{column}::bigint"
    if type_name == "UBIGINT":
        return f"{column}::hugeint"
    if type_name in ("DOUBLE", "FLOAT"):
        return f"case when isnan({column}) then null else {column} end"  # twice as quick as nullif
    return f"{column}::double" if type_name.startswith("DECIMAL") and type_name.endswith(")") else column


def _date(connection: Connection, file: OpenFile, name: str, zone: str) -> Typed | None:
    """None where some of its values are not dates after all."""
    column, given = identifier(name), file.table.time_format
    try:
        instant = spelled(connection, file, name, column, zone)
    except AmbiguousDatesError as error:
        if given not in error.formats:
            by_key = f"list the column under `text` and write strptime({column}, FORMAT) in the SQL"
            return Typed(column, FileError(error.cause, error.mend, f"{error.key_mend}, or {by_key}"), unreadable=True)
        instant = formatted(column, given, zone)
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
    if marks:
        with_point = column if seen <= {"whole", "point"} else f"replace({column}, ',', '')"
        digits = with_point if marks == ["."] else f"replace(replace({column}, '.', ''), ',', '.')"
        return Typed(f"nullif({digits}::double, 'nan')", guessed="number", decimal=marks[0])
    words = seen - _NUMBERS["."] - _NUMBERS[","]
    if not words:
        place = file.place(max(row for shape, row in shapes.items() if shape != "whole"))
        cause = f"{place}: the decimal mark of column `{name}` is unclear"
        fault = FileError(cause, "Write numbers as 1234.5", 'set `decimal: ","` or `decimal: "."` on the table')
        return Typed(column, fault, unreadable=True)
    cause = f"{file.place(min(shapes[shape] for shape in words))}: column `{name}` holds text where a number is needed"
    return Typed(column, FileError(cause, "Mend it", "if it means no value, list it under the table's `nulls`"))
