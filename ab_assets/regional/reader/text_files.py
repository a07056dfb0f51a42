"""Opening CSV and JSON Lines files. Every cell comes as text."""

from collections.abc import Collection
from pathlib import Path

import duckdb

from ab_assets.config.tables import FilesConfig
from ab_assets.config.values import fold
from ab_assets.regional.reader.connection import Connection, path_literal, temporary_table
from ab_assets.regional.reader.csv_layout import Header, find_header, refuse_bad_records, refuse_stray_returns
from ab_assets.regional.reader.faults import FileError
from ab_assets.regional.reader.open_files import ROW, OpenFile, cleaned, is_wanted, places_of
from ab_assets.regional.reader.sql import aliased, json_pointer, literal, literals, statement, trimmed
from ab_assets.regional.reader.text_lines import is_gzip

_NO_ROWS = f"(select 0 as {ROW} where false)"
_MISSHAPEN = '"#misshapen"'


class _MisreadTitleError(FileError):
    pass


def open_csv(connection: Connection, path: Path, table: FilesConfig, wanted: Collection[str] | None) -> OpenFile:
    header = find_header(path, table, wanted or ())
    cells = [f"c{place}" for place in range(len(header.cells))]
    columns = {name: cells[place] for name, place in places_of(path, header.names, wanted).items()}
    filled = " or ".join(f"{trimmed(cell)} is not null" for cell in cells)

    def load(*, strict: bool) -> tuple[str, str]:
        scan = statement(
            "csv_scan",
            **_decoding(path, table),
            skip=header.rows_above,
            columns="{" + ", ".join(f"{cell}: 'varchar'" for cell in cells) + "}",
            delimiter=literal(header.delimiter),
            strict=strict,
        )
        if header.rows_above and not _starts_with(connection, scan, header):
            raise _MisreadTitleError(f"{path}: the lines above line {header.last_line} hide the header", "Remove them")
        return _load_cells(connection, table, columns, f"(from {scan} offset 1) where {filled}")

    try:
        rows = load(strict=True) if cells else (_NO_ROWS, _NO_ROWS)
    except (duckdb.InvalidInputException, duckdb.NotImplementedException, _MisreadTitleError):
        # Mixed line endings and ragged padding need DuckDB's lenient mode, which would pass over real faults too.
        refuse_bad_records(path, table, header)
        refuse_stray_returns(path, table)
        rows = load(strict=False)
    types = dict.fromkeys(columns, "VARCHAR")
    return OpenFile(path, table, header.names, types, *rows, frozenset(columns), header.delimiter, header.last_line)


def _starts_with(connection: Connection, scan: str, header: Header) -> bool:
    """DuckDB counts odd title lines in its own way, and would then skip too many or too few without a word."""
    first = next(iter(connection.sql(f"from {scan} limit 1").fetchall()), ())
    found = [(cell or "").strip(' "').split() for cell in first]
    return found == [cell.strip(' "').split() for cell in header.cells]


def open_json(connection: Connection, path: Path, table: FilesConfig, wanted: Collection[str] | None) -> OpenFile:
    scan = statement("json_scan", **_decoding(path, table))
    found = connection.sql(f"select distinct unnest(json_keys(line)) from {scan} where json_valid(line) order by 1")
    header = [key for (key,) in found.fetchall()]
    keys = [key for key in header if is_wanted(fold(key), wanted)]
    pointers = literals(map(json_pointer, keys or [""]))
    is_object = "json_valid(line) and starts_with(ltrim(line), '{')"
    cells = f"(select case when {is_object} then json_extract_string(line, {pointers}) end as cells from {scan})"
    spellings = {
        name: [f"cells[{n}]" for n, key in enumerate(keys, 1) if fold(key) == name] for name in map(fold, keys)
    }
    columns = {name: f"coalesce({', '.join(places)})" for name, places in spellings.items()}
    rows = _load_cells(connection, table, columns, cells, f"cells is null as {_MISSHAPEN}")
    file = OpenFile(path, table, header, dict.fromkeys(columns, "VARCHAR"), *rows, frozenset(columns))
    if (row := file.first_row(connection, _MISSHAPEN)) is not None:
        raise FileError(f"{file.place(row)}: JSON Lines has one whole object on each line", "Mend or remove this one")
    return file


def _decoding(path: Path, table: FilesConfig) -> dict[str, str]:
    compression = "gzip" if is_gzip(path) else "none"
    return {"path": path_literal(path), "encoding": literal(table.encoding), "compression": literal(compression)}


def _load_cells(
    connection: Connection, table: FilesConfig, columns: dict[str, str], scan: str, *more: str
) -> tuple[str, str]:
    """Parses the file once, since its columns' types must be learnt before its rows can be used."""
    cells = {name: cleaned(cell, table) for name, cell in columns.items()}
    loaded = temporary_table(connection, f"select {aliased(cells, *more)} from {scan}")
    return f"(select *, rowid as {ROW} from {loaded})", f"(select {aliased(cells)} from {scan})"
