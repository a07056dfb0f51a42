"""Opening a file, by its extension, as named columns. Text formats give every cell as text."""

import csv
import gzip
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import count, islice
from pathlib import Path
from typing import TextIO

from ab_assets.config.models import TableConfig
from ab_assets.config.values import fold
from ab_assets.errors import InputError
from ab_assets.regional.files import format_of
from ab_assets.regional.reading.connection import Connection, path_literal
from ab_assets.regional.reading.sql import identifier, literal, literals, statement, trimmed

ROW = '"#row"'
_TITLE_LINES = 50

csv.field_size_limit(2**24)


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
        with _open_text(self.path, self.table) as text:
            if self.delimiter:
                records = _records(text, self.delimiter)
                yield from (line for line, cells in records if line > self.header_line and "".join(cells).strip(" "))
            else:
                yield from (line for line, content in enumerate(text, 1) if content.strip())

    def place(self, row: int) -> str:
        if not self.is_text:
            return f"{self.path}, row {row + 1}"
        return f"{self.path}, line {next(islice(self.lines(), row, None), row + 1)}"

    def first_row(self, connection: Connection, condition: str) -> int | None:
        row: int | None = connection.sql(f"select min({ROW}) from {self.rows} where {condition}").fetchall()[0][0]
        return row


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
    delimiter, header_line, header = _find_header(path, table, wanted or ())
    while header and not header[-1].strip():
        header.pop()
    # Room past the last column, for the empty cells that spreadsheets pad rows with and for cells that overflow.
    cells = [f"c{place}" for place in range(len(header) + 1)]
    scan = statement(
        "csv_scan",
        path=path_literal(path),
        skip=header_line,
        columns="{" + ", ".join(f"{cell}: 'varchar'" for cell in cells) + "}",
        delimiter=literal(delimiter),
        encoding=literal(table.encoding),
    )
    filled = " or ".join(f"{trimmed(cell)} is not null" for cell in cells)
    columns = {name: cells[place] for name, place in _places(path, header, wanted).items()}
    misshapen = f"{cells[max(len(header) - 1, 0)]} is null or {trimmed(cells[-1])} is not null"
    rows = _load_cells(connection, table, columns, f"{scan} where {filled}", misshapen)
    file = OpenFile(path, table, header, dict.fromkeys(columns, "VARCHAR"), *rows, delimiter, header_line)
    if columns:
        _refuse_misshapen(connection, file, f"this row does not have the header's {len(header)} cells")
    return file


def _find_header(path: Path, table: TableConfig, names: Collection[str]) -> tuple[str, int, list[str]]:
    """The delimiter, line and cells of the first row that names most expected columns, or else has most words."""
    with _open_text(path, table) as text:
        lines = list(islice(text, _TITLE_LINES))

    def likeness(candidate: tuple[str, int, list[str]]) -> tuple[int, int]:
        cells = {fold(cell) for cell in candidate[2]}
        return len(cells.intersection(names)), sum(cell[:1].isalpha() or cell[:1] == "_" for cell in cells)

    delimiters = table.delimiter or ",;\t|"
    candidates = [(delimiter, *record) for delimiter in delimiters for record in _records(iter(lines), delimiter)]
    return max(candidates, key=likeness, default=(",", 0, []))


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
    rows = _load_cells(connection, table, columns, cells, "cells is null")
    file = OpenFile(path, table, header, dict.fromkeys(columns, "VARCHAR"), *rows)
    _refuse_misshapen(connection, file, "this line is not one JSON object")
    return file


def _load_cells(
    connection: Connection, table: TableConfig, columns: dict[str, str], scan: str, misshapen: str
) -> tuple[str, str]:
    """Parses the file once, since its columns' types must be learnt before its rows can be used."""
    cleaned = {name: trimmed(cell) for name, cell in columns.items()}
    if table.nulls:
        nulls = literals(table.nulls)
        cleaned = {name: f"case when not contains({nulls}, {cell}) then {cell} end" for name, cell in cleaned.items()}
    flag = f'{misshapen} as "#misshapen"'
    connection.execute(f"create temp table cells as select {_select(cleaned, flag)} from {scan}")
    return f"(select *, rowid as {ROW} from cells)", f"(select {_select(cleaned)} from {scan})"


def _refuse_misshapen(connection: Connection, file: OpenFile, problem: str) -> None:
    row = file.first_row(connection, '"#misshapen"')
    if row is not None:
        raise InputError(f"{file.place(row)}: {problem}. Mend or remove it.")


def _open_text(path: Path, table: TableConfig) -> TextIO:
    encoding = "utf-8-sig" if table.encoding == "utf-8" else table.encoding
    if path.suffix.lower() == ".gz":
        return gzip.open(path, "rt", encoding=encoding, newline="")
    return path.open(encoding=encoding, newline="")


def _records(lines: Iterator[str], delimiter: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    return ((reader.line_num, cells) for cells in reader)
