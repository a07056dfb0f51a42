"""Joining a lookup's rows to those of a file."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from types import MappingProxyType
from typing import Any

from ab_assets.config.lookups import EARLIER, MATCHED, LookupConfig
from ab_assets.config.values import fold
from ab_assets.errors import InputError
from ab_assets.regional.reader.connection import Connection
from ab_assets.regional.reader.ids import id_number, id_text
from ab_assets.regional.reader.open_files import OpenFile, Typed
from ab_assets.regional.reader.sql import aliased, identifier

SINCE, NEXT_DAY = '"#since"', '"#next day"'  # when a timed row's day begins and ends


def key_name(place: int) -> str:
    return f'"#key {place}"'


def typed_name(name: str) -> str:
    """Beside a column's text stands its value, in the type that its own file gave it."""
    return f"{name} #typed"


@dataclass(frozen=True, eq=False)
class Lookup:
    """A lookup's rows, read and checked, with the columns that one table uses."""

    name: str
    config: LookupConfig
    rows: Any  # an Arrow table, with a row for each key, or for each key and day
    sql: str  # gives the same rows from the files, for a view
    numbered: tuple[bool, ...]  # for each column of the key: whether it is held as a number, and not as text
    types: Mapping[str, str]  # of its columns, by folded name
    settled: Mapping[str, Typed]  # for those that came as text
    faults: Mapping[str, InputError]  # by the name that a table would use
    versions: Mapping[int, str]  # of its rows, by the instant at which their day begins; without `time`, at 0

    @property
    def key(self) -> str:
        return f"`lookups.{self.name}`"

    @property
    def relation(self) -> str:
        """The name by which a file's SQL refers to its rows."""
        return f"#lookup {self.name}"

    def version(self, before: int | None) -> list[object]:
        """Changes with any row that a table's rows before that instant can match."""
        days = sorted(day for day in self.versions if before is None or not self.config.time or day < before)
        return [self.rows.column_names, [self.versions[day] for day in days]]

    def prefix(self, *, before: bool) -> str:
        return f"{fold(self.name)}.{EARLIER * before}"

    def matched(self, *, before: bool) -> str:
        return self.prefix(before=before) + MATCHED


Lookups = Mapping[str, Lookup]  # by folded name
NO_LOOKUPS: Lookups = MappingProxyType({})


def joined(connection: Connection, file: OpenFile, lookup: Lookup, time: str | None, *, before: bool) -> OpenFile:
    """The file with the lookup's columns. With `time`, they are those of the row's day or, with `before`, earlier."""
    connection.register(lookup.relation, lookup.rows)
    prefix = lookup.prefix(before=before)
    conditions = []
    for place, name in enumerate(map(fold, lookup.config.on)):
        key = (id_number if lookup.numbered[place] else id_text)(f"own.{identifier(name)}", file.types[name])
        conditions.append(f"{key} = found.{key_name(place)}")
    if time:
        file = file.with_columns({f"{prefix}#time": time}, {})
        conditions.append(f"own.{identifier(f'{prefix}#time')} >= found.{NEXT_DAY if before else SINCE}")
    columns = {prefix + name: f"found.{identifier(name)}" for name in (*lookup.types, *map(typed_name, lookup.settled))}
    columns[prefix + MATCHED] = f"found.{key_name(0)} is not null"
    join = f"{'asof ' * bool(time)}left join {identifier(lookup.relation)} as found on {' and '.join(conditions)}"
    rows, lasting = (f"(select {aliased(columns, 'own.*')} from {each} as own {join})" for each in file.relations)
    types = {prefix + name: kind for name, kind in {**lookup.types, MATCHED: "BOOLEAN"}.items()}
    settled = {
        prefix + name: replace(kind, sql=identifier(prefix + typed_name(name))) for name, kind in lookup.settled.items()
    }
    return replace(
        file, rows=rows, lasting_rows=lasting, types={**file.types, **types}, settled={**file.settled, **settled}
    )
