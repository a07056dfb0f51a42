"""Reading a lookup's files into memory, once for all the files of a table that are to be joined with it."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import duckdb

from ab_assets.config.lookups import EARLIER, MATCHED, LookupConfig
from ab_assets.config.values import fold
from ab_assets.errors import InputError, did_you_mean
from ab_assets.regional.reader.column_types import typed
from ab_assets.regional.reader.connection import Allowance, Connection, sandbox, temporary_table
from ab_assets.regional.reader.derived import TableFiles
from ab_assets.regional.reader.expressions import parse
from ab_assets.regional.reader.faults import UNREADABLE, FileError, unreadable
from ab_assets.regional.reader.ids import INEXACT, id_number, id_text
from ab_assets.regional.reader.joins import NEXT_DAY, SINCE, Lookup, key_name, typed_name
from ab_assets.regional.reader.open_files import ROW, OpenFile, Typed
from ab_assets.regional.reader.scope import Scope
from ab_assets.regional.reader.sql import aliased, identifier, literal, union
from ab_assets.regional.reader.times import instant_sql, not_a_time
from ab_assets.regional.reader.zones import from_local

_FILE, _TIME = '"#file"', '"#time"'


def read_lookup(
    name: str, config: LookupConfig, files: Mapping[str, Path], names: Collection[str], zone: str, allowance: Allowance
) -> Lookup:
    """Reads those columns of a lookup that are among a table's folded `names`, such as `users.country`."""
    prefix = f"{fold(name)}."
    wanted = {each[len(prefix) :].removeprefix(EARLIER) for each in names if each.startswith(prefix)} - {MATCHED}
    with sandbox(files.values(), zone, allowance) as connection:
        reading = _Reading(connection, name, config, zone, sorted(wanted))
        for file, path in files.items():
            try:
                reading.add(file, path)
            except UNREADABLE as error:
                raise unreadable(path, error) from None
        try:
            return reading.lookup()
        except duckdb.OutOfMemoryException:
            raise InputError(f"`lookups.{name}` needs more memory than `memory` allows. Raise it.") from None
        except duckdb.Error:
            raise InputError(f"`lookups.{name}`: a column has types that differ between files. Mend them.") from None


@dataclass
class _Reading:
    connection: Connection
    name: str
    config: LookupConfig
    zone: str
    wanted: list[str]
    files: list[OpenFile] = field(default_factory=list)
    tables: list[str] = field(default_factory=list)  # each file's rows, in this connection
    selects: list[str] = field(default_factory=list)  # the same, for a view
    kinds: dict[str, list[Typed]] = field(default_factory=dict)  # what each file makes of each column
    faults: dict[str, InputError] = field(default_factory=dict)
    numbered: list[bool] = field(default_factory=list)

    def add(self, name: str, path: Path) -> None:
        config, key = self.config, f"lookups.{self.name}"
        structure = [fold(each) for each in (*config.on.values(), config.time) if each]
        filtered_by = [use.name for use in parse(config.where).uses] if config.where else []
        file = TableFiles(config, key, self.zone).open(
            self.connection, path, name, {*structure, *filtered_by, *self.wanted}
        )
        if not file.header:
            return
        for each in (*structure, *filtered_by):
            if not file.has(each):
                raise InputError(f"{path} has no column `{each}`, which `{key}` names.{file.column_hint(each)}")
        time = instant_sql(self.connection, file, self.zone) if config.time else None
        scope = Scope(self.connection, file, self.zone, time, "where:")
        passes = scope.bind(config.where) if config.where else "true"
        file = file.with_columns({scope.prefix + alias: kind.sql for alias, kind in scope.types.items()}, {})
        outputs = [*self._keys(file), f"{time or 0} as {_TIME}", *self._columns(file, time)]
        own, lasting = (f"from {rows} where {passes}" for rows in file.relations)
        try:
            table = temporary_table(
                self.connection, f"select {', '.join(outputs)}, {ROW}, {len(self.files)} as {_FILE} {own}"
            )
        except (
            duckdb.BinderException,
            duckdb.ConversionException,
            duckdb.InvalidInputException,
            duckdb.CatalogException,
        ):
            raise InputError(f"{key}: its `where` or `columns` fail on {path}. Mend the SQL.") from None
        self.files.append(file)
        self.tables.append(f"from {table}")
        self.selects.append(f"select {', '.join(outputs)} {lasting}")

    def _keys(self, file: OpenFile) -> list[str]:
        """Each column of the key both as a number and as text, since only all files together can say which it is."""
        columns = [(identifier(name), file.types[name]) for name in map(fold, self.config.on.values())]
        numbers = (f'{id_number(*column)} as "#number {place}"' for place, column in enumerate(columns))
        texts = (
            f'case when "#number {place}" is null then {id_text(*column)} end as "#text {place}"'
            for place, column in enumerate(columns)
        )
        return [*numbers, *texts]

    def _columns(self, file: OpenFile, time: str | None) -> list[str]:
        columns: dict[str, str] = {}
        for name in self.wanted:
            try:
                if file.has(name):
                    is_time = time and name == fold(self.config.time or "")
                    kind = (
                        Typed(f"make_timestamptz({time})") if is_time else typed(self.connection, file, name, self.zone)
                    )
                    self.kinds.setdefault(name, []).append(kind)
                    columns |= {name: identifier(name), typed_name(name): kind.sql}
            except InputError as error:
                self.faults[f"{fold(self.name)}.{name}"] = error
        return [aliased(columns)] if columns else []

    def lookup(self) -> Lookup:
        if not self.files:
            raise InputError(f"`lookups.{self.name}` has only empty files. Send one with its columns.")
        rows, places = union(self.tables), range(len(self.config.on))
        self._refuse_bad_rows(rows)
        numbered = tuple(not self._one(f'select count("#text {place}") from {rows}')[0] for place in places)
        keys = [f'"#number {n}"' if numbered[n] else f'coalesce("#number {n}"::varchar, "#text {n}")' for n in places]
        as_text = [name for name in self.kinds if self._is_settled_here(name)]
        columns = [*self.kinds, *map(typed_name, as_text)]
        self._refuse_repeats(rows, keys, columns)
        found = self.connection.sql(self._select(rows, keys, columns))
        types = dict(zip(found.columns, map(str, found.types), strict=True))
        table = found.to_arrow_table()
        return Lookup(
            *(self.name, self.config, table, self._select(union(self.selects), keys, columns)),
            numbered=numbered,
            types={name: types[name] for name in self.kinds},
            settled={name: self._settled(name) for name in as_text},
            faults=self._absent() | self.faults,
            versions=self._versions(table),
        )

    def _is_settled_here(self, name: str) -> bool:
        """Otherwise the column's stored type says all, and the table can type it as it does its own."""
        is_listed = name in map(fold, (*self.config.text, self.config.time or ""))
        return is_listed or any(name in file.untyped for file in self.files)

    def _settled(self, name: str) -> Typed:
        """The worst that a file made of the column."""
        worst = max(self.kinds[name], key=lambda kind: (kind.unreadable, bool(kind.not_a_number), bool(kind.guessed)))
        return replace(worst, sql="")

    def _select(self, rows: str, keys: list[str], columns: list[str]) -> str:
        outputs = [*(f"{key} as {key_name(place)}" for place, key in enumerate(keys)), *map(identifier, columns)]
        select = f"select {', '.join(outputs)}"
        keyed = f"from {rows} where {' and '.join(f'{key} is not null' for key in keys)}"
        if not self.config.time:
            return f"{select} {keyed}"
        day = f"timezone({literal(self.zone)}, make_timestamptz({_TIME}))::date"
        since, until = (from_local(f"({day} + {days})::timestamp", self.zone) for days in (0, 1))
        latest = f"row_number() over (partition by {', '.join(keys)}, {day} order by {_TIME} desc) = 1"
        return f"{select}, {since} as {SINCE}, {until} as {NEXT_DAY} {keyed} qualify {latest}"

    def _one(self, query: str) -> tuple[int, ...]:
        return next(iter(self.connection.sql(query).fetchall()), ())

    def _refuse_bad_rows(self, rows: str) -> None:
        first = f"select {_FILE}, {ROW} from {rows} where {{}} order by all limit 1"
        if undated := self._one(first.replace("{}", f"{_TIME} is null")):
            raise not_a_time(self.connection, self.files[undated[0]], self.config.time or "", undated[1], self.zone)
        numbers = ", ".join(f'"#number {place}"' for place in range(len(self.config.on)))
        if inexact := self._one(first.replace("{}", f"{INEXACT} in ({numbers})")):
            cause = f"{self.files[inexact[0]].place(inexact[1])}: the key is a float, too large to be exact"
            raise FileError(cause, "Export it as text or as a whole number")

    def _refuse_repeats(self, rows: str, keys: list[str], columns: list[str]) -> None:
        """Exports of a timed lookup may overlap, as long as they agree."""
        values = f"hash({', '.join(['0', *map(identifier, columns)])})"
        differ = f"min({values}) <> max({values})" if self.config.time else "count(*) > 1"
        keyed = f"from {rows} where {' and '.join(f'{key} is not null' for key in keys)}"
        place = f"({_FILE}::bigint << 40) + {ROW}"
        groups = f"{keyed} group by {', '.join(keys)}, {_TIME} having {differ}"
        if self._one(f"select 1 {groups} limit 1"):
            pair = self._one(f"select min({place}), max({place}) {groups} order by all limit 1")
            first, second = (self.files[each >> 40].place(each % 2**40) for each in pair)
            same = "key and time, and other values" if self.config.time else "key"
            by_key = "add columns to `on`" if self.config.time else "give the lookup a `time` or a `where`"
            raise FileError(f"{first} and {second} of `lookups.{self.name}` have the same {same}", "Remove one", by_key)

    def _absent(self) -> dict[str, InputError]:
        header = self.files[-1].sure_header
        return {
            f"{fold(self.name)}.{name}": InputError(
                f"no file of `lookups.{self.name}` has a column `{name}`."
                + (did_you_mean(name, header) or f" It has: {', '.join(header[:30])}.")
            )
            for name in self.wanted
            if name not in self.kinds
        }

    def _versions(self, rows: Any) -> dict[int, str]:
        self.connection.register("found", rows)
        day, row = SINCE if self.config.time else "0::bigint", ", ".join(map(identifier, rows.column_names))
        return dict(self.connection.sql(f"select {day}, sum(hash({row}))::varchar from found group by 1").fetchall())
