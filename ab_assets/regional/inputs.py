"""What one experiment reads in a region: its rows, their versions, and what is wrong with them."""

from collections.abc import Iterable, Iterator
from datetime import date
from functools import cached_property
from pathlib import Path

from ab_assets.config.values import fold
from ab_assets.errors import did_you_mean
from ab_assets.fingerprints import fingerprint
from ab_assets.metrics.experiment import Experiment
from ab_assets.metrics.measures import Measure
from ab_assets.metrics.summary import Totals
from ab_assets.regional.files import format_of
from ab_assets.regional.reader.plan import columns_of
from ab_assets.regional.store.catalog import Part, days_text
from ab_assets.regional.tables import Table
from ab_assets.regional.tally.shard import Blocks


class Inputs:
    def __init__(self, experiment: Experiment, tables: dict[str, Table]) -> None:
        self.experiment = experiment
        self.tables = {name: tables[name] for name in experiment.tables}
        self.timelines = {name: table.of(experiment.name) for name, table in self.tables.items()}

    @cached_property
    def first_days(self) -> dict[str, date]:
        return self.experiment.first_days_read(self.experiment.measures)

    def span(self, table: str) -> tuple[date, date]:
        """The first and last day of a table that the experiment reads."""
        return self.first_days[table], self.experiment.last_day or date.max

    def version(self, day: date, measures: Iterable[Measure] | None = None, *also: object) -> str:
        """Changes with any row, up to that day, that these measures depend on. By default: all the experiment's."""
        firsts = self.first_days if measures is None else self.experiment.first_days_read(measures)
        files = {name: str(self.timelines[name].total("version", first, day)) for name, first in firsts.items()}
        dated = [name for name in firsts if self.tables[name].dates_only]
        keys = [self.tables[name].plan.table.key for name in firsts]  # so that a misspelt one is noticed at once
        return fingerprint(self.experiment.fingerprint, day, files, dated, keys, also)

    def row_counts(self, day: date) -> Totals[str]:
        return {
            name: tuple(timeline.total(count, self.experiment.spec.start, day) for count in ("rows", "missing_ids"))
            for name, timeline in self.timelines.items()
            if not self.experiment.own_unit(name)  # the shards count those
        }

    def blocks(self, last: date) -> dict[str, Blocks]:
        """Where its rows up to that day lie, by table."""
        return {
            name: {
                day: [self.tables[name].place(*pair) for pair in rows.blocks]
                for day, rows in timeline.between(self.first_days[name], last)
            }
            for name, timeline in self.timelines.items()
        }

    def _parts(self, table: str, last: date) -> dict[str, Part]:
        """The parts with rows up to `last`. One that was read under another meaning may hold any experiment's."""
        known, first = self.tables[table], self.first_days[table]
        names = {chunk.part for _, rows in self.timelines[table].between(first, last) for chunk, _ in rows.blocks}
        if others := {name for name, part in known.parts.items() if part.meaning != known.plan.meaning}:
            days = (day for when, day in known.days.items() if first <= when <= last)
            names |= others.intersection(chunk.part for day in days for chunk in known.catalog.chunks_of(day))
        return {name: part for name, part in known.parts.items() if name in names}

    def stops(self, region: str) -> Iterator[str]:
        """Why no day can be trusted: a held day that it reads, or a file that cannot be read and could hold any day."""
        for name, table in self.tables.items():
            yield from table.failures or filter(None, [table.hold_message(region, [self.span(name)])])

    def problems(self, last: date) -> Iterator[str]:
        """Why the days up to `last` cannot be computed."""
        for name, table in self.tables.items():
            needed = {column.id: key for column, key in columns_of(self.experiment, name).items()}
            yield from self._archived_without(table, self._parts(name, last), needed, last)
        yield from self.unusable_columns(last)

    def unusable_columns(self, last: date) -> Iterator[str]:
        """Which of its columns the files up to `last` do not give, and why."""
        for name, table in self.tables.items():
            needed = {column.id: key for column, key in columns_of(self.experiment, name).items()}
            parts = self._parts(name, last)
            needed |= {table.plan.key_column.id: f"{table.plan.key}.key"} if table.plan.key_column else {}
            for part in parts.values():
                yield from (f"{needed[column]}: {part.faults[column]}" for column in needed.keys() & part.faults.keys())
            yield from _absent_columns(table, parts, needed | {"where": f"{table.plan.key}.where"})

    def _archived_without(
        self, table: Table, parts: dict[str, Part], needed: dict[str, str], last: date
    ) -> Iterator[str]:
        lacking = {
            name: keys[0]
            for name, part in parts.items()
            if (
                keys := [table.plan.key] * (part.meaning != table.plan.meaning)
                + [key for column, key in needed.items() if not _has_column(part, column, table)]
            )
        }
        archived = (
            day for when, day in table.days.items() if day.archived and self.first_days[table.plan.name] <= when <= last
        )
        chunks = [chunk for day in archived for chunk in table.catalog.chunks_of(day) if chunk.part in lacking]
        if chunks:
            yield (
                f"experiments.{self.experiment.name} needs the rows of {days_text({chunk.day for chunk in chunks})} "
                f"again, for `{lacking[chunks[0].part]}`, but `{table.plan.name}` has archived them without that. The "
                f"scorecards are kept. Restore the files, such as {parts[chunks[0].part].file}, or undo the edit. "
                "To count only what the files hold now, `accept` those days with --table, --from and --to."
            )


def _has_column(part: Part, column: str, table: Table) -> bool:
    """Under today's definitions of the named columns and lookups that it uses."""
    return column in part.columns and part.definitions.get(column) == table.plan.definitions.get(column)


def _absent_columns(table: Table, parts: dict[str, Part], needed: dict[str, str]) -> Iterator[str]:
    """A column that a later file adds is NULL before it. One that no file has, or that a file drops, is a mistake."""
    lacked = {
        (column, name)
        for part in parts.values()
        for column in needed.keys() & part.absent.keys()
        for name in part.absent[column]
    }
    if not lacked:
        return
    read = {key: part for key, part in table.parts.items() if part.header}
    first_days = dict.fromkeys(read, "never")
    for chunk in table.catalog.chunks.values():
        if chunk.part in read and chunk.passes:
            first_days[chunk.part] = min(first_days[chunk.part], chunk.day)
    for column, name in sorted(lacked):
        lacking = [key for key in read if name in read[key].absent.get(column, ())]
        having = [key for key in read if key not in lacking and column in (*read[key].columns, "where")]
        if not having:
            part = read[lacking[-1]] if lacking else next(iter(parts.values()))
            hint = did_you_mean(name, part.header) or f" It has: {', '.join(part.header[:30])}."
            yield f"{needed[column]}: no file of `{table.plan.key}` has a column `{name}`; see {part.file}.{hint}"
            continue
        since = min(first_days[key] for key in having)
        for key in lacking:
            # JSON leaves out what is NULL, and so do nested values that were made from it.
            is_nested = any(fold(name).startswith(f"{fold(each)}.") for each in read[key].header)
            if key in parts and first_days[key] > since and not is_nested and format_of(Path(read[key].file)) != "json":
                file = read[key].file
                yield f"{needed[column]}: {file} lacks the column `{name}`, which earlier files have. Send it with it."
                break
