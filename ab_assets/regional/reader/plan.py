"""What to take from each row of a table, for all of a region's experiments at once."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Literal

from ab_assets.config.models import ASSIGNMENTS, Config
from ab_assets.config.tables import AssignmentsConfig, TableConfig
from ab_assets.config.values import fold
from ab_assets.fingerprints import fingerprint
from ab_assets.metrics.experiment import Experiment
from ab_assets.metrics.measures import Measure

Kind = Literal["passes", "number", "present", "bucket", "identity", "label"]
_KINDS: dict[str, Kind] = {"sum": "number", "count": "present", "each": "bucket", "distinct": "identity"}


@dataclass(frozen=True)
class Column:
    """One value for each row. A label's expression is a column name; the others' is SQL."""

    kind: Kind
    expression: str
    where: str | None = None

    @cached_property
    def id(self) -> str:
        return fingerprint(self.kind, self.expression, self.where)


@cache
def filter_column(measure: Measure) -> Column | None:
    return Column("passes", measure.where) if measure.where else None


@cache
def value_column(measure: Measure) -> Column | None:
    return Column(_KINDS[measure.aggregate], measure.expression, measure.where) if measure.expression else None


def label_column(name: str) -> Column:
    return Column("label", fold(name))


def columns_of(experiment: Experiment, table: str) -> dict[Column, str]:
    """Each column that an experiment needs of a table, with the key of `ab.yaml` that asks for it."""
    columns = {}
    if table == ASSIGNMENTS and experiment.config.assignments:
        columns[label_column(experiment.config.assignments.variant)] = "assignments.variant"
        columns |= {label_column(name): f"experiments.{experiment.name}" for name in experiment.label_columns}
    for metric in experiment.metrics.values():
        for measure in metric.measures:
            if measure.table == table:
                needed = filter(None, (filter_column(measure), value_column(measure)))
                columns |= dict.fromkeys(needed, f"metrics.{metric.name}")
    return columns


@dataclass(frozen=True)
class TablePlan:
    name: str
    table: TableConfig
    unit: str | None
    timezone: str
    columns: tuple[Column, ...]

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
    def structure(self) -> list[str]:
        """The columns that every file must have."""
        return list(filter(None, (self.unit, self.table.time, self.experiment, self.variant)))

    @cached_property
    def meaning(self) -> str:
        """Facts that were taken under another meaning are of no use."""
        names = [name and fold(name) for name in (self.unit, self.table.time, self.experiment)]
        return fingerprint(names, self.table.where, self.timezone)

    @cached_property
    def spelling(self) -> str:
        """How files are to be read. A change does not touch those that have aged out, which were read rightly."""
        table = self.table
        return fingerprint(table.time_format, table.encoding, table.delimiter, table.decimal, table.nulls, table.text)


def plan_tables(config: Config, experiments: Iterable[Experiment]) -> dict[str, TablePlan]:
    needed: dict[str, dict[Column, str]] = {}
    for experiment in experiments:
        for name in experiment.tables:
            needed.setdefault(name, {}).update(columns_of(experiment, name))
    return {
        name: TablePlan(name, table, table.unit or config.unit, config.timezone, tuple(needed[name]))
        for name, table in config.tables.items()
        if name in needed
    }
