"""An experiment with everything that it refers to resolved."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from typing import Self

from ab_assets.config.calendar import Calendar, days_from
from ab_assets.config.experiments import ExperimentConfig
from ab_assets.config.lookups import definitions
from ab_assets.config.models import ASSIGNMENTS, Config
from ab_assets.config.values import fold
from ab_assets.fingerprints import fingerprint
from ab_assets.metrics.kinds import build_metrics
from ab_assets.metrics.measures import AT_ASSIGNMENT, FROM_ENTRY, Measure
from ab_assets.metrics.metric import Metric
from ab_assets.metrics.phases import Phases
from ab_assets.stats.strata import Split


@dataclass(frozen=True)
class Experiment:
    name: str
    spec: ExperimentConfig
    config: Config
    metrics: dict[str, Metric]  # goals, then guardrails, then the rest
    region: str | None = None  # whose rows it is read from
    region_column: str | None = None  # of the assignments, where they are a copy of several regions' rows
    copied_regions: tuple[str, ...] = ()  # the regions that such a column may name

    def in_region(self, region: str) -> Self:
        return replace(self, region=region)

    def own_unit(self, table: str) -> str | None:
        """The column to take ids from, where the experiment's unit is not the table's."""
        unit, declared = self.spec.unit, self.config.tables.get(table)  # none, where all regions send summaries
        usual = (self.config.unit, declared.unit if declared else None)
        return unit if unit and fold(unit) not in [fold(name) for name in usual if name] else None

    @property
    def variants(self) -> list[str]:
        return list(self.spec.variants)

    @cached_property
    def phases(self) -> Phases:
        return Phases(self.spec, self.calendar)

    @property
    def splits(self) -> list[Split]:
        """Each stratum's planned shares of the arms."""
        return self.phases.splits

    @cached_property
    def planned_variants(self) -> list[str]:
        """Those that are meant to get units, at some time and in some region."""
        regions = self.copied_regions or self.regions
        strata = {stratum for region in regions for _, stratum in self.phases.schedule(region)}
        return [name for arm, name in enumerate(self.variants) if any(self.splits[stratum][arm] for stratum in strata)]

    @property
    def calendar(self) -> Calendar:
        return Calendar(self.config.timezone)

    @cached_property
    def regions(self) -> list[str]:
        return [name for name in self.config.regions if name in (self.spec.regions or self.config.regions)]

    @property
    def regions_named(self) -> list[str]:
        """Those that `home` or `region_column` may name."""
        return list(self.copied_regions or self.config.regions)

    @cached_property
    def segments(self) -> list[str]:
        return list({fold(column): column for column in self.spec.segments}.values())

    @cached_property
    def summarised(self) -> dict[str, Metric]:
        """One metric for each distinct summary, by fingerprint."""
        return {metric.fingerprint: metric for metric in self.metrics.values()}

    @cached_property
    def measure_keys(self) -> dict[Measure, str]:
        """Each measure, with a key of `ab.yaml` that asks for it."""
        keys = {measure: f"metrics.{name}" for name, metric in self.metrics.items() for measure in metric.measures}
        for key, measure in (("where", self.eligibility), ("trigger", self.trigger)):
            keys |= {measure: f"experiments.{self.name}.{key}"} if measure else {}
        tables = dict.fromkeys([ASSIGNMENTS, *(measure.table for measure in keys)])
        return keys | {
            Measure(table, "matches", None, None, FROM_ENTRY): f"experiments.{self.name}" for table in tables
        }

    @cached_property
    def eligibility(self) -> Measure | None:
        """The experiment's `where`, over a unit's first assignment."""
        return Measure(ASSIGNMENTS, "count", None, self.spec.where, AT_ASSIGNMENT) if self.spec.where else None

    @cached_property
    def trigger(self) -> Measure | None:
        if trigger := self.spec.trigger:
            return Measure(trigger.source or ASSIGNMENTS, "trigger", None, trigger.where, FROM_ENTRY)
        return None

    @property
    def home(self) -> str | None:
        home = self.config.assignments and self.config.assignments.home
        return fold(home) if home else None

    @cached_property
    def measures(self) -> list[Measure]:
        return list(self.measure_keys)

    @cached_property
    def numbers_per_unit(self) -> int:
        """How many numbers a shard keeps for each unit."""
        adjusted = (metric for metric in self.summarised.values() if metric.spec.covariates)
        return len(self.measures) + sum(metric.moment_count for metric in adjusted)

    @cached_property
    def tables(self) -> list[str]:
        return list(dict.fromkeys([ASSIGNMENTS, *(measure.table for measure in self.measures)]))

    @cached_property
    def lookups(self) -> list[str]:
        """Those that its tables are joined to."""
        tables = (self.config.tables.get(name) for name in self.tables)
        return sorted({name for table in tables if table for name in table.lookups})

    @property
    def required_lookups(self) -> list[str]:
        return [name for name in self.lookups if self.config.lookups[name].required]

    @cached_property
    def label_columns(self) -> list[str]:
        """The assignment columns that say something of a unit."""
        places = [fold(column) for column in (self.home, self.region_column) if column]
        covariates = [column for metric in self.metrics.values() for column in metric.covariate_columns]
        return list(dict.fromkeys([*self.grouping_columns, *covariates, *places]))

    @cached_property
    def grouping_columns(self) -> list[str]:
        """Those of them whose every value has statistics of its own."""
        batches = [metric.batch_column for metric in self.metrics.values() if metric.batch_column]
        return list(dict.fromkeys([*map(fold, self.segments), *batches]))

    @cached_property
    def timed(self) -> bool:
        if not any(self.config.regions[name].holds_rows for name in self.regions):
            return True
        return any(self.config.tables[table].time for table in self.tables)

    @property
    def last_day(self) -> date | None:
        return self.spec.end if self.timed else self.spec.start

    def covers(self, day: date) -> bool:
        return self.spec.start <= day <= (self.last_day or date.max)

    def days_through(self, day: date) -> list[date]:
        return days_from(self.spec.start, min(day, self.last_day or day))

    def first_day_read(self, measure: Measure, day: date) -> date:
        """The earliest day with rows that a measure may count for a unit that is assigned on `day`."""
        if measure.span[0] is None:
            return date.min
        return self.calendar.day_of(self.calendar.start_of(day) + min(measure.span[0], 0))

    def first_days_read(self, measures: Iterable[Measure]) -> dict[str, date]:
        """The tables that these measures depend on, each with the earliest day whose rows matter."""
        firsts = {ASSIGNMENTS: self.spec.start}
        for measure in filter(None, [self.trigger, *(step for last in measures for step in last.chain)]):
            first = self.first_day_read(measure, self.spec.start)
            firsts[measure.table] = min(firsts.get(measure.table, first), first)
        return firsts

    def role(self, metric: str) -> str | None:
        return "goal" if metric in self.spec.goals else "guardrail" if metric in self.spec.guardrails else None

    @cached_property
    def fingerprint(self) -> str:
        """Of who is counted, in which groups, and what may leave: parcels merge only where it is the same."""
        config, table = self.config, self.config.assignments
        assignments = table and (table.unit, table.time, table.where, table.experiment, table.variant)
        source = self.trigger and config.tables.get(self.trigger.table)
        named = [definitions(config, ASSIGNMENTS, self.spec.where, self.home, *self.segments)]
        named += [definitions(config, self.trigger.table, self.trigger.where)] if self.trigger else []
        named += [definitions(config, name, self.spec.unit) for name in sorted(self.tables) if self.own_unit(name)]
        design = {
            "phases": self.phases.definition,
            "where": self.spec.where,
            "trigger": self.trigger and (self.trigger.fingerprint, source and (source.unit, source.time, source.where)),
            "unit": self.spec.unit and fold(self.spec.unit),
            "home": self.home,
            "named": list(filter(None, named)),
        }
        # Only what is set, so that other systems' parcels stay valid.
        optional = [self.spec.enrol_until, {key: value for key, value in design.items() if value}]
        return fingerprint(
            *(self.name, config.unit, config.timezone, config.min_units, assignments),
            *(self.spec.start, list(self.spec.variants.items()), self.segments),
            *filter(None, optional),
        )

    @cached_property
    def analysis_fingerprint(self) -> str:
        """Of all that decides a scorecard, given the parcels."""
        spec = self.spec
        metrics = [(m.name, m.fingerprint, m.spec.at, m.spec.cap, m.spec.better) for m in self.metrics.values()]
        return fingerprint(self.fingerprint, metrics, spec.decision, self.last_day, self.regions, self.required_lookups)


def build_experiments(config: Config) -> dict[str, Experiment]:
    metrics = build_metrics(config)
    experiments = {}
    for name, spec in config.experiments.items():
        shown = [*spec.goals, *spec.guardrails, *(metrics if spec.metrics is None else spec.metrics)]
        experiments[name] = Experiment(name, spec, config, {metric: metrics[metric] for metric in shown})
    return experiments
