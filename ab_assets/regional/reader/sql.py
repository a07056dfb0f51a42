"""The statements in `sql/`, and the quoting that keeps users' text as text in them."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from string import Template

from ab_assets.shipped import shipped

INTEGERS = {"TINYINT", "SMALLINT", "INTEGER", "BIGINT", "UTINYINT", "USMALLINT", "UINTEGER"}
TRIMMED = "trimmed text"  # in place of a type's name, for text that is never padded or empty


@cache
def _template(name: str) -> Template:
    return Template((shipped("sql") / f"{name}.sql").read_text(encoding="utf-8"))


def statement(name: str, **fragments: object) -> str:
    return _template(name).substitute(fragments)


def literal(text: object) -> str:
    return "'" + str(text).replace("'", "''") + "'"


def literals(texts: Iterable[object]) -> str:
    return f"[{', '.join(map(literal, texts))}]"


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def json_pointer(key: str) -> str:
    return "/" + key.replace("~", "~0").replace("/", "~1")


def trimmed(text: str) -> str:
    """NULL when blank. Looking at the ends first is several times quicker than trimming every value."""
    padded = f"starts_with({text}, ' ') or ends_with({text}, ' ')"
    return f"case when {padded} then nullif(trim({text}), '') when {text} <> '' then {text} end"


def as_text(sql: str, type_name: str) -> str:
    """A value as text. A whole number reads the same whether a file holds it as an integer, a float or text."""
    if type_name == TRIMMED:
        return sql
    if type_name.startswith(("DOUBLE", "FLOAT", "DECIMAL")):
        whole = f"try_cast({sql} as hugeint)"
        return f"case when {whole} = {sql} then {whole}::varchar when not isnan({sql}) then {sql}::varchar end"
    return f"{sql}::varchar" if type_name in INTEGERS else trimmed(f"{sql}::varchar")


def aliased(columns: Mapping[str, str], *more: str) -> str:
    """A select list, from each column's name and its SQL."""
    return ", ".join([*more, *(f"{sql} as {identifier(name)}" for name, sql in columns.items())]) or "null"


def union(selects: Sequence[str]) -> str:
    """The rows of all the queries, with columns matched by name. Balanced, since DuckDB limits how deep SQL nests."""
    if len(selects) == 1:
        return f"({selects[0]})"
    middle = len(selects) // 2
    return f"({union(selects[:middle])} union all by name {union(selects[middle:])})"
