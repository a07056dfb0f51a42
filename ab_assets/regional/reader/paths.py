"""Dotted paths such as `context.page.url`, opened as columns of their own. They enter structs, maps and JSON."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from duckdb.sqltypes import DuckDBPyType

from ab_assets.config.values import fold
from ab_assets.regional.reader.connection import Connection
from ab_assets.regional.reader.open_files import OpenFile, cleaned
from ab_assets.regional.reader.sql import identifier, json_pointer, literal


class Nested(NamedTuple):
    sql: str
    type_name: str
    untyped: bool  # it came out of JSON, as text


@dataclass
class Paths:
    """Finds the values nested in a file's columns. Names match whatever their case, as those of columns do."""

    connection: Connection
    file: OpenFile
    _fields: dict[str, dict[str, Nested]] = field(default_factory=dict)

    @property
    def columns(self) -> dict[str, Nested]:
        return {name: Nested(identifier(name), kind, False) for name, kind in self.file.types.items()}

    def find(self, path: str, among: dict[str, Nested] | None = None) -> Nested | None:
        among = self.columns if among is None else among
        if path in among:
            return among[path]
        # A name may hold dots itself.
        starts = [name for name in among if path.startswith(f"{name}.")]
        found = (self.find(path[len(name) + 1 :], self.fields(among[name])) for name in starts)
        return next(filter(None, found), None)

    def fields(self, value: Nested) -> dict[str, Nested]:
        """What lies one level down, by folded name."""
        if value.sql not in self._fields:
            spellings: dict[str, list[Nested]] = {}
            for name, each in self._inside(value):
                spellings.setdefault(fold(name), []).append(each)
            self._fields[value.sql] = {
                name: same[0]._replace(sql=f"coalesce({', '.join(each.sql for each in same)})") if same[1:] else same[0]
                for name, same in spellings.items()
            }
        return self._fields[value.sql]

    def _inside(self, value: Nested) -> Iterator[tuple[str, Nested]]:
        sql, kind = value.sql, value.type_name
        if kind in ("VARCHAR", "JSON", "VARIANT"):
            text = f"{sql}::json" if kind == "VARIANT" else sql
            for key in self._keys(f"try(json_keys({text}))"):
                yield key, Nested(f"try(json_extract_string({text}, {literal(json_pointer(key))}))", "VARCHAR", True)
        elif kind.startswith("STRUCT") and kind.endswith(")"):
            for key, child in self._type(sql).children:
                yield key, Nested(f"({sql})[{literal(key)}]", str(child), False)
        elif kind.startswith("MAP(VARCHAR") and kind.endswith(")"):
            child_type = str(self._type(sql).children[1][1])
            for key in self._keys(f"map_keys({sql})"):
                yield key, Nested(f"({sql})[{literal(key)}]", child_type, child_type == "VARCHAR")

    def _type(self, sql: str) -> DuckDBPyType:
        return self.connection.sql(f"select {sql} from {self.file.rows}").types[0]

    def _keys(self, keys: str) -> list[str]:
        query = f"select distinct unnest({keys}) from {self.file.rows} order by 1"
        return [key for (key,) in self.connection.sql(query).fetchall()]


def with_paths(connection: Connection, file: OpenFile, wanted: Iterable[str]) -> OpenFile:
    """The file with a column for each of the wanted paths that it has."""
    paths = Paths(connection, file)
    found = {path: value for path in sorted(wanted) if path not in file.types and (value := paths.find(path))}
    return file.with_columns(
        {path: cleaned(value.sql, file.table) if value.untyped else value.sql for path, value in found.items()},
        {path: value.type_name for path, value in found.items()},
        [path for path, value in found.items() if value.untyped],
    )
