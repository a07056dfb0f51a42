"""Opening a file, by its extension, as named columns: its own, dotted paths into them, and those of its place."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

from ab_assets.config.tables import FilesConfig
from ab_assets.config.values import fold
from ab_assets.regional.files import format_of
from ab_assets.regional.reader.connection import Connection, temporary_table
from ab_assets.regional.reader.faults import FileError
from ab_assets.regional.reader.open_files import OpenFile, cleaned
from ab_assets.regional.reader.parquet_files import open_parquet
from ab_assets.regional.reader.paths import with_paths
from ab_assets.regional.reader.plan import FILENAME
from ab_assets.regional.reader.sql import literal
from ab_assets.regional.reader.text_files import open_csv, open_json
from ab_assets.regional.reader.text_lines import verify_text

_OPENERS = {"parquet": open_parquet, "csv": open_csv, "json": open_json}
_WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".numbers"}
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


def place_columns(name: str) -> dict[str, str]:
    """The columns that a file's path inside `data` gives it: one for each `key=value` folder, and `filename`."""
    pairs = (folder.partition("=") for folder in name.split("/")[:-1])
    folders = {fold(unquote(key)): unquote(value) for key, equals, value in pairs if key and equals}
    return {FILENAME: name} | {key: "" if value == _NO_VALUE else value for key, value in folders.items()}


def open_file(
    connection: Connection,
    path: Path,
    table: FilesConfig,
    wanted: Collection[str] | None,
    constants: Mapping[str, str] | None = None,
    *,
    whole: bool = False,
) -> OpenFile:
    """Opens those of the `wanted` folded names and dotted paths that the file has; with `whole`, all its own columns.

    `constants` are further columns with one text for all rows, used where the file has none of that name.
    """
    kind = format_of(path)
    if kind is None:
        raise unknown_format(path)
    if kind != "parquet":
        verify_text(path, table)
    file = _OPENERS[kind](connection, path, table, None if whole else wanted)
    given = {name: text for name, text in (constants or {}).items() if name in (wanted or ()) and not file.has(name)}
    columns = {name: cleaned(literal(text), table) for name, text in given.items()}
    file = file.with_columns(columns, dict.fromkeys(given, "VARCHAR"), given)
    nested = with_paths(connection, file, wanted or ())
    if nested is file or not file.is_text:
        return nested
    # Else the JSON would be parsed again by each query that learns a type.
    return replace(nested, rows=temporary_table(connection, f"from {nested.rows}"))


def is_workbook(path: Path) -> bool:
    return path.suffix.lower() in _WORKBOOKS


def unknown_format(path: Path) -> FileError:
    if is_workbook(path):
        return FileError(f"{path} is a workbook", "Open it, and save as CSV each sheet that holds data")
    cause = f"{path} is not a Parquet, CSV, TSV or JSON Lines file by its extension"
    return FileError(cause, "Rename it", "narrow `files`")
