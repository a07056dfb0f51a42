"""What to take from each row of a table, for all of a region's experiments at once."""

from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import timedelta
from functools import cache, cached_property
from typing import Literal

from ab_assets.config.models import ASSIGNMENTS, Config
from ab_assets.config.tables import AssignmentsConfig, TableConfig
from ab_assets.config.values import fold
from ab_assets.fingerprints import fingerprint
from ab_assets.metrics.experiment import Experiment
from ab_assets.metrics.measures import Measure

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


def columns_of(experiment: Experiment, table: str) -> dict[Column, str]:
    """Each column that an experiment needs of a table, with the key of `ab.yaml` that asks for it."""
    columns = {}
    if table == ASSIGNMENTS and experiment.config.assignments:
        columns[label_column(experiment.config.assignments.variant)] = "assignments.variant"
        columns |= {label_column(name): f"experiments.{experiment.name}" for name in experiment.label_columns}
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
        return len(self.table.files) == 1 and not any(mark in self.table.files[0] for mark in "*?[")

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
        return fingerprint(names, self.table.where, self.timezone)

    @cached_property
    def options(self) -> str:
        """All that decides which rows a file gives. Beyond `meaning`, a change leaves archived rows as they are."""
        table = self.table
        spelling = (table.time_format, table.encoding, table.delimiter, table.decimal, table.nulls, table.text)
        return fingerprint(self.meaning, spelling, table.key, table.repeats)

    def content(self, name: str, checksum: str) -> str:
        """The same for files that give the same rows: those with the same bytes, under the same `key=value` folders."""
        return fingerprint(checksum, [folder for folder in name.split("/")[:-1] if "=" in folder])


def plan_tables(config: Config, experiments: Collection[Experiment]) -> dict[str, TablePlan]:
    needed: dict[str, dict[Column, str]] = {}
    for experiment in experiments:
        for name in experiment.tables:
            needed.setdefault(name, {}).update(columns_of(experiment, name))
    measured = {measure.table for experiment in experiments for measure in experiment.measures}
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
        )
        for name, table in config.tables.items()
        if name in needed
    }
