"""What one experiment reads in a region: its rows, their versions, and what is wrong with them."""

from collections.abc import Iterable, Iterator
from datetime import date
from functools import cached_property

from ab_assets.config.models import ASSIGNMENTS
from ab_assets.errors import did_you_mean
from ab_assets.fingerprints import fingerprint
from ab_assets.metrics.experiment import Experiment
from ab_assets.metrics.measures import Measure
from ab_assets.metrics.summary import Totals
from ab_assets.regional.files import matches, unmarked
from ab_assets.regional.reader.plan import columns_of
from ab_assets.regional.store.catalog import Catalog, Entry
from ab_assets.regional.tables import Table
from ab_assets.regional.tally.shard import Blocks


class Inputs:
    def __init__(self, experiment: Experiment, tables: dict[str, Table], catalog: Catalog, forgotten: str) -> None:
        self.experiment, self.catalog, self.forgotten = experiment, catalog, forgotten
        self.tables = {name: tables[name] for name in experiment.tables}
        self.timelines = {name: table.of(experiment.name) for name, table in self.tables.items()}

    def _first_days(self, measures: Iterable[Measure]) -> dict[str, date]:
        firsts = {ASSIGNMENTS: self.experiment.spec.start}
        for measure in measures:
            first = self.experiment.first_day_read(measure, self.experiment.spec.start)
            firsts[measure.table] = min(firsts.get(measure.table, first), first)
        return firsts

    @cached_property
    def first_days(self) -> dict[str, date]:
        return self._first_days(self.experiment.measures)

    def version(self, day: date, measures: Iterable[Measure] | None = None, *also: object) -> str:
        """Changes with any row, up to that day, that these measures depend on. By default: all the experiment's."""
        firsts = self.first_days if measures is None else self._first_days(measures)
        files = {name: str(self.timelines[name].total("version", first, day)) for name, first in firsts.items()}
        return fingerprint(self.experiment.fingerprint, self.forgotten, day, files, also)

    def row_counts(self, day: date) -> Totals[str]:
        return {
            name: tuple(timeline.total(count, self.experiment.spec.start, day) for count in ("rows", "missing_ids"))
            for name, timeline in self.timelines.items()
        }

    def blocks(self, last: date) -> dict[str, Blocks]:
        return {
            name: {
                day: [self.catalog.place(entry, block) for _, entry, block in rows.blocks]
                for day, rows in timeline.between(self.first_days[name], last)
            }
            for name, timeline in self.timelines.items()
        }

    def entries(self, table: str, last: date) -> dict[str, Entry]:
        """The files with rows up to `last`. One that was read under another meaning may hold any experiment's."""
        meaning = self.tables[table].plan.meaning
        own = self.timelines[table].between(self.first_days[table], last)
        entries = {name: entry for _, rows in own for name, entry, _ in rows.blocks}
        if any(entry.meaning != meaning for entry in self.tables[table].entries.values()):
            whole = self.tables[table].whole.between(self.first_days[table], last)
            entries |= {name: entry for _, rows in whole for name, entry, _ in rows.blocks if entry.meaning != meaning}
        return entries

    def unreadable(self) -> list[str]:
        """Such a file could hold any day, so no day can be trusted to be whole."""
        return [message for table in self.tables.values() for message in table.failures]

    def problems(self, last: date) -> Iterator[str]:
        """Why the days up to `last` cannot be computed."""
        for name, table in self.tables.items():
            needed = {column.id: key for column, key in columns_of(self.experiment, name).items()}
            entries = self.entries(name, last)
            for entry in entries.values():
                for column in needed.keys() & entry.contents.faults.keys():
                    yield f"{needed[column]}: {entry.contents.faults[column]}"
            yield from self._aged_out(table, entries, needed)
            yield from _absent_columns(table, entries, needed | {"where": f"{table.plan.key}.where"})

    def _aged_out(self, table: Table, entries: dict[str, Entry], needed: dict[str, str]) -> Iterator[str]:
        for file, entry in entries.items():
            if not entry.aged:
                continue
            lacking = [key for column, key in needed.items() if column not in entry.contents.columns]
            name, kept = unmarked(file), "The stored scorecards are kept."
            if lacking or entry.meaning != table.plan.meaning:
                yield (
                    f"experiments.{self.experiment.name} needs the rows of {name} again, for "
                    f"`{lacking[0] if lacking else table.plan.key}`, but that file has aged out. {kept} "
                    "Restore the aged-out files, or undo the edit."
                )
                return
            if not matches(file, table.plan.table.files):
                yield (
                    f"`{table.plan.key}.files` no longer matches {name}, which has aged out. {kept} "
                    "For its rows to go on counting, list the old pattern in `files` beside the new one."
                )
                return


def _absent_columns(table: Table, entries: dict[str, Entry], needed: dict[str, str]) -> Iterator[str]:
    """A column that a later file adds is NULL before it. One that no file has, or that a file drops, is a mistake."""
    lacked = {
        (column, name)
        for entry in entries.values()
        for column in needed.keys() & entry.contents.absent.keys()
        for name in entry.contents.absent[column]
    }
    for column, name in sorted(lacked):
        read = {file: entry.contents for file, entry in table.entries.items() if entry.contents.header}
        lacking = [file for file in read if name in read[file].absent.get(column, ())]
        having = [file for file in read if file not in lacking and column in (*read[file].columns, "where")]
        if not having:
            header = read[lacking[-1]].header
            hint = did_you_mean(name, header) or f" It has: {', '.join(header[:30])}."
            yield f"{needed[column]}: no file of `{table.plan.key}` has a column `{name}`; see {lacking[-1]}.{hint}"
            continue
        first_days = {file: min((block.day or "" for block in read[file].blocks), default="never") for file in read}
        since = min(first_days[file] for file in having)
        for file in lacking:
            # A line of JSON leaves out what is NULL.
            if file in entries and first_days[file] > since and ".json" not in file and ".ndjson" not in file:
                yield f"{needed[column]}: {file} lacks the column `{name}`, which earlier files have. Send it with it."
                break
