"""The keys of a lookup, and what the names in a table's SQL stand for."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated

from pydantic import BeforeValidator, Field, WithJsonSchema

from ab_assets.config.tables import AssignmentsConfig, FilesConfig, TableConfig
from ab_assets.config.values import Name, fold

if TYPE_CHECKING:
    from ab_assets.config.models import Config

# Parts of names that no file's column has, after a lookup's name.
EARLIER, MATCHED = "#earlier.", "#matched"


def _as_map(on: object) -> object:
    names = [on] if isinstance(on, str) else on
    return {name: name for name in names} if isinstance(names, list) and all(isinstance(n, str) for n in names) else on


class LookupConfig(FilesConfig):
    on: Annotated[
        dict[Name, Name], BeforeValidator(_as_map), WithJsonSchema({"type": ["string", "array", "object"]})
    ] = Field(min_length=1, description="The columns to match: a name, a list, or a map from the table's to its own.")
    required: bool = Field(True, description="Whether the health check fails when over 1% of rows find no match.")


def earlier(name: str) -> str:
    """For `rates.to_eur`, a name for that timed lookup's latest value from before a row's day."""
    lookup, _, column = name.partition(".")
    return f"{lookup}.{EARLIER}{column}"


def definitions(config: Config, table_name: str, *texts: str | None) -> list[object]:
    """The named columns and lookups that a table's own keys, or those names and SQL, mention. For a fingerprint.

    It is empty where they mention none. A host without DuckDB must get the same, so it goes by words and not by syntax.
    """
    table = config.tables.get(table_name)
    if not table or not (table.columns or table.lookups):
        return []
    own = (table.experiment, table.variant) if isinstance(table, AssignmentsConfig) else ()
    found = _mentioned(config, table, (*texts, table.unit or config.unit, table.time, table.where, *own))
    return [(name, found[name]) for name in sorted(found)]


def lookups_mentioned(config: Config, table_name: str, text: str) -> list[str]:
    """The lookups that a name or SQL depends on, through named columns too."""
    table = config.tables.get(table_name)
    return [name for name in table.lookups if f"{fold(name)}." in _mentioned(config, table, [text])] if table else []


def _mentioned(config: Config, table: TableConfig, texts: Iterable[str | None]) -> dict[str, object]:
    """Each definition by its folded name. A lookup's ends in a dot."""
    meanings: dict[str, tuple[object, list[str | None]]] = {
        fold(name): (sql, [sql]) for name, sql in table.columns.items()
    }
    for name in table.lookups:
        if lookup := config.lookups.get(name):
            meaning = (list(lookup.on.items()), lookup.time, lookup.where, sorted(lookup.columns.items()))
            meanings[f"{fold(name)}."] = meaning, [*lookup.on, lookup.time and table.time]
    found: dict[str, object] = {}
    unread = [fold(text) for text in texts if text]
    while unread:
        text = unread.pop()
        for name, (definition, mentions) in meanings.items():
            if name not in found and re.search(_word(name), text):
                found[name] = definition
                unread += [fold(each) for each in mentions if each]
    return found


def _word(name: str) -> str:
    """A pattern for a name in SQL. A lookup's must be followed by a column's."""
    return rf"(?<!\w){re.escape(name.removesuffix('.'))}" + (r'"?\s*\.' if name.endswith(".") else r"(?!\w)")
