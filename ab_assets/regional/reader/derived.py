"""The columns that a table adds to those of its files: its named SQL, and the columns of its lookups."""

from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import duckdb

from ab_assets.config.lookups import EARLIER, LookupConfig
from ab_assets.config.tables import FilesConfig
from ab_assets.config.values import fold
from ab_assets.errors import InputError
from ab_assets.regional.reader.connection import Connection
from ab_assets.regional.reader.expressions import parse
from ab_assets.regional.reader.faults import binding_error
from ab_assets.regional.reader.formats import open_file, place_columns
from ab_assets.regional.reader.joins import Lookup, Lookups, joined
from ab_assets.regional.reader.open_files import OpenFile, cleaned
from ab_assets.regional.reader.paths import with_paths
from ab_assets.regional.reader.scope import Scope
from ab_assets.regional.reader.times import instant_sql


def reached(names: Iterable[str], table: FilesConfig, lookups: Mapping[str, LookupConfig]) -> set[str]:
    """The folded names, with all those that their named SQL and their lookups' joins need in turn."""
    named = {fold(name): sql for name, sql in table.columns.items()}
    keys = {fold(name): [*each.on, *[table.time or ""] * bool(each.time)] for name, each in lookups.items()}
    found: set[str] = set()
    unread = list(names)
    while unread:
        if (name := fold(unread.pop())) not in found:
            found.add(name)
            start, dot, _ = name.partition(".")
            unread += [*keys.get(start, ()), *[start] * (start in named)] if dot else []
            with suppress(InputError):  # it is reported where the column is used
                unread += parse(named[name]).columns if name in named else ()
    return found


@dataclass(frozen=True)
class TableFiles:
    """Opens the files of one table with its named columns and its lookups."""

    table: FilesConfig
    key: str  # the table's place in `ab.yaml`
    zone: str
    lookups: Lookups = field(default_factory=dict)

    def open(
        self, connection: Connection, path: Path, name: str, wanted: Collection[str], *, whole: bool = False
    ) -> OpenFile:
        """Opens the `wanted` folded names of the file with that name inside `data`, and with `whole` all its own.

        A named column that cannot be had is one of the file's `faults`, so that it stops only those who use it.
        """
        needed = reached(wanted, self.table, {key: lookup.config for key, lookup in self.lookups.items()})
        own = {each for each in needed if "." not in each or each.partition(".")[0] not in self.lookups}
        file = open_file(connection, path, self.table, own, place_columns(name), whole=whole)
        derivation = _Derivation(self, connection, file)
        for each in sorted(wanted) if file.header else ():
            derivation.add(each)
        return derivation.file


@dataclass
class _Derivation:
    """Adds columns to a file, each after those that it needs."""

    files: TableFiles
    connection: Connection
    file: OpenFile
    _done: set[str] = field(default_factory=set)
    _under_way: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._named = {fold(name): sql for name, sql in self.files.table.columns.items()}

    def add(self, name: str) -> None:
        start, dot, rest = name.partition(".")
        if name in self._done or self._under_way[-1:] == [name]:  # in its own SQL, a name means the file's column
            return
        if name in self._under_way:
            raise InputError(f"{self.files.key}: `{name}` is defined in terms of itself. Rename one of the columns.")
        self._under_way.append(name)
        try:
            if name in self._named:
                self._define(name)
            elif dot and start in self.files.lookups:
                self._look_up(name, self.files.lookups[start], before=rest.startswith(EARLIER))
            elif dot and start in self._named and start not in self._under_way:
                self.add(start)
                self.file.has(start)
                self.file = with_paths(self.connection, self.file, [name])
        except InputError as error:
            self.file = replace(self.file, faults={**self.file.faults, name: error})
        self._done.add(self._under_way.pop())

    def _define(self, name: str) -> None:
        place = f"{self.files.key}.columns.{name}"
        try:
            parsed = parse(self._named[name])
        except InputError as error:
            raise InputError(f"{place}: {error}") from None
        used = [use.name for use in parsed.uses]
        for each in used:
            self.add(each)
        lacking = self.file.lacks(used)
        is_hollow = lacking and all(each in self.file.hollow or not self.file.has(each) for each in used)
        if parsed.is_column and self.file.has(used[0]):
            file = self.file.with_alias(name, used[0])
        else:
            is_timed = fold(self.file.table.time or "") in set(used) - {name} and self.file.has(self._time_name)
            scope = Scope(self.connection, self.file, self.files.zone, self._time() if is_timed else None, f"{name}:")
            file = self._computed(name, scope, scope.bind(self._named[name]), place)
        hollow = file.hollow | {name} if is_hollow else file.hollow
        self.file = replace(file, lacking={**file.lacking, name: lacking}, hollow=hollow)

    def _computed(self, name: str, scope: Scope, sql: str, place: str) -> OpenFile:
        typed = self.file.with_columns({scope.prefix + alias: kind.sql for alias, kind in scope.types.items()}, {})
        try:
            type_name = str(self.connection.sql(f"select {sql} from {typed.rows} where {sql} is null").types[0])
        except duckdb.Error as error:
            said = binding_error(error).replace(scope.prefix, "")
            texts = [kind.not_a_number for kind in scope.types.values() if kind.not_a_number]
            if len(texts) == 1 and "VARCHAR" in said:
                raise InputError(f"{place}: {texts[0]} ({said})") from None
            raise InputError(
                f"{place}: the SQL does not fit the columns of {self.file.path}: {said} "
                "Mend it, or list text columns under the table's `text`."
            ) from None
        if type_name == "JSON":  # else a text would keep its quotes
            return typed.with_columns({name: cleaned(f"({sql} ->> '$')", self.file.table)}, {name: "VARCHAR"}, [name])
        return typed.with_columns({name: sql}, {name: type_name})

    @property
    def _time_name(self) -> str:
        return fold(self.file.table.time or "")

    def _time(self) -> str:
        return instant_sql(self.connection, self.file, self.files.zone)

    def _look_up(self, name: str, lookup: Lookup, *, before: bool) -> None:
        if lookup.matched(before=before) not in self.file.types:
            needed = [*map(fold, lookup.config.on), *[self._time_name] * bool(lookup.config.time)]
            for each in needed:
                self.add(each)
                if not self.file.has(each):
                    hint = self.file.column_hint(each)
                    raise InputError(f"{self.file.path} has no column `{each}`, which {lookup.key} needs.{hint}")
            time = self._time() if lookup.config.time else None
            self.file = joined(self.connection, self.file, lookup, time, before=before)
        if fault := lookup.faults.get(name.replace(EARLIER, "")):
            raise fault
