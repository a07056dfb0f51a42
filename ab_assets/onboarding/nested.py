"""The nested values in a file that `init` may have a use for, as in exports of GA4, Segment and Snowplow."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from ab_assets.config.values import fold
from ab_assets.onboarding import names
from ab_assets.onboarding.sql_names import sql_name
from ab_assets.regional.reader.connection import Connection, temporary_table
from ab_assets.regional.reader.open_files import OpenFile
from ab_assets.regional.reader.paths import Nested, Paths
from ab_assets.regional.reader.sql import literal

_DEPTH = 4
_MOST_FIELDS = 200  # an object with more is a map, whose keys may be ids
_GA4_NUMBERS = [".value.double_value", ".value.float_value", ".value.int_value"]
_GA4_VARIANT = "exp_variant_string"  # TOOL-EXPERIMENT-VARIANT


class Found(NamedTuple):
    name: str
    sql: str | None  # None: the name is a dotted path, which needs no definition


def nested_columns(connection: Connection, file: OpenFile) -> Iterator[Found]:
    paths = Paths(connection, file)
    for name, value in paths.columns.items():
        for path, leaf, is_list in _leaves(paths, name, value):
            if is_list:
                yield from _in_list(connection, file, path, leaf)
            elif path != name and _is_of_use(path):
                yield Found(path, None)
    if {"se_action", "event_name"} <= file.types.keys():  # Snowplow gives all structured events one name
        yield Found("event_action", "coalesce(se_action, event_name)")


def _is_of_design(name: str) -> bool:
    return bool(names.VARIANT_WORDS.intersection(names.own_words(name))) or names.is_experiment(name)


def _is_of_use(name: str) -> bool:
    return _is_of_design(name) or names.is_amount(name) or names.is_segment(name)


def _leaves(paths: Paths, path: str, value: Nested) -> Iterator[tuple[str, Nested, bool]]:
    """Each innermost value with its path, and whether it is a list."""
    opening = ""
    if value.type_name in ("VARCHAR", "JSON"):
        opening = paths.file.first_value(paths.connection, f"nullif(left({value.sql}::varchar, 1), '')") or ""
    if (opening != "{" and not value.type_name.startswith(("STRUCT", "MAP"))) or value.type_name.endswith("]"):
        yield path, value, opening == "[" or value.type_name.endswith("]")
    elif path.count(".") < _DEPTH and len(fields := paths.fields(value)) <= _MOST_FIELDS:
        for name, inner in fields.items():
            yield from _leaves(paths, f"{path}.{name}", inner)


def _in_list(connection: Connection, file: OpenFile, path: str, value: Nested) -> Iterator[Found]:
    array = f"to_json({value.sql})" if value.type_name.endswith("]") else f"try_cast({value.sql} as json)"
    rows = temporary_table(connection, f"select unnest(json_extract({array}, '$[*]')) as item from {file.rows}")
    paths = Paths(connection, replace(file, rows=rows, types={"item": "JSON"}))
    leaves = {name: leaf for name, leaf, is_list in _leaves(paths, "item", paths.columns["item"]) if not is_list}
    if "item.key" in leaves:
        yield from _parameters(connection, rows, sql_name(path), leaves, is_json=not value.type_name.endswith("]"))
        return
    for name in leaves:
        if name != "item" and _is_of_design(whole := path + name.removeprefix("item")):
            sql = f"list_any_value(list_transform({sql_name(path)}, lambda item: {sql_name(name)}))"
            yield Found("_".join(names.own_words(whole)[-3:]), sql)


def _parameters(
    connection: Connection, rows: str, column: str, leaves: dict[str, Nested], *, is_json: bool
) -> Iterator[Found]:
    """From a list of keys and values. GA4 has a field for each type of value, and a key may use several."""
    values = [name for name in leaves if name.startswith("item.value") and "timestamp" not in name]
    counts = "".join(f", count({leaves[name].sql})" for name in values)
    query = f"select {leaves['item.key'].sql} as key{counts} from {rows} where key is not null group by 1 order by 1"
    for key, *filled in connection.sql(query).fetchall():
        used = [name for name, count in zip(values, filled, strict=True) if count]
        if not used or not _is_of_use(key):
            continue
        is_text = any("string" in name for name in used)
        fields = [sql_name(name).removeprefix("item") for name in used]
        if not is_text and set(fields) <= set(_GA4_NUMBERS):  # a day with only whole amounts must not settle it
            fields = [field for field in _GA4_NUMBERS if f"item{field}" in leaves or is_json]
        matching = f"list_filter({column}, lambda p: p.key = {literal(key)})"
        any_field = ", ".join(f"p{field}::{'varchar' if is_text else 'double'}" for field in fields)
        sql = (
            f"list_transform({matching}, lambda p: coalesce({any_field}))[1]"
            if fields[1:]
            else f"{matching}[1]{fields[0]}"
        )
        if fold(key) == _GA4_VARIANT:
            yield Found("experiment", f"regexp_extract({sql}, '^(.*)-', 1)")
            yield Found("variant", f"regexp_extract({sql}, '[^-]*$')")
        else:
            yield Found(names.snake(key), sql)
