"""The one query that takes from a file all that its table's plan asks for."""

import re
from collections.abc import Iterable

import duckdb

from ab_assets.config.values import fold
from ab_assets.errors import InputError
from ab_assets.regional.keys import NO_NUMBER
from ab_assets.regional.reader.connection import Connection
from ab_assets.regional.reader.expressions import parse
from ab_assets.regional.reader.open_files import ROW, OpenFile
from ab_assets.regional.reader.plan import Column, TablePlan
from ab_assets.regional.reader.scope import Scope
from ab_assets.regional.reader.sql import INTEGERS, as_text, identifier, literal, statement
from ab_assets.regional.reader.times import instant_sql

TIME = '"#time"'


def names_in(column: Column) -> list[str]:
    if column.kind == "label":
        return [column.expression]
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
    def __init__(self, connection: Connection, file: OpenFile, plan: TablePlan, name: str) -> None:
        self.connection, self.file, self.plan, self.name = connection, file, plan, name
        self._raw: dict[str, str] = {}
        for column in plan.structure:
            if fold(column) not in file.types:
                hint = file.column_hint(column)
                raise InputError(f"{file.path} has no column `{column}`, which `{plan.key}` names.{hint}")
        self.time = instant_sql(connection, file, plan.timezone) if plan.table.time else None
        self._scope = Scope(connection, file, plan.timezone, self.time)
        self.types = self._scope.types
        self.filter = self._scope.bind(plan.table.where) if plan.table.where else "true"

    def select(self, outputs: Iterable[str], rows: str | None = None) -> str:
        columns = [f"{kind.sql} as {identifier(name)}" for name, kind in self.types.items()]
        columns += [f"{sql} as {alias}" for alias, sql in self._raw.items()]
        columns += [f"{self.time or 'null'} as {TIME}", "null" if rows else ROW]
        outputs = ", ".join(outputs)
        return statement(
            "rows", columns=", ".join(columns), rows=rows or self.file.rows, outputs=outputs, filter=self.filter
        )

    def view(self) -> str:
        """The file's part of the raw table: the columns in use, under the config's names."""
        shown = {name: identifier(name) for name in self.types}
        shown |= {name: self.text(name) for name in self.file.types if name not in shown}
        if self.plan.unit:
            shown[fold(self.plan.unit)] = self.text(self.plan.unit)
        if self.plan.table.time:
            shown[fold(self.plan.table.time)] = f"make_timestamptz({TIME})"
        return self.select((f"{sql} as {identifier(name)}" for name, sql in shown.items()), self.file.lasting_rows)

    def unit_outputs(self) -> list[str]:
        if self.plan.unit:
            return identity_outputs(*self._untyped(self.plan.unit))
        return identity_outputs(f"({literal(self.name + ':')} || {ROW})", "VARCHAR")

    def text(self, name: str) -> str:
        return as_text(*self._untyped(name))

    def outputs(self, column: Column) -> list[str]:
        """None of them is ever NULL, so that they pass to NumPy without a copy."""
        if column.kind == "label":
            return [f"coalesce({self.text(column.expression)}, '')"]
        passes = self._scope.bind(column.where) if column.where else "true"
        parsed = parse(column.expression)
        if column.kind == "identity" and parsed.is_column:
            return identity_outputs(*self._untyped(parsed.columns[0]))
        value = self._scope.bind(column.expression)
        if column.kind == "passes":
            return [f"coalesce({value}::boolean, false)::utinyint"]
        if column.kind == "identity":
            type_name = str(self.connection.sql(self.select([value])).types[0])
            return identity_outputs(f"(case when {passes} then {value} end)", type_name)
        if column.kind == "present":
            is_float = str(self.connection.sql(self.select([value])).types[0]) in ("DOUBLE", "FLOAT")
            value = f"case when {f'not isnan({value})' if is_float else f'{value} is not null'} then 1.0::double end"
        elif parsed.is_column and self.file.types.get(parsed.uses[0].name) == "DOUBLE":
            value = self._untyped(parsed.uses[0].name)[0]  # quicker: its NaN need not become NULL and then NaN again
        return [f"case when {passes} then coalesce({value}::double, 'nan') else 0 end"]

    def _untyped(self, name: str) -> tuple[str, str]:
        """The column as the file has it, and its type there: in a CSV, 007 is not 7."""
        name = fold(name)
        if name not in self.file.types:
            return "null::varchar", "VARCHAR"
        alias = identifier(f"#{name}")
        self._raw[alias] = identifier(name)
        return alias, self.file.types[name]

    def explain(self, column: Column, error: Exception) -> str:
        """Why its SQL failed. Only errors from before any row is read may be quoted: the others quote rows."""
        kinds = [self.types[name] for name in map(fold, names_in(column)) if name in self.types]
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

    def _binding_error(self, column: Column) -> str:
        try:
            self.connection.sql(self.select([*self.unit_outputs(), *self.outputs(column)]))
        except duckdb.Error as error:
            return " ".join(re.split(r"\nLINE |\n\s*Candidate", str(error))[0].split())
        return ""

    def _likeliest(self, column: Column) -> str:
        """Of the text columns in the SQL, one that is mostly numbers is the likeliest to hold the stray word."""

        def numbers(name: str) -> int:
            query = f"select count(try_cast(replace({identifier(name)}, ',', '.') as double)) from {self.file.rows}"
            return int(self.connection.sql(query).fetchall()[0][0])

        texts = [name for name in map(fold, names_in(column)) if name in self.types and self.types[name].not_a_number]
        return str(self.types[max(texts, key=numbers)].not_a_number)
