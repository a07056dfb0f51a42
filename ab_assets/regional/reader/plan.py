"""What to take from each row of a table, for all of a region's experiments at once."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from functools import cache, cached_property
from typing import Literal

from ab_assets.config.lookups import MATCHED, LookupConfig, definitions
from ab_assets.config.models import ASSIGNMENTS, Config
from ab_assets.config.tables import AssignmentsConfig, TableConfig
from ab_assets.config.values import fold
from ab_assets.fingerprints import fingerprint
from ab_assets.metrics.experiment import Experiment
from ab_assets.metrics.measures import Measure

FILENAME = "filename"
Kind = Literal["passes", "number", "present", "bucket", "identity", "label", "key", "row"]
_KINDS: dict[str, Kind] = {"sum": "number", "count": "present", "each": "bucket", "distinct": "identity"}


@dataclass(frozen=True)
class Column:
    """One value for each row. A label's or a key's expression is a column name; the others' is SQL."""

    kind: Kind
    expression: str
    where: str | None = None

    @cached_property
    def id(self) -> str:
        return fingerprint(self.kind, self.expression, self.where)


WHOLE_ROW = Column("row", "*")  # a hash of every column of the file


@cache
def filter_column(measure: Measure) -> Column | None:
    return Column("passes", measure.where) if measure.where else None


@cache
def value_column(measure: Measure) -> Column | None:
    return Column(_KINDS[measure.aggregate], measure.expression, measure.where) if measure.expression else None


def label_column(name: str) -> Column:
    return Column("label", fold(name))


def id_column(name: str) -> Column:
    """A column of ids, which get the keys that they would as units."""
    return Column("key", fold(name))


def key_column(table: TableConfig) -> Column | None:
    return id_column(table.key) if table.key else None


def unmatched_column(lookup: str) -> Column:
    """Whether a row finds no match in a lookup."""
    return Column("passes", f'not "{fold(lookup)}.{MATCHED}"')


def columns_of(experiment: Experiment, table: str) -> dict[Column, str]:
    """Each column that an experiment needs of a table, with the key of `ab.yaml` that asks for it."""
    columns = {}
    if table == ASSIGNMENTS and experiment.config.assignments:
        columns[label_column(experiment.config.assignments.variant)] = "assignments.variant"
        columns |= {label_column(name): f"experiments.{experiment.name}" for name in experiment.label_columns}
    key = table if table == ASSIGNMENTS else f"sources.{table}"
    columns |= {unmatched_column(name): f"{key}.lookups" for name in experiment.config.tables[table].lookups}
    if unit := experiment.own_unit(table):
        columns[id_column(unit)] = f"experiments.{experiment.name}.unit"
    for measure, key in experiment.measure_keys.items():
        if measure.table == table:
            columns |= dict.fromkeys(filter(None, (filter_column(measure), value_column(measure))), key)
    return columns


@dataclass(frozen=True)
class TablePlan:
    name: str
    table: TableConfig = field(hash=False)
    unit: str | None
    timezone: str
    columns: tuple[Column, ...]
    retention: timedelta | None = None
    tolerance: float = 0.0
    is_measured: bool = True  # some metric counts its rows, so a row that stands twice would change a figure
    lookups: Mapping[str, LookupConfig] = field(default_factory=dict, hash=False)  # those that it joins
    # Fingerprints of the named columns and lookups that each column's id, or the table's own keys under "", rest on.
    definitions: Mapping[str, str] = field(default_factory=dict, hash=False)
    lookup_files: str = ""  # a fingerprint of the lookups' files as they are now, which a listing sets

    @property
    def key(self) -> str:
        return self.name if self.name == ASSIGNMENTS else f"sources.{self.name}"

    @property
    def experiment(self) -> str | None:
        return self.table.experiment if isinstance(self.table, AssignmentsConfig) else None

    @property
    def variant(self) -> str | None:
        return self.table.variant if isinstance(self.table, AssignmentsConfig) else None

    @property
    def is_one_file(self) -> bool:
        return self.table.is_one_file

    @property
    def key_column(self) -> Column | None:
        return key_column(self.table)

    @property
    def structure(self) -> list[str]:
        """The columns that every file must have."""
        return list(filter(None, (self.unit, self.table.time, self.experiment, self.variant)))

    @cached_property
    def meaning(self) -> str:
        """Facts that were taken under another meaning are of no use."""
        names = [name and fold(name) for name in (self.unit, self.table.time, self.experiment)]
        return fingerprint(names, self.table.where, self.timezone, *filter(None, [self.definitions.get("")]))

    @cached_property
    def own_options(self) -> str:
        """All in `ab.yaml` that decides which rows a file gives. Beyond `meaning`, a change leaves archived rows be."""
        table = self.table
        spelling = (table.time_format, table.encoding, table.delimiter, table.decimal, table.nulls, table.text)
        lookups = {
            name: lookup.model_dump(mode="json", exclude={"required", "poll"}) for name, lookup in self.lookups.items()
        }
        return fingerprint(self.meaning, spelling, table.key, table.repeats, *filter(None, [table.columns, lookups]))

    @cached_property
    def options(self) -> str:
        """All that decides which rows a file gives."""
        return fingerprint(self.own_options, self.lookup_files) if self.lookup_files else self.own_options

    @cached_property
    def _may_use_filename(self) -> bool:
        """Goes by words, since a run with nothing to do must not wait for DuckDB's parser."""
        texts = [*self.structure, self.table.where, *self.table.columns.values()]
        texts += [text for column in self.columns for text in (column.expression, column.where)]
        texts += [name for lookup in self.lookups.values() for name in lookup.on]
        return any(re.search(rf"(?i)\b{FILENAME}\b", text) for text in texts if text)

    def content(self, name: str, checksum: str) -> str:
        """The same for files that give the same rows: with the same bytes, and the same columns from their paths."""
        folders = [folder for folder in name.split("/")[:-1] if "=" in folder]
        return fingerprint(checksum, [name] if self._may_use_filename else folders)


def _definitions(config: Config, table: str, columns: Collection[Column]) -> dict[str, str]:
    found = {column.id: definitions(config, table, column.expression, column.where) for column in columns}
    return {name: fingerprint(each) for name, each in (found | {"": definitions(config, table)}).items() if each}


def plan_tables(config: Config, experiments: Collection[Experiment]) -> dict[str, TablePlan]:
    needed: dict[str, dict[Column, str]] = {}
    for experiment in experiments:
        for name in experiment.tables:
            needed.setdefault(name, {}).update(columns_of(experiment, name))
    metrics = [metric for experiment in experiments for metric in experiment.metrics.values()]
    measured = {step.table for metric in metrics for measure in metric.measures for step in measure.chain}
    return {
        name: TablePlan(
            name,
            table,
            table.unit or config.unit,
            config.timezone,
            columns=tuple(dict.fromkeys(filter(None, [*needed[name], key_column(table)]))),
            retention=config.retention if table.retention is None else table.retention,
            tolerance=config.tolerance if table.tolerance is None else table.tolerance,
            is_measured=name != ASSIGNMENTS or name in measured,
            lookups={lookup: config.lookups[lookup] for lookup in table.lookups},
            definitions=_definitions(config, name, needed[name]),
        )
        for name, table in config.tables.items()
        if name in needed
    }
