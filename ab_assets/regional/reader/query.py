"""The one query that takes from a file all that its table's plan asks for."""

import re
from collections.abc import Iterable

import duckdb

from ab_assets.config.values import fold
from ab_assets.errors import InputError
from ab_assets.regional.keys import NO_NUMBER
from ab_assets.regional.reader.connection import Connection
from ab_assets.regional.reader.expressions import parse
from ab_assets.regional.reader.faults import binding_error
from ab_assets.regional.reader.open_files import ROW, OpenFile
from ab_assets.regional.reader.plan import Column, TablePlan
from ab_assets.regional.reader.scope import Scope
from ab_assets.regional.reader.sql import INTEGERS, TRIMMED, as_text, identifier, statement, trimmed
from ab_assets.regional.reader.times import instant_sql

TIME = '"#time"'


def names_in(column: Column) -> list[str]:
    """The columns and dotted paths that a column of the facts is made from."""
    if column.kind in ("label", "key", "row"):
        return [column.expression] * (column.kind != "row")
    return [name for text in (column.expression, column.where) if text for name in parse(text).columns]


def identity_outputs(sql: str, type_name: str) -> list[str]:
    """An id as the integer that it spells, if it does, and otherwise as text."""
    if type_name in INTEGERS:
        return [f"coalesce({sql}::bigint, {NO_NUMBER})"]
    text = as_text(sql, type_name)
    number = f"try_cast({text} as bigint)"
    spelled = f"{text} < ':' and strlen({text}) <= 20 and {number}::varchar = {text}"
    return [f"coalesce(case when {spelled} then {number} end, {NO_NUMBER})", f"coalesce({text}, '')"]


class FileQuery:
    """Builds the SQL for one open file. `name` tells its rows from other files' where the table has no `unit`."""

    def __init__(self, connection: Connection, file: OpenFile, plan: TablePlan, name: str) -> None:
        self.connection, self.file, self.plan, self.name = connection, file, plan, name
        self._raw: dict[str, str] = {}
        if (time := fold(plan.table.time or "")) and (not file.has(time) or time in file.hollow):
            self._require(plan.structure)
        self.time = instant_sql(connection, file, plan.timezone) if plan.table.time else None
        self._scope = Scope(connection, file, plan.timezone, self.time)
        self.types = self._scope.types
        self.filter = self._scope.bind(plan.table.where) if plan.table.where else "true"
        # In a log of all kinds of events, a day without assignments may have no trace of their columns.
        if file.lacks(plan.structure) and (not plan.table.where or self._has_rows()):
            self._require(plan.structure)

    def _require(self, names: list[str]) -> None:
        """A named column may do without some of the columns that it is made from, as `coalesce` does, but not all."""
        for name in names:
            if not self.file.has(fold(name)) or fold(name) in self.file.hollow:
                lacking = self.file.lacks([name])[0]
                hint = self.file.column_hint(lacking)
                raise InputError(f"{self.file.path} has no column `{lacking}`, which `{self.plan.key}` names.{hint}")

    def _has_rows(self) -> bool:
        """Whether any row passes `where`. Without the columns of that, there is no telling."""
        is_unknown = self.file.lacks(names_in(Column("passes", self.plan.table.where or "")))
        return bool(is_unknown or self.connection.sql(self.select(["1"])).limit(1).fetchall())

    def select(self, outputs: Iterable[str], rows: str | None = None) -> str:
        """A query for those outputs of the rows that pass the filter. `rows` stands in for the file's relation."""
        columns = [f"{kind.sql} as {identifier(name)}" for name, kind in self.types.items()]
        columns += [f"{sql} as {alias}" for alias, sql in self._raw.items()]
        columns += [f"{self.time or 'null'} as {TIME}", "null" if rows else ROW]
        outputs = ", ".join(outputs)
        return statement(
            "rows", columns=", ".join(columns), rows=rows or self.file.rows, outputs=outputs, filter=self.filter
        )

    def text(self, name: str) -> str:
        """The SQL for a column as text."""
        return as_text(*self.stored(name))

    def outputs(self, column: Column) -> list[str]:
        """The SQL for a column of the facts. No output is ever NULL, so that it passes to NumPy without a copy."""
        if column.kind == "label":
            return [f"coalesce({self.text(column.expression)}, '')"]
        passes = self._scope.bind(column.where) if column.where else "true"
        parsed = parse(column.expression)
        if column.kind == "identity" and parsed.is_column:
            return identity_outputs(*self.stored(parsed.columns[0]))
        value = self._scope.bind(column.expression)
        if column.kind == "passes":
            return [f"coalesce({value}::boolean, false)::utinyint"]
        if column.kind == "identity":
            type_name = str(self.connection.sql(self.select([value])).types[0])
            return identity_outputs(f"(case when {passes} then {value} end)", type_name)
        if column.kind == "present":
            is_float = str(self.connection.sql(self.select([value])).types[0]) in ("DOUBLE", "FLOAT")
            value = f"case when {f'not isnan({value})' if is_float else f'{value} is not null'} then 1.0::double end"
        elif parsed.is_column and self.file.types.get(parsed.uses[0].name) in {"DOUBLE", *INTEGERS}:
            value = self.stored(parsed.uses[0].name)[0]  # quicker: without arithmetic, it needs no widening
        return [f"case when {passes} then coalesce({value}::double, 'nan') else 0 end"]

    def stored(self, name: str) -> tuple[str, str]:
        """The column as the file has it, and its type there: in a CSV, 007 is not 7. Text comes trimmed."""
        name = fold(name)
        if not self.file.has(name):
            return "null::varchar", TRIMMED
        alias = identifier(f"#{name}")
        if self.file.types[name] == "VARCHAR":
            self._raw[alias] = identifier(name) if name in self.file.untyped else trimmed(identifier(name))
            return alias, TRIMMED
        self._raw[alias] = identifier(name)
        return alias, self.file.types[name]

    def explain(self, column: Column | None) -> str | None:
        """Why the SQL of a column failed, or else that of the named columns in the table's own keys, if it did.

        Only errors from before any row is read may be quoted: the others quote rows.
        """
        used = names_in(column) if column else self.plan.structure
        if named := self._failing_named_column(used):
            place = f"{self.plan.key}.columns.{named}"
            return f"{place}: the SQL failed on the value of some row of {self.file.path}. Mend it."
        if not column:
            return None
        kinds = [self.types[name] for name in map(fold, used) if name in self.types]
        has_text = any(kind.not_a_number for kind in kinds)
        mend = "Mend it, or list text columns under the table's `text`."
        if any(kind.guessed == "json" for kind in kinds):
            mend = "Name a nested value by its path, as in column.key, or read its text as column->>'key'."
        said = self._binding_error(column)
        if has_text and (not said or "VARCHAR" in said):
            return self._likeliest(column) + (f" ({said})" if said else "")
        if re.search("GROUP BY|aggregate", said):
            return f"the SQL `{column.expression}` adds up rows. Write it for one row, such as `sum: amount`."
        if said:
            return f"{self.file.path}: the SQL does not fit its columns: {said} {mend}"
        return f"{self.file.path}: the SQL `{column.expression}` failed on the value of some row. {mend}"

    def _failing_named_column(self, used: list[str]) -> str | None:
        for name in self.plan.table.columns:
            if fold(name) in map(fold, used) and fold(name) in self.file.types:
                try:
                    self.connection.sql(f"select max(hash({identifier(fold(name))})) from {self.file.rows}").fetchall()
                except duckdb.Error:
                    return name
        return None

    def _binding_error(self, column: Column) -> str:
        try:
            self.connection.sql(self.select([TIME, *self.outputs(column)]))
        except duckdb.Error as error:
            return binding_error(error)
        return ""

    def _likeliest(self, column: Column) -> str:
        """Of the text columns in the SQL, one that is mostly numbers is the likeliest to hold the stray word."""

        def numbers(name: str) -> int:
            query = f"select count(try_cast(replace({identifier(name)}, ',', '.') as double)) from {self.file.rows}"
            return int(self.connection.sql(query).fetchall()[0][0])

        texts = [name for name in map(fold, names_in(column)) if name in self.types and self.types[name].not_a_number]
        return str(self.types[max(texts, key=numbers)].not_a_number)
