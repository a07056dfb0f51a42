"""A file that has been opened as a relation of named columns."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import count, islice
from pathlib import Path

from ab_assets.config.tables import FilesConfig
from ab_assets.config.values import fold
from ab_assets.errors import InputError, did_you_mean
from ab_assets.regional.files import format_of
from ab_assets.regional.reader.connection import Connection
from ab_assets.regional.reader.faults import FileError
from ab_assets.regional.reader.sql import aliased, identifier, literals, trimmed
from ab_assets.regional.reader.text_lines import records, text_lines

ROW = '"#row"'


@dataclass(frozen=True)
class Typed:
    """A column as users' SQL sees it."""

    sql: str
    not_a_number: FileError | None = None  # why this column cannot be used as one
    unreadable: bool = False  # it reads two ways, so SQL must not use it at all
    guessed: str | None = None  # "number" or "json", where that is what its text was taken for
    decimal: str | None = None  # the decimal mark of such numbers, where they have one


@dataclass(frozen=True)
class OpenFile:
    path: Path
    table: FilesConfig
    header: list[str]  # the names of the file's own columns, as it spells them
    types: dict[str, str]  # of the opened columns, by folded name
    rows: str  # a relation of the opened columns, under their folded names, and ROW
    lasting_rows: str  # the same without ROW, for use outside this connection
    untyped: frozenset[str] = field(default_factory=frozenset)  # columns of text whose values decide their type
    delimiter: str | None = None
    header_line: int = 0
    settled: Mapping[str, Typed] = field(default_factory=dict)  # columns of text that got their type in a lookup
    faults: Mapping[str, InputError] = field(default_factory=dict)  # why a named or looked-up column cannot be had
    lacking: Mapping[str, list[str]] = field(default_factory=dict)  # what a named column uses and the file lacks
    hollow: frozenset[str] = field(default_factory=frozenset)  # named columns for which it lacks all that they use

    @property
    def is_text(self) -> bool:
        return format_of(self.path) != "parquet"

    @property
    def relations(self) -> tuple[str, str]:
        return self.rows, self.lasting_rows

    def has(self, name: str) -> bool:
        """Whether the column with that folded name is open. Raises the fault of one that could not be."""
        if name in self.faults:
            raise self.faults[name]
        return name in self.types

    def lacks(self, names: Iterable[str]) -> list[str]:
        """The columns that those names stand for and that the file does not have."""
        had = {*self.types, *self.faults}
        return [each for name in names for each in self.lacking.get(fold(name), [name] * (fold(name) not in had))]

    def with_columns(
        self, columns: Mapping[str, str], types: Mapping[str, str], untyped: Collection[str] = ()
    ) -> "OpenFile":
        """The file with more columns, each given as SQL over those that it has. One may take another's place."""
        if not columns:
            return self
        replaced = ", ".join(identifier(name) for name in columns if name in self.types)
        outputs = aliased(columns, f"* exclude ({replaced})" if replaced else "*")
        rows, lasting = (f"(select {outputs} from {each})" for each in self.relations)
        untyped = self.untyped.difference(columns).union(untyped)
        return replace(self, types={**self.types, **types}, rows=rows, lasting_rows=lasting, untyped=untyped)

    def with_alias(self, name: str, other: str) -> "OpenFile":
        """The file with a second name for one of its columns."""
        file = self.with_columns({name: identifier(other)}, {name: self.types[other]}, [name] * (other in self.untyped))
        return replace(file, settled={**self.settled, name: self.settled[other]}) if other in self.settled else file

    def lines(self) -> Iterator[int]:
        """The line of each row, as an editor would number it."""
        if not self.is_text:
            yield from count(1)
        with text_lines(self.path, self.table) as text:
            if self.delimiter:
                rows = records(text, self.delimiter)
                yield from (line for line, cells in rows if line > self.header_line and "".join(cells).strip(" "))
            else:
                yield from (line for line, content in enumerate(text, 1) if content.strip())

    def place(self, row: int) -> str:
        """The file and the line of a row, for a message."""
        if not self.is_text:
            return f"{self.path}, row {row + 1}"
        return f"{self.path}, line {next(islice(self.lines(), row, None), row + 1)}"

    def first_row(self, connection: Connection, condition: str) -> int | None:
        row: int | None = connection.sql(f"select min({ROW}) from {self.rows} where {condition}").fetchall()[0][0]
        return row

    def first_value(self, connection: Connection, text: str) -> str | None:
        found = connection.sql(f"select {text} from {self.rows} where {text} is not null limit 1").fetchall()
        return found[0][0] if found else None

    @property
    def sure_header(self) -> list[str]:
        """The names that may be shown. In a CSV without a header, these would be a row's values."""
        is_header = not self.delimiter or any(fold(name) in self.types for name in self.header)
        names = self.header if is_header else []
        return [name.strip() for name in names if name and not (self.is_text and looks_like_a_value(name))]

    def column_hint(self, name: str) -> str:
        if not self.sure_header:
            return " Check that it has a header row, and its delimiter and encoding."
        return did_you_mean(name, self.sure_header) or f" It has: {', '.join(self.sure_header[:30])}."


def looks_like_a_value(name: str) -> bool:
    return bool(re.search(r"^\W*\d|\d{3}|@", name))


def is_wanted(name: str, wanted: Collection[str] | None) -> bool:
    """Whether a column, by its folded name, is asked for or begins a dotted path that is."""
    return wanted is None or name in wanted or any(path.startswith(f"{name}.") for path in wanted)


def places_of(path: Path, header: list[str], wanted: Collection[str] | None) -> dict[str, int]:
    """Where each wanted column stands in the header, by folded name."""
    places: dict[str, int] = {}
    for place, name in enumerate(map(fold, header)):
        if name and is_wanted(name, wanted) and places.setdefault(name, place) != place:
            raise FileError(f"{path}: columns {places[name] + 1} and {place + 1} have the same name", "Rename one")
    return places


def cleaned(cell: str, table: FilesConfig) -> str:
    """A cell of text without its padding, and NULL where it is blank or one of the table's `nulls`."""
    cell = trimmed(cell)
    return f"case when not contains({literals(table.nulls)}, {cell}) then {cell} end" if table.nulls else cell
