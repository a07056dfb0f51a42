"""Columns' names as an analyst would write them in SQL."""

from ab_assets.errors import InputError
from ab_assets.regional.reader.expressions import parse
from ab_assets.regional.reader.sql import identifier


def sql_name(name: str) -> str:
    """A name or a dotted path, with quotes only where it needs them."""
    if _is_plain(name):
        return name
    parts = name.split(".")
    if all(part.isidentifier() for part in parts):  # some part is a keyword
        return ".".join(part if _is_plain(part) else identifier(part) for part in parts)
    return identifier(name)


def _is_plain(name: str) -> bool:
    try:
        parsed = parse(name)
    except InputError:
        return False
    return parsed.is_column and parsed.columns == (name,)
