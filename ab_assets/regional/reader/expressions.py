"""Users' SQL, parsed before it is run: it must be one expression over one row."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import duckdb
import orjson

from ab_assets.config.values import fold
from ab_assets.errors import InputError
from ab_assets.regional.reader.sql import literal

Node = dict[str, Any]  # of the syntax tree that DuckDB's parser gives as JSON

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
_TEXT_TYPES = {"varchar", "text", "string"}


class Use(NamedTuple):
    """One way in which an expression uses a column."""

    name: str  # folded
    fields: tuple[str, ...] | None = None  # where it is used as a list: the fields that may be asked of its items

    @property
    def alias(self) -> str:
        return self.name if self.fields is None else f"{self.name}[{','.join(self.fields)}]"


class TextComparison(NamedTuple):
    """A column compared with quoted text, as in `version = '2.10'`."""

    name: str  # folded
    text: str
    is_cast: bool  # the column is cast to text first


@dataclass(frozen=True)
class Expression:
    sql: str  # safe to put inside a larger statement; it names each column by its prefixed `Use.alias`
    columns: tuple[str, ...]  # as written; a dotted path is one name
    is_column: bool
    uses: tuple[Use, ...]
    comparisons: tuple[TextComparison, ...]


@cache
def parse(text: str, prefix: str = "") -> Expression:
    """Checks the text and rewrites it for a relation that has each column under its folded name, after `prefix`."""
    # Bare, the text could go on with clauses of its own; in brackets, it could close them. It must pass as both.
    _tree(text, f"select {text}")
    tree = _tree(text, f"select ({text}\n)")
    root = _item(tree)
    nodes = list(_walk(root))
    for node in nodes:
        name = node.get("function_name") or node.get("column_names", [""])[0]
        if node["class"] in _BEYOND_A_ROW or name.lower() in _NOT_OF_THE_ROW:
            what = _BEYOND_A_ROW.get(node["class"], f"`{name}`")
            raise InputError(f"the SQL `{text}` holds {what}. Write an expression over one row's columns alone.")
    references = list(_references(root, frozenset()))
    columns = tuple(dict.fromkeys(map(_path, references)))
    comparisons = tuple(found for node in nodes for found in _comparisons(node, references))
    lists = [node["arguments"][0]["expression"] for node in nodes if _takes_a_list(node)]
    fields = tuple(sorted({field for node in nodes for field in _fields(node)}))
    uses = [Use(fold(_path(node)), fields if node in lists else None) for node in references]
    for node, use in zip(references, uses, strict=True):
        node["column_names"] = [prefix + use.alias]
    for node in nodes:
        if node.get("function_name") == "/":
            _null_for_nan(node)
    sql = _ask(f"json_deserialize_sql({literal(orjson.dumps(tree).decode())})").removeprefix("SELECT ")
    return Expression(f"({sql})", columns, root["class"] == "COLUMN_REF", tuple(dict.fromkeys(uses)), comparisons)


def _tree(text: str, query: str) -> Node:
    tree: Node = orjson.loads(_ask(f"json_serialize_sql({literal(query)})"))
    if tree["error"]:
        raise InputError(
            f"the SQL `{text}` is not one expression: {tree['error_message']}. "
            "Put double quotes around a column name that has spaces or is a keyword."
        )
    if sum(len(statement["node"].get("select_list", ())) for statement in tree["statements"]) != 1:
        raise InputError(f"the SQL `{text}` is not one expression. Write one, such as `amount > 0`.")
    return tree


def _item(tree: Node) -> Node:
    item: Node = tree["statements"][0]["node"]["select_list"][0]
    return item


def _ask(call: str) -> str:
    with _parser().cursor() as cursor:
        return str(cursor.sql(f"select {call}").fetchall()[0][0])


@cache
def _parser() -> duckdb.DuckDBPyConnection:
    return duckdb.connect(config={"enable_external_access": False, "threads": 1})


def _children(node: object) -> Iterator[Node]:
    for child in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
        yield from [child] if isinstance(child, dict) and "class" in child else _children(child)


def _walk(node: Node) -> Iterator[Node]:
    yield node
    for child in _children(node):
        yield from _walk(child)


def _references(node: Node, parameters: frozenset[str]) -> Iterator[Node]:
    """The nodes that name a column, and not a lambda's parameter."""
    if node["class"] == "COLUMN_REF" and fold(node["column_names"][0]) not in parameters:
        yield node
    # The parser takes JSON's `->` for a lambda too.
    if node["class"] == "LAMBDA" and (node["syntax_type"] == "LAMBDA_KEYWORD" or node["expr"]["class"] != "CONSTANT"):
        parameters |= {fold(_path(name)) for name in _references(node["lhs"], frozenset())}
    for child in _children(node):
        yield from _references(child, parameters)


def _path(reference: Node) -> str:
    return ".".join(reference["column_names"])


def _quoted(node: Node) -> str | None:
    return node["literal"]["text"] if node.get("literal", {}).get("kind") == "STRING" else None


def _comparisons(node: Node, references: list[Node]) -> Iterator[TextComparison]:
    sides = list(_children(node)) if node["type"].startswith("COMPARE_") else []
    for side in sides:
        is_cast = side["class"] == "CAST" and side["type_expr"].get("type_name", "").lower() in _TEXT_TYPES
        if (column := side["child"] if is_cast else side) in references:
            yield from (TextComparison(fold(_path(column)), text, is_cast) for text in map(_quoted, sides) if text)


def _takes_a_list(node: Node) -> bool:
    """But for those functions that take an index, which counts from 0 in JSON and from 1 in a list."""
    name = node.get("function_name", "").lower()
    return name.startswith("list_") and name not in ("list_value", "list_extract") and bool(node["arguments"])


def _fields(node: Node) -> list[str]:
    if node["type"] == "STRUCT_EXTRACT":
        return [_quoted(node["children"][1]) or ""]
    return list(node.get("column_names", ())[1:])


def _null_for_nan(division: Node) -> None:
    """0/0 is NaN, which DuckDB holds to be greater than any number."""
    wrapped = _item(_tree("", "select nullif(x, 'nan')"))
    wrapped["arguments"][0]["expression"] = division | {"alias": ""}
    division.update(wrapped | {"alias": division["alias"]})
