"""All the lookups of one table, and which of their rows a file's reading depends on."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date

from ab_assets.config.calendar import Calendar
from ab_assets.config.values import fold
from ab_assets.errors import InputError
from ab_assets.fingerprints import fingerprint
from ab_assets.regional.reader.connection import Allowance
from ab_assets.regional.reader.derived import reached
from ab_assets.regional.reader.joins import Lookups
from ab_assets.regional.reader.lookups import read_lookup
from ab_assets.regional.reader.plan import Column, TablePlan
from ab_assets.regional.reader.query import names_in
from ab_assets.regional.sources.source import LookupFiles
from ab_assets.regional.store.catalog import Chunk, Part


@dataclass(frozen=True, eq=False)
class TableLookups:
    found: Lookups = field(default_factory=dict)
    fault: str | None = None  # why one cannot be read, and so neither can the table's files

    @classmethod
    def read(cls, plan: TablePlan, files: Mapping[str, LookupFiles], allowance: Allowance) -> "TableLookups":
        """Reads the `files` of each of a table's lookups."""
        found, names = {}, names_in_use(plan) if files else set()
        try:
            for name, (source, own) in files.items():
                paths = {file: each.path for file, each in own.items()}
                found[fold(name)] = read_lookup(name, plan.lookups[name], paths, names, plan.timezone, allowance)
                if changing := source.still_changing(own):
                    return cls(fault=f"`lookups.{name}`: {min(changing)} is still being written. Run again.")
        except InputError as error:
            return cls(fault=str(error))
        return cls(found)

    def usable(self) -> Lookups:
        if self.fault:
            raise InputError(self.fault)
        return self.found

    @property
    def views(self) -> dict[str, str]:
        """The SQL of each, by the name under which the files' views refer to it."""
        return {lookup.relation: lookup.sql for lookup in self.found.values()}

    def version(self, plan: TablePlan, chunks: Sequence[Chunk]) -> str:
        """A fingerprint of all the lookups' rows that a file with these chunks can match."""
        if not self.found:
            return ""
        last = max((chunk.day for chunk in chunks), default="")
        end = Calendar(plan.timezone).end_of(date.fromisoformat(last)) if last else None
        return fingerprint(plan.own_options, [lookup.version(end) for lookup in self.found.values()])

    def spare(self, plan: TablePlan, parts: Collection[tuple[Part, Sequence[Chunk]]]) -> None:
        """Marks as up to date the readings that no change in the lookups has touched, such as a new day of rates."""
        for part, chunks in parts:
            if part.looked_up and part.looked_up == self.version(plan, chunks):
                part.options = plan.options


def names_in_use(plan: TablePlan) -> set[str]:
    """The folded names and dotted paths that a table's files and lookups are asked for."""
    names = list(plan.structure)
    for column in (*plan.columns, Column("passes", plan.table.where or "true")):
        with suppress(InputError):  # reading a file reports it
            names += names_in(column)
    return reached(names, plan.table, plan.lookups)
