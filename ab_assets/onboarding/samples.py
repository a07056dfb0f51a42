"""Some of a table's files as one relation, to guess from."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ab_assets.config.tables import FilesConfig
from ab_assets.config.values import fold
from ab_assets.errors import InputError
from ab_assets.onboarding.nested import nested_columns
from ab_assets.regional.reader.connection import Allowance, Connection, sandbox, temporary_table
from ab_assets.regional.reader.derived import TableFiles
from ab_assets.regional.reader.faults import UNREADABLE, unreadable
from ab_assets.regional.reader.formats import place_columns
from ab_assets.regional.reader.open_files import ROW, OpenFile, looks_like_a_value
from ab_assets.regional.reader.plan import FILENAME
from ab_assets.regional.reader.sql import identifier, literal, union

_MOST_FILES, _MOST_BYTES = 40, 32 * 10**6
_MEMORY = 4 * 10**9


@dataclass(frozen=True)
class Sample:
    connection: Connection
    file: OpenFile  # stands for all of them
    names: list[str]  # of the columns with plain values, as the files spell them
    definitions: dict[str, str]  # the SQL of those that must be named under `columns`

    def ask(self, query: str) -> list[tuple[Any, ...]]:
        """The rows of a query over the relation `sample`."""
        return self.connection.sql(f"with sample as (from {self.file.rows}) {query}").fetchall()

    def where(self, condition: str) -> "Sample":
        rows = temporary_table(self.connection, f"from {self.file.rows} where {condition}")
        return replace(self, file=replace(self.file, rows=rows))


def column(name: str) -> str:
    """A sample's column in SQL."""
    return identifier(fold(name))


@contextmanager
def sampled(files: Mapping[str, Path], table: FilesConfig, *, nested: bool = True) -> Iterator[Sample]:
    """Opens the first and the last few of those files, which are given by their names inside `data`."""
    chosen = _chosen(files)
    with sandbox(chosen.values(), "UTC", Allowance(None, memory=_MEMORY)) as connection:
        opened, spellings, definitions = [], dict[str, str](), dict[str, str]()
        for name, path in chosen.items():
            try:
                file, names = _open(connection, name, path, table, definitions if nested else None)
            except UNREADABLE as error:
                raise unreadable(path, error) from None
            opened.append(file)
            spellings |= {fold(each): each for each in names if fold(each) not in spellings}
        yield Sample(connection, _together(connection, opened), list(spellings.values()), definitions)


def _chosen(files: Mapping[str, Path]) -> dict[str, Path]:
    """Assignments tend to be in the first files, and repeats in neighbouring ones."""
    names, size = sorted(files), 0
    chosen: list[str] = []
    while names and len(chosen) < _MOST_FILES and (size < _MOST_BYTES or len(chosen) < 2):
        chosen.append(names.pop(-(len(chosen) % 2)))
        size += files[chosen[-1]].stat().st_size
    return {name: files[name] for name in sorted(chosen)}


def _open(
    connection: Connection, name: str, path: Path, table: FilesConfig, definitions: dict[str, str] | None
) -> tuple[OpenFile, list[str]]:
    """The file, and the names of its plain columns. Given `definitions`, it adds to them what it finds nested."""
    folders = [each for each in place_columns(name) if each != FILENAME]
    file = TableFiles(table, "", "UTC").open(connection, path, name, folders, whole=True)
    if file.delimiter and _header_is_a_row(connection, file):
        raise InputError(f"{path} has no header row, or has it twice. Name its columns once, in its first line.")
    names = [*(each.strip() for each in file.header if each.strip()), *folders]
    if definitions is not None and (found := [f for f in nested_columns(connection, file) if f.name not in file.types]):
        own = {each.name: each.sql for each in reversed(found) if each.sql}
        definitions |= {key: sql for key, sql in own.items() if len(sql) > len(definitions.get(key, ""))}
        names += [each.name for each in found]
        wider = table.model_copy(update={"columns": own})
        file = TableFiles(wider, "", "UTC").open(connection, path, name, list(map(fold, names)))
    plain = {
        key: kind for key, kind in file.types.items() if not kind.startswith(("STRUCT", "MAP")) and kind[-1] != "]"
    }
    return replace(file, types=plain), [each for each in names if fold(each) in plain]


def _header_is_a_row(connection: Connection, file: OpenFile) -> bool:
    """Its cells must then not be printed. One alone may recur in its column, as `treatment` does."""
    recurring = sum(
        file.first_row(connection, f"lower({identifier(name)}) = {literal(name)}") is not None for name in file.types
    )
    return recurring > 1 or (recurring == 1 and any(map(looks_like_a_value, file.header)))


def _together(connection: Connection, files: list[OpenFile]) -> OpenFile:
    selects = [f"select {', '.join([ROW, *map(identifier, file.types)])} from {file.rows}" for file in files]
    rows = temporary_table(connection, f"from {union(selects)}")
    relation = connection.sql(f"from {rows}")
    types = {
        name: str(kind) for name, kind in zip(relation.columns, relation.types, strict=True) if identifier(name) != ROW
    }
    untyped = frozenset(name for file in files for name in file.untyped if types.get(name) == "VARCHAR")
    widest = max(files, key=lambda file: len(file.header))
    delimiter = widest.delimiter if all(file.delimiter == widest.delimiter for file in files if file.header) else None
    return replace(widest, rows=rows, types=types, untyped=untyped, delimiter=delimiter)
