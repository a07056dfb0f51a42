"""Opening a file, by its extension, as named columns. Text formats give every cell as text."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import count, islice
from pathlib import Path

import duckdb

from ab_assets.config.tables import TableConfig
from ab_assets.config.values import fold
from ab_assets.errors import InputError, did_you_mean
from ab_assets.regional.files import format_of
from ab_assets.regional.reader.connection import Connection, path_literal
from ab_assets.regional.reader.csv_layout import (
    Header,
    find_header,
    open_text,
    records,
    refuse_bad_records,
    refuse_stray_returns,
)
from ab_assets.regional.reader.sql import identifier, literal, literals, statement, trimmed

ROW = '"#row"'
_NO_ROWS = f"(select 0 as {ROW} where false)"
_MISSHAPEN = '"#misshapen"'


class _MisreadTitleError(InputError):
    pass


@dataclass(frozen=True)
class OpenFile:
    path: Path
    table: TableConfig
    header: list[str]
    types: dict[str, str]  # of the opened columns, by folded name
    rows: str  # a relation of the opened columns, under their folded names, and ROW
    lasting_rows: str  # the same without ROW, for use outside this connection
    delimiter: str | None = None
    header_line: int = 0

    @property
    def is_text(self) -> bool:
        return format_of(self.path) != "parquet"

    def lines(self) -> Iterator[int]:
        """The line of each row, as an editor would number it."""
        if not self.is_text:
            yield from count(1)
        with open_text(self.path, self.table) as text:
            if self.delimiter:
                rows = records(text, self.delimiter)
                yield from (line for line, cells in rows if line > self.header_line and "".join(cells).strip(" "))
            else:
                yield from (line for line, content in enumerate(text, 1) if content.strip())

    def place(self, row: int) -> str:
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
        names = self.header if self.types or not self.delimiter else []
        return [name.strip() for name in names if name and not (self.is_text and looks_like_a_value(name))]

    def column_hint(self, name: str) -> str:
        if not self.sure_header:
            return " Check that it has a header row, and its delimiter and encoding."
        return did_you_mean(name, self.sure_header) or f" It has: {', '.join(self.sure_header[:30])}."


def looks_like_a_value(name: str) -> bool:
    return bool(re.search(r"^\W*\d|\d{3}|@", name))


def open_file(connection: Connection, path: Path, table: TableConfig, wanted: Collection[str] | None) -> OpenFile:
    """Opens the columns with these folded names that the file has, or all of them."""
    openers = {"parquet": _open_parquet, "csv": _open_csv, "json": _open_json}
    kind = format_of(path)
    if kind is None:
        raise InputError(
            f"{path} is not a Parquet, CSV, TSV or JSON Lines file by its extension. Rename it, or narrow `files`."
        )
    return openers[kind](connection, path, table, wanted)


def _places(path: Path, header: list[str], wanted: Collection[str] | None) -> dict[str, int]:
    places: dict[str, int] = {}
    for place, name in enumerate(map(fold, header)):
        if name and (wanted is None or name in wanted) and places.setdefault(name, place) != place:
            raise InputError(f"{path}: columns {places[name] + 1} and {place + 1} have the same name. Rename one.")
    return places


def _select(columns: dict[str, str], *more: str) -> str:
    return ", ".join([*(f"{sql} as {identifier(name)}" for name, sql in columns.items()), *more]) or "null"


def _open_parquet(connection: Connection, path: Path, table: TableConfig, wanted: Collection[str] | None) -> OpenFile:
    scan = f"read_parquet({path_literal(path)})"
    relation = connection.sql(f"from {scan}")
    places = _places(path, relation.columns, wanted)
    columns = {name: identifier(relation.columns[place]) for name, place in places.items()}
    return OpenFile(
        *(path, table, relation.columns, {name: str(relation.types[place]) for name, place in places.items()}),
        rows=f"(select {_select(columns, f'file_row_number as {ROW}')} from {scan})",
        lasting_rows=f"(select {_select(columns)} from {scan})",
    )


def _open_csv(connection: Connection, path: Path, table: TableConfig, wanted: Collection[str] | None) -> OpenFile:
    header = find_header(path, table, wanted or ())
    cells = [f"c{place}" for place in range(len(header.cells))]
    columns = {name: cells[place] for name, place in _places(path, header.names, wanted).items()}
    filled = " or ".join(f"{trimmed(cell)} is not null" for cell in cells)

    def load(*, strict: bool) -> tuple[str, str]:
        scan = statement(
            "csv_scan",
            path=path_literal(path),
            skip=header.rows_above,
            columns="{" + ", ".join(f"{cell}: 'varchar'" for cell in cells) + "}",
            delimiter=literal(header.delimiter),
            encoding=literal(table.encoding),
            strict=strict,
        )
        if header.rows_above and not _starts_with(connection, scan, header):
            raise _MisreadTitleError(f"{path}: the lines above line {header.last_line} hide the header. Remove them.")
        return _load_cells(connection, table, columns, f"(from {scan} offset 1) where {filled}")

    try:
        rows = load(strict=True) if columns else (_NO_ROWS, _NO_ROWS)
    except (duckdb.InvalidInputException, duckdb.NotImplementedException, _MisreadTitleError):
        # Mixed line endings and ragged padding need DuckDB's lenient mode, which would pass over real faults too.
        refuse_bad_records(path, table, header)
        refuse_stray_returns(path, table)
        rows = load(strict=False)
    types = dict.fromkeys(columns, "VARCHAR")
    return OpenFile(path, table, header.names, types, *rows, header.delimiter, header.last_line)


def _starts_with(connection: Connection, scan: str, header: Header) -> bool:
    """DuckDB counts odd title lines in its own way, and would then skip too many or too few without a word."""
    first = next(iter(connection.sql(f"from {scan} limit 1").fetchall()), ())
    found = [(cell or "").strip(' "').split() for cell in first]
    return found == [cell.strip(' "').split() for cell in header.cells]


def _open_json(connection: Connection, path: Path, table: TableConfig, wanted: Collection[str] | None) -> OpenFile:
    scan = statement("json_scan", path=path_literal(path), encoding=literal(table.encoding))
    found = connection.sql(f"select distinct unnest(json_keys(line)) from {scan} where json_valid(line) order by 1")
    header = [key for (key,) in found.fetchall()]
    keys = [key for key in header if wanted is None or fold(key) in wanted]
    pointers = literals("/" + key.replace("~", "~0").replace("/", "~1") for key in keys or [""])
    is_object = "json_valid(line) and starts_with(ltrim(line), '{')"
    cells = f"(select case when {is_object} then json_extract_string(line, {pointers}) end as cells from {scan})"
    spellings = {
        name: [f"cells[{n}]" for n, key in enumerate(keys, 1) if fold(key) == name] for name in map(fold, keys)
    }
    columns = {name: f"coalesce({', '.join(places)})" for name, places in spellings.items()}
    rows = _load_cells(connection, table, columns, cells, f"cells is null as {_MISSHAPEN}")
    file = OpenFile(path, table, header, dict.fromkeys(columns, "VARCHAR"), *rows)
    if (row := file.first_row(connection, _MISSHAPEN)) is not None:
        raise InputError(f"{file.place(row)}: JSON Lines has one whole object on each line. Mend or remove this one.")
    return file


def _load_cells(
    connection: Connection, table: TableConfig, columns: dict[str, str], scan: str, *more: str
) -> tuple[str, str]:
    """Parses the file once, since its columns' types must be learnt before its rows can be used."""
    cleaned = {name: trimmed(cell) for name, cell in columns.items()}
    if table.nulls:
        nulls = literals(table.nulls)
        cleaned = {name: f"case when not contains({nulls}, {cell}) then {cell} end" for name, cell in cleaned.items()}
    connection.execute(f"create temp table cells as select {_select(cleaned, *more)} from {scan}")
    return f"(select *, rowid as {ROW} from cells)", f"(select {_select(cleaned)} from {scan})"
