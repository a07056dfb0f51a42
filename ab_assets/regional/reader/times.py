"""The SQL that turns a table's time column into instants."""

import re

from ab_assets.config.values import fold
from ab_assets.errors import InputError
from ab_assets.regional.reader.column_types import as_text
from ab_assets.regional.reader.connection import Connection
from ab_assets.regional.reader.dates import formatted, spelled, year_first
from ab_assets.regional.reader.formats import OpenFile
from ab_assets.regional.reader.sql import identifier

EPOCHS = {"epoch_s": 10**6, "epoch_ms": 10**3, "epoch_us": 1}


def instant_sql(connection: Connection, file: OpenFile, timezone: str) -> str:
    """NULL for a row whose time cannot be read."""
    name, given = file.table.time or "", file.table.time_format
    column, type_name = identifier(fold(name)), file.types[fold(name)]
    if type_name.startswith(("TIMESTAMP", "DATE")):
        # A cast would round a day's last nanoseconds into the next.
        stored = f"(epoch_ns({column}) // 1000)" if "_NS" in type_name else f"epoch_us({column})"
        # Applying a zone is slow, and UTC's changes nothing.
        if timezone == "UTC" or "ZONE" in type_name or "TZ" in type_name:
            return stored
        return f"epoch_us(make_timestamp({stored})::timestamptz)"
    text = column if file.is_text else as_text(column, type_name)
    if given in EPOCHS:
        return f"try_cast(try_cast({text} as decimal(28, 6)) * {EPOCHS[given]} as bigint)"
    if given:
        return formatted(text, given)
    example = file.first_value(connection, text)
    if example is None or re.match(r"\d{4}[-/]", example):
        return year_first(text)
    if instant := spelled(connection, file, name, text, example):
        return instant
    raise InputError(
        f"{file.place(file.first_row(connection, f'{text} is not null') or 0)}: column `{name}` is not a time in a "
        'known spelling. Set `time_format` on the table, such as "%d/%m/%Y %H:%M", epoch_s or epoch_ms.'
    )
