"""Users' SQL, parsed before it is run: it must be one expression over one row."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

import duckdb
import orjson

from ab_assets.errors import InputError
from ab_assets.regional.reader.sql import literal

_BEYOND_A_ROW = {
    "SUBQUERY": "a subquery",
    "WINDOW": "a window function",
    "STAR": "`*`",
    "PARAMETER": "a parameter",
    "POSITIONAL_REFERENCE": "a column's number",
}
_NOT_OF_THE_ROW = {
    *("unnest", "unlist", "random", "uuid", "uuidv4", "uuidv7", "gen_random_uuid", "nextval", "getenv"),
    *("now", "today", "current_date", "current_timestamp", "get_current_timestamp", "current_setting"),
    *("current_time", "localtime", "localtimestamp", "current_localtimestamp", "transaction_timestamp"),
}


@dataclass(frozen=True)
class Expression:
    sql: str  # safe to put inside a larger statement
    columns: tuple[str, ...]
    is_column: bool


@cache
def parse(text: str) -> Expression:
    # Bare, the text could go on with clauses of its own; in brackets, it could close them. It must pass as both.
    sql = f"({text}\n)"
    node, _ = _select_item(text, f"select {text}"), _select_item(text, f"select {sql}")
    nodes = list(_walk(node))
    for part in nodes:
        name = part.get("function_name") or part.get("column_names", [""])[0]
        if part.get("class") in _BEYOND_A_ROW or name.lower() in _NOT_OF_THE_ROW:
            what = _BEYOND_A_ROW.get(part["class"], f"`{name}`")
            raise InputError(f"the SQL `{text}` holds {what}. Write an expression over one row's columns alone.")
    # The parser takes JSON's `->` for a lambda too.
    lambdas = [part for part in nodes if part.get("class") == "LAMBDA" and part["expr"]["class"] != "CONSTANT"]
    parameters = {name for part in lambdas for name in _columns(part["lhs"])}
    columns = tuple(dict.fromkeys(name for name in _columns(node) if name not in parameters))
    return Expression(sql, columns, len(node.get("column_names", ())) == 1)


def _select_item(text: str, query: str) -> dict[str, Any]:
    with _parser().cursor() as cursor:
        parsed = orjson.loads(cursor.sql(f"select json_serialize_sql({literal(query)})").fetchall()[0][0])
    if parsed["error"]:
        raise InputError(
            f"the SQL `{text}` is not one expression: {parsed['error_message']}. "
            "Put double quotes around a column name that has spaces or is a keyword."
        )
    items = [item for statement in parsed["statements"] for item in statement["node"].get("select_list", ())]
    if len(items) != 1:
        raise InputError(f"the SQL `{text}` is not one expression. Write one, such as `amount > 0`.")
    return dict(items[0])


@cache
def _parser() -> duckdb.DuckDBPyConnection:
    return duckdb.connect(config={"enable_external_access": False, "threads": 1})


def _walk(node: object) -> Iterator[dict[str, Any]]:
    if isinstance(node, dict):
        yield node
    for child in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
        yield from _walk(child)


def _columns(node: object) -> list[str]:
    return [part["column_names"][0] for part in _walk(node) if part.get("class") == "COLUMN_REF"]
