"""The SQL that turns a table's time column into instants."""

import re

from ab_assets.config.values import fold
from ab_assets.regional.reader.connection import Connection
from ab_assets.regional.reader.dates import ends_in_abbreviation, formatted, spelled, year_first
from ab_assets.regional.reader.faults import FileError
from ab_assets.regional.reader.open_files import ROW, OpenFile
from ab_assets.regional.reader.sql import as_text, identifier
from ab_assets.regional.reader.zones import abbreviations, from_local

EPOCHS = {"epoch_s": 10**6, "epoch_ms": 10**3, "epoch_us": 1}


def instant_sql(connection: Connection, file: OpenFile, zone: str) -> str:
    """Microseconds since 1970, whatever the session's zone. NULL for a row whose time cannot be read."""
    name, given = file.table.time or "", file.table.time_format
    column, type_name = identifier(fold(name)), file.types[fold(name)]
    if type_name.startswith(("TIMESTAMP", "DATE")):
        # A cast would round a day's last nanoseconds into the next.
        stored = f"(epoch_ns({column}) // 1000)" if "_NS" in type_name else f"epoch_us({column})"
        is_instant = zone == "UTC" or "ZONE" in type_name or "TZ" in type_name
        return stored if is_instant else from_local(f"make_timestamp({stored})", zone)
    if given in EPOCHS and type_name == "BIGINT":
        return f"try({column} * {EPOCHS[given]})"
    text = column if fold(name) in file.untyped else as_text(column, type_name)
    if given in EPOCHS:
        return f"try_cast(try_cast({text} as decimal(28, 6)) * {EPOCHS[given]} as bigint)"
    if given:
        return formatted(text, given, zone)
    example = file.first_value(connection, text)
    if example is None or re.match(r"\d{4}[-/]", example):
        return year_first(text, zone)
    if instant := spelled(connection, file, name, text, zone):
        return instant
    place = file.place(file.first_row(connection, f"{text} is not null") or 0)
    raise FileError(
        f"{place}: column `{name}` is not a time in a known spelling",
        "Write it as 2026-03-14 10:00",
        'set `time_format` on the table, such as "%d/%m/%Y %H:%M", epoch_s or epoch_ms',
    )


def not_a_time(connection: Connection, file: OpenFile, name: str, row: int, zone: str) -> FileError:
    """Why a row's value in that column gave no instant."""
    value = file.first_value(connection, f"case when {ROW} = {row} then {identifier(fold(name))}::varchar end")
    if value and ends_in_abbreviation(value) and value.split()[-1].upper() not in abbreviations(zone):
        return FileError(
            f"{file.place(row)}: column `{name}` ends in a zone's abbreviation, which is ambiguous. "
            f"In the zone {zone}, only {', '.join(abbreviations(zone))} are read",
            "Write an offset such as +01:00",
            "set `timezone` to the zone that is meant",
        )
    by_key = f"{'correct' if file.table.time_format else 'set'} `time_format` on the table"
    return FileError(
        f"{file.place(row)}: column `{name}` is empty or is not a time",
        "Mend or remove that line",
        by_key if name == file.table.time else "list the column under `text`",
    )
