"""A region that holds rows."""

import shutil
from collections.abc import Collection, Iterator
from dataclasses import replace
from datetime import date
from functools import cached_property
from pathlib import Path

from ab_assets.boundary.parcel import Parcel, Tally
from ab_assets.boundary.release import release
from ab_assets.config import limits
from ab_assets.config.calendar import now
from ab_assets.errors import InputError
from ab_assets.fingerprints import fingerprint, folder_name
from ab_assets.metrics.experiment import Experiment
from ab_assets.regional.arrival import complete_through
from ab_assets.regional.engines import open_engine
from ab_assets.regional.files import DataFolder
from ab_assets.regional.inputs import Inputs
from ab_assets.regional.reader.plan import TablePlan, plan_tables
from ab_assets.regional.region import ExperimentState, Region, TableState
from ab_assets.regional.store.catalog import Catalog
from ab_assets.regional.store.forgotten import load_forgotten
from ab_assets.regional.store.outbox import Outbox
from ab_assets.regional.store.retention import retire_unneeded_facts
from ab_assets.regional.survey import Survey
from ab_assets.regional.tables import Table
from ab_assets.regional.tally.checkpoints import Checkpoints
from ab_assets.regional.tally.requests import TallyRequest, carry_out, shards_for

_DAYS_AT_ONCE = 32  # bounds the tallies held in memory, and what a kill can undo


class DataRegion(Region):
    @cached_property
    def plans(self) -> dict[str, TablePlan]:
        return plan_tables(self.host.config, self.experiments.values())

    @cached_property
    def folder(self) -> DataFolder:
        layout = self.host.layout
        return DataFolder(self.data, (self.store, layout.exchange, layout.global_store, layout.dagster_home))

    @cached_property
    def survey(self) -> Survey:
        return Survey(self.folder, Catalog.load(self.store), self.plans, load_forgotten(self.store))

    @cached_property
    def tables(self) -> dict[str, Table]:
        return {name: Table(plan, self.survey.catalog) for name, plan in self.plans.items()}

    @cached_property
    def inputs(self) -> dict[str, Inputs]:
        catalog, forgotten = self.survey.catalog, self.survey.forgotten.version
        return {
            name: Inputs(experiment, self.tables, catalog, forgotten) for name, experiment in self.experiments.items()
        }

    @property
    def present(self) -> bool:
        """An empty folder with no store in it is a volume that is not mounted, or a region that has sent nothing."""
        return self.data.exists() and ((self.store / "catalog.json").exists() or self.folder.has_files())

    @property
    def irreplaceable(self) -> bool:
        aged = any(entry.aged for table in self.survey.catalog.entries.values() for entry in table.values())
        return aged or len(self.survey.forgotten.keys) > 0

    def changes(self) -> dict[str, str]:
        return dict.fromkeys(self.plans, fingerprint(changes)) if (changes := self.survey.changes()) else {}

    def table_states(self) -> dict[str, TableState]:
        return {
            name: TableState(
                len(table.entries),
                {day: rows.rows for day, rows in table.whole.by_day.items()},
                {day: str(rows.version) for day, rows in table.whole.by_day.items()},
                dict.fromkeys(table.plan.structure, "VARCHAR"),
                table.failures,
            )
            for name, table in self.tables.items()
        }

    def read(self, tables: Collection[str] | None = None, *, retry: bool = False) -> None:
        survey = self.survey
        if survey.changes(retry=retry):
            survey.update(self.name, self.config, self.host.config.memory, retry=retry)
            self._drop_state()
            self.survey = survey
        retire_unneeded_facts(survey.catalog, self.inputs.values(), now())
        kept = {folder_name(name) for name in self.experiments}
        for folder in (self.store / "state").glob("*"):
            if folder.name not in kept:
                shutil.rmtree(folder)

    def look(self) -> None:
        if self.survey.changes():
            self.survey.look(self.host.config.memory)

    def notices(self) -> list[str]:
        return super().notices() or [
            f"{self.name}: waiting for `{table.plan.key}`: no file in {self.data} matches {_patterns(table)} yet."
            for table in self.tables.values()
            if not table.entries and not table.failures and not self._misnamed(table)
        ]

    def _misnamed(self, table: Table) -> str | None:
        """A table without files may be yet to come, unless it had others, or some lie there that no table claims."""
        if not self.survey.successions[table.plan.name].has_lost_its_files:
            return None
        if stray := self.folder.unclaimed(self.host.config.tables.values()):
            doubt = f"there are files that no table reads, such as {stray}"
        elif table.entries:
            doubt = "others were read before"
        else:
            return None
        return (
            f"`{table.plan.key}.files`: no file in {self.data} matches {_patterns(table)}, but {doubt}. "
            "Mend the pattern, or send the files."
        )

    def _states(self) -> dict[str, ExperimentState]:
        misnamed = {name: self._misnamed(table) for name, table in self.tables.items()}
        return {name: self._state(experiment, misnamed) for name, experiment in self.experiments.items()}

    def _state(self, experiment: Experiment, misnamed: dict[str, str | None]) -> ExperimentState:
        inputs, state = self.inputs[experiment.name], ExperimentState(Outbox(self.store, experiment))
        state.problems = [*inputs.unreadable(), *filter(None, map(misnamed.get, experiment.tables))]
        try:
            declared = self.folder.declared_complete()
        except InputError as error:
            return replace(state, problems=[str(error)])
        state.through = complete_through(experiment, list(inputs.tables.values()), declared, self.config.due, now())
        days = experiment.days_through(state.through) if state.through else []
        if len(days) > limits.DAYS:
            too_long = (
                f"experiments.{experiment.name} has run for over {limits.DAYS} days, the limit. Give it an `end`."
            )
            return replace(state, problems=[too_long])
        metrics = fingerprint(
            sorted(experiment.summarised), len(experiment.regions)
        )  # the count sets a withheld region's alarm
        state.versions = {day: inputs.version(day, None, metrics) for day in days}
        if stale := state.stale:
            state.problems += list(inputs.problems(stale[-1]))
            if (failure := state.outbox.failure) and failure[0] == state.versions[stale[-1]]:
                state.problems.append(failure[1])
        return state

    def _modified(self, day: date) -> int | None:
        days = (table.whole.by_day.get(day) or table.whole.by_day.get(None) for table in self.tables.values())
        return max((entry.modified for rows in days if rows for _, entry, _ in rows.blocks), default=None)

    @property
    def scratch(self) -> Path:
        return self.store / "scratch"

    def _compute(self, wanted: dict[str, list[date]]) -> None:
        if not wanted:
            return
        with open_engine(self.config, self.scratch, self.host.config.memory) as engine:
            for first in range(0, max(map(len, wanted.values())), _DAYS_AT_ONCE):
                requests = [
                    self._request(name, days[first : first + _DAYS_AT_ONCE], days[-1], engine.workers)
                    for name, days in wanted.items()
                    if len(days) > first and name in self.sound
                ]
                for result, request in zip(
                    carry_out(requests, engine, f"{self.name}: tallying"), requests, strict=True
                ):
                    self._keep(request, result)

    def _metric_versions(self, inputs: Inputs, day: date) -> dict[str, str]:
        return {key: inputs.version(day, metric.measures, key) for key, metric in inputs.experiment.summarised.items()}

    def _changed_metrics(self, inputs: Inputs, day: date) -> Iterator[str]:
        record = self.states[inputs.experiment.name].outbox.records.get(day)
        if not record or not record.metrics:
            return iter(inputs.experiment.summarised)
        return (
            key for key, version in self._metric_versions(inputs, day).items() if record.metrics.get(key) != version
        )

    def _request(self, name: str, days: list[date], last: date, workers: int) -> TallyRequest:
        inputs = self.inputs[name]
        checkpoints = Checkpoints(self.store / "state" / folder_name(name), inputs)
        wanted = {day: list(self._changed_metrics(inputs, day)) for day in days}
        return TallyRequest(inputs, wanted, shards_for(inputs, last, workers, checkpoints.shards()), checkpoints)

    def _keep(self, request: TallyRequest, result: dict[date, Tally] | str) -> None:
        experiment = request.inputs.experiment
        state = self.states[experiment.name]
        state.outbox.failure = None
        if isinstance(result, str):
            state.outbox.failure = state.versions[state.stale[-1]], result
            state.problems.append(result)
        else:
            for day, tally in result.items():
                parcel = release(experiment, self.name, day, tally)
                if parcel.tally and (spared := experiment.summarised.keys() - tally.metrics.keys()):
                    parcel = _with_metrics_of(state.outbox.get(day), spared, parcel)
                state.outbox.put(parcel, state.versions[day], self._metric_versions(request.inputs, day))
        state.outbox.save()
        if request.checkpoints:
            request.checkpoints.sweep(request.shards)


def _with_metrics_of(old: Parcel, keys: set[str], new: Parcel) -> Parcel:
    assert old.tally and new.tally  # the same units, so neither is withheld
    metrics = new.tally.metrics | {key: old.tally.metrics[key] for key in keys & old.tally.metrics.keys()}
    omitted = new.omitted | {key: old.omitted[key] for key in keys & old.omitted.keys()}
    return replace(new, tally=replace(new.tally, metrics=metrics), omitted=dict(sorted(omitted.items())))


def _patterns(table: Table) -> str:
    return " or ".join(table.plan.table.files)
