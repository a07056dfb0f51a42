"""The statements in `sql/`, and the quoting that keeps users' text as text in them."""

from collections.abc import Iterable
from functools import cache
from string import Template

from ab_assets.shipped import shipped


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


def trimmed(text: str) -> str:
    """NULL when blank. Looking at the ends first is several times quicker than trimming every value."""
    padded = f"starts_with({text}, ' ') or ends_with({text}, ' ')"
    return f"case when {padded} then nullif(trim({text}), '') when {text} <> '' then {text} end"
