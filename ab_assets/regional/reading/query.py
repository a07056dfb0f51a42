"""The one query that takes from a file all that its table's plan asks for."""

from collections.abc import Iterable
from functools import cached_property

import duckdb

from ab_assets.config.values import fold
from ab_assets.errors import InputError, did_you_mean
from ab_assets.regional.keys import NO_NUMBER
from ab_assets.regional.reading.connection import Connection
from ab_assets.regional.reading.expressions import parse
from ab_assets.regional.reading.formats import ROW, OpenFile
from ab_assets.regional.reading.plan import Column, TablePlan
from ab_assets.regional.reading.sql import identifier, literal, statement
from ab_assets.regional.reading.times import instant_sql
from ab_assets.regional.reading.typing import INTEGERS, Typed, as_text, typed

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
        self.types: dict[str, Typed] = {}
        self._raw: dict[str, str] = {}
        self._require([plan.unit, plan.table.time, plan.experiment, plan.variant])
        self.time = instant_sql(connection, file, plan.timezone) if plan.table.time else None
        self.filter = self._expression(plan.table.where) if plan.table.where else "true"

    def _require(self, names: Iterable[str | None]) -> None:
        for name in filter(None, names):
            if fold(name) not in self.file.types:
                hint = did_you_mean(name, self.header) or f" It has: {', '.join(self.header[:30])}."
                unsure = " Check that it has a header row, and the table's `delimiter` and `encoding`."
                raise InputError(
                    f"{self.file.path} has no column `{name}`, which `{self.plan.key}` names."
                    + (hint if self.header else unsure)
                )

    @cached_property
    def header(self) -> list[str]:
        """Empty unless it is surely a header: in a file without one, these would be a row's values."""
        return self.file.header if self.file.types or not self.file.is_text else []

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
        passes = self._expression(column.where) if column.where else "true"
        parsed = parse(column.expression)
        if column.kind == "identity" and parsed.is_column:
            return identity_outputs(*self._untyped(parsed.columns[0]))
        value = self._expression(column.expression)
        if column.kind == "passes":
            return [f"coalesce({value}::boolean, false)::utinyint"]
        if column.kind == "identity":
            type_name = str(self.connection.sql(self.select([value])).types[0])
            return identity_outputs(f"(case when {passes} then {value} end)", type_name)
        number = f"case when {value} is not null then 1.0::double end" if column.kind == "present" else value
        return [f"case when {passes} then coalesce({number}::double, 'nan') else 0 end"]

    def _untyped(self, name: str) -> tuple[str, str]:
        """The column as the file has it, and its type there: in a CSV, 007 is not 7."""
        name = fold(name)
        if name not in self.file.types:
            return "null::varchar", "VARCHAR"
        alias = identifier(f"#{name}")
        self._raw[alias] = identifier(name)
        return alias, self.file.types[name]

    def _expression(self, text: str) -> str:
        parsed = parse(text)
        for name in map(fold, parsed.columns):
            if name not in self.types:
                is_time = name == fold(self.plan.table.time or "")
                self.types[name] = (
                    Typed(f"make_timestamptz({self.time})") if is_time else typed(self.connection, self.file, name)
                )
            if self.types[name].unreadable:
                raise InputError(self.types[name].not_a_number)
        return parsed.sql

    def explain(self, column: Column, error: duckdb.Error) -> str:
        """Why its SQL failed. Only errors from before any row is read may be quoted: the others quote rows."""
        reasons = [kind.not_a_number for name in names_in(column) if (kind := self.types.get(fold(name)))]
        reason = " ".join(filter(None, reasons))
        if isinstance(error, duckdb.BinderException | duckdb.CatalogException):
            said = " ".join(str(error).split("\nLINE ")[0].split("\n\tCandidate")[0].split())
            if reason and "VARCHAR" in said:
                return f"{self._likeliest(column)} ({said})"
            return (
                f"{self.file.path}: the SQL does not fit its columns: {said} Mend it, or list text columns in `text`."
            )
        if reason:
            return self._likeliest(column)
        return (
            f"{self.file.path}: the SQL `{column.expression}` failed on a row ({type(error).__name__}), as it does "
            "on text where a number is needed. Mend the file, use try_cast, or list text columns in `text`."
        )

    def _likeliest(self, column: Column) -> str:
        """Of the text columns in the SQL, one that is mostly numbers is the likeliest to hold the stray word."""

        def numbers(name: str) -> int:
            query = f"select count(try_cast(replace({identifier(name)}, ',', '.') as double)) from {self.file.rows}"
            return int(self.connection.sql(query).fetchall()[0][0])

        texts = [name for name in map(fold, names_in(column)) if name in self.types and self.types[name].not_a_number]
        return str(self.types[max(texts, key=numbers)].not_a_number)
