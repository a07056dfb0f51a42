"""The typed columns that users' SQL sees in one file."""

from dataclasses import dataclass, field

from ab_assets.config.values import fold
from ab_assets.regional.reader.column_types import as_list, typed
from ab_assets.regional.reader.connection import Connection
from ab_assets.regional.reader.expressions import TextComparison, Use, parse
from ab_assets.regional.reader.faults import FileError
from ab_assets.regional.reader.open_files import OpenFile, Typed
from ab_assets.regional.reader.sql import identifier, literal


@dataclass
class Scope:
    connection: Connection
    file: OpenFile
    zone: str
    time: str | None  # the SQL of the table's instants
    prefix: str = ""  # of the typed columns' names, where they must stand beside the file's own
    types: dict[str, Typed] = field(default_factory=dict)  # of the columns in use so far, by alias

    def bind(self, text: str) -> str:
        """An expression as SQL over `types`, to which its columns are added."""
        parsed = parse(text, self.prefix)
        for use in parsed.uses:
            kind = self._typed(use)
            if kind.unreadable and kind.not_a_number:
                raise kind.not_a_number
        for comparison in parsed.comparisons:
            self._refuse_respelled_number(comparison)
        return parsed.sql

    def _typed(self, use: Use) -> Typed:
        if use.alias in self.types:
            return self.types[use.alias]
        if use.fields is not None:
            kind = self._typed(Use(use.name))
            if self.file.types.get(use.name, "JSON") in ("VARCHAR", "JSON"):
                kind = Typed(as_list(self.connection, self.file, f"({kind.sql})::json", use.fields))
        elif self.time and use.name == fold(self.file.table.time or ""):
            kind = Typed(f"make_timestamptz({self.time})")
        else:
            kind = typed(self.connection, self.file, use.name, self.zone)
        return self.types.setdefault(use.alias, kind)

    def _refuse_respelled_number(self, comparison: TextComparison) -> None:
        """As numbers, 2.1 is '2.10'. Where that decides a row, nobody can tell which was meant."""
        kind, text = self.types[comparison.name], literal(comparison.text)
        if kind.guessed != "number":
            return
        equal = f"{kind.sql}::varchar = {text}" if comparison.is_cast else f"{kind.sql} = try_cast({text} as double)"
        row = self.file.first_row(self.connection, f"({equal}) <> ({identifier(comparison.name)} = {text})")
        if row is not None:
            raise FileError(
                f"{self.file.place(row)}: column `{comparison.name}` is compared with {text}, "
                "which gives one answer for it as a number and another as text",
                "For a number, leave out the quotes",
                "for text, list the column under the table's `text`",
            )
