"""Fetching a query's rows into Parquet files, one for each day, with only the columns in use."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import pyarrow
from numpy.typing import NDArray
from pyarrow import parquet, types

from ab_assets.atomic import replacing
from ab_assets.config.calendar import ONE_DAY, Calendar, now, timestamp, unbroken_runs
from ab_assets.config.tables import FilesConfig
from ab_assets.config.values import fold
from ab_assets.errors import InputError
from ab_assets.fingerprints import fingerprint
from ab_assets.regional.reader.connection import Connection, path_literal
from ab_assets.regional.reader.open_files import is_wanted
from ab_assets.regional.reader.sql import identifier, literal
from ab_assets.regional.reader.times import EPOCHS
from ab_assets.regional.sources.copies import FLEETING
from ab_assets.regional.sources.database import Session
from ab_assets.regional.sources.queries import ALL, UNDATED
from ab_assets.regional.sources.remote import Entry

_DAYS_AT_ONCE = 128  # each has a file open
_NANOSECONDS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}
_UTC = Calendar("UTC")


@dataclass(frozen=True)
class Clock:
    """Where days begin in a time column."""

    field: Any
    calendar: Calendar  # UTC, for a column that holds local times or dates
    tick: int  # the column's unit, in nanoseconds

    @classmethod
    def of(cls, field: Any, time_format: str | None, calendar: Calendar) -> "Clock | None":
        """None for a column whose order need not be that of time, such as text."""
        if types.is_timestamp(field.type):
            return cls(field, calendar if field.type.tz else _UTC, _NANOSECONDS[field.type.unit])
        if types.is_date32(field.type):
            return cls(field, _UTC, 86_400 * 10**9)
        if types.is_integer(field.type) and time_format in EPOCHS:
            return cls(field, calendar, EPOCHS[time_format] * 1000)
        return None

    def _start(self, day: date) -> int:
        return self.calendar.start_of(day) * 1000 // self.tick

    def literal(self, day: date) -> str:
        if types.is_integer(self.field.type):
            return str(self._start(day))
        if types.is_date32(self.field.type):
            return literal(day)
        return literal(
            timestamp(self.calendar.start_of(day)).replace("T", " ") if self.field.type.tz else f"{day} 00:00:00"
        )

    def places(self, times: Any, days: Sequence[date]) -> NDArray[np.intp]:
        """Which of those days each time is on. One that is NULL gets the place after the last."""
        values = (times.cast("int32") if types.is_date32(times.type) else times).cast("int64").fill_null(0).to_numpy()
        edges = np.searchsorted([self._start(each) for day in days for each in (day, day + ONE_DAY)], values, "right")
        is_null = times.is_null().to_numpy(zero_copy_only=False)
        if not (edges % 2 == 1)[~is_null].all():
            raise InputError(f"The database compares `{self.field.name}` in another zone. Cast it in the query.")
        return np.where(is_null, len(days), edges // 2)


class Fetch:
    def __init__(
        self, session: Session, table: FilesConfig, wanted: Collection[str], calendar: Calendar, folder: Path
    ) -> None:
        self._session, self._folder = session, folder
        self._rows = f"({(table.query or '').strip().rstrip(';')}\n) fetched"
        schema = session.table(f"select * from {self._rows} where 1 = 0").schema
        self.header: list[str] = schema.names
        # Without any column, the reader could not say which one is lacking.
        fields = [field for field in schema if is_wanted(fold(field.name), wanted)] or [schema[0]]
        self._outputs = ", ".join(map(self._output, fields))
        self._decimals = [field.name for field in fields if _is_decimal(field)]
        is_stored = fold(table.time or "") not in map(fold, table.columns)
        times = [field for field in fields if is_stored and fold(field.name) == fold(table.time or "")]
        self.clock = Clock.of(times[0], table.time_format, calendar) if len(times) == 1 else None

    def _output(self, field: Any) -> str:
        """Postgres's `money` would come as cents, and types that Arrow lacks as bytes."""
        column = self._session.identifier(field.name)
        if _postgres_type(field) == "money":
            return f"cast({column} as numeric) as {column}"
        is_foreign = isinstance(field.type, pyarrow.OpaqueType) and not _is_decimal(field)
        return f"cast({column} as varchar) as {column}" if is_foreign or types.is_interval(field.type) else column

    @property
    def _time(self) -> str:
        assert self.clock
        return self._session.identifier(self.clock.field.name)

    def _on(self, days: Iterable[date]) -> list[str]:
        """Conditions that an index on the time can serve."""
        assert self.clock
        edges = (map(self.clock.literal, (first, last + ONE_DAY)) for first, last in unbroken_runs(days))
        return [f"({self._time} >= {start} and {self._time} < {stop})" for start, stop in edges]

    def count(self, day: date) -> int:
        return int(self._session.table(f"select count(*) from {self._rows} where {self._on([day])[0]}")[0][0].as_py())

    def first_among(self, days: Sequence[date]) -> list[date]:
        """The first of those days that has a row, if any has."""
        assert self.clock
        if not days:
            return []
        earliest = self._session.table(f"select min({self._time}) from {self._rows} where {self._on(days)[0]}")
        return list(days[self.clock.places(earliest[0].combine_chunks(), days)[0] :][:1])

    def whole(self) -> dict[str, Entry]:
        schema, batches = self._session.rows(f"select {self._outputs} from {self._rows}")
        return self._written(
            (ALL, batch) for some in ([pyarrow.RecordBatch.from_pylist([], schema)], batches) for batch in some
        )

    def days(self, days: Sequence[date]) -> dict[str, Entry]:
        """Those that have rows. Rows without a time come too, so that the reader can refuse them."""
        days, pieces = sorted(days), dict[str, Entry]()
        for first in range(0, len(days) or 1, _DAYS_AT_ONCE):
            pieces |= self._written(self._by_day(days[first : first + _DAYS_AT_ONCE]))
        return pieces

    def _by_day(self, days: Sequence[date]) -> Iterator[tuple[str, Any]]:
        """From one query, so that a table without an index is scanned once."""
        assert self.clock
        names, condition = [*map(str, days), UNDATED], " or ".join([*self._on(days), f"{self._time} is null"])
        for batch in self._session.rows(f"select {self._outputs} from {self._rows} where {condition}")[1]:
            places = self.clock.places(batch[self.clock.field.name], days)
            if (np.diff(places) < 0).any():
                batch = batch.take(np.argsort(places.astype(np.int16), kind="stable"))
            counts = np.bincount(places)
            for place, stop in zip(np.flatnonzero(counts), np.cumsum(counts[counts > 0]), strict=True):
                yield names[place], batch[stop - counts[place] : stop]

    def _written(self, batches: Iterable[tuple[str, Any]]) -> dict[str, Entry]:
        writers: dict[str, Any] = {}
        try:
            with ExitStack() as files:
                for piece, batch in batches:
                    if piece not in writers:
                        scratch = files.enter_context(replacing(self._path(piece)))
                        writer = parquet.ParquetWriter(scratch, batch.schema, **FLEETING)
                        writers[piece] = files.enter_context(writer)
                    writers[piece].write_batch(batch)
            with duckdb.connect() as connection:
                return {piece: self._finished(connection, piece) for piece in writers}
        except (pyarrow.ArrowException, duckdb.Error, OSError) as error:
            if isinstance(error, OSError | duckdb.IOException):
                raise InputError(f"Cannot write its rows to {self._folder}. Check the disk and its space.") from None
            raise InputError("A column of its `query` has a type that Parquet lacks. Cast it to text.") from None

    def _path(self, piece: str) -> Path:
        return self._folder / f"{piece}.parquet"

    def _finished(self, connection: Connection, piece: str) -> Entry:
        """The file's entry. Its stamp is a checksum that does not depend on the order of the rows."""
        path = self._path(piece)
        rows = connection.sql(f"from read_parquet({path_literal(path)}, hive_partitioning = false)").set_alias("row")
        decimals = list(map(identifier, self._decimals))
        checks = [f"bool_and(regexp_full_match({column}, '-?\\d{{1,38}}'))" for column in decimals]
        count, digest, *are_whole = rows.aggregate(
            ", ".join(
                ["count(*)", f"sum(hash(hash(row({', '.join(map(identifier, rows.columns))}))))::varchar", *checks]
            )
        ).fetchall()[0]
        if decimals:  # they come as text. Whole ones may be ids, which must stay exact
            kinds = ("decimal(38, 0)" if is_whole else "double" for is_whole in are_whole)
            casts = ", ".join(f"{name}::{kind} as {name}" for name, kind in zip(decimals, kinds, strict=True))
            with replacing(path) as scratch:
                rows.select(f"* replace ({casts})").write_parquet(str(scratch), compression="uncompressed")
        stamp = fingerprint(piece, rows.columns, list(map(str, rows.types)), count, digest)
        return Entry(stamp, path.stat().st_size, now(), piece, str(count))


def _postgres_type(field: Any) -> str:
    return str((field.metadata or {}).get(b"POSTGRESQL:type", b"").decode())


def _is_decimal(field: Any) -> bool:
    return _postgres_type(field) in ("numeric", "money")
