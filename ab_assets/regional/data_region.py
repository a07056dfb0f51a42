"""A region that holds rows."""

import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import date
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from ab_assets.config import limits
from ab_assets.config.calendar import ONE_DAY, now
from ab_assets.config.models import ASSIGNMENTS
from ab_assets.documents import Document
from ab_assets.errors import InputError
from ab_assets.fingerprints import fingerprint, folder_name
from ab_assets.host import Host
from ab_assets.metrics.experiment import Experiment
from ab_assets.regional.arrival import Steadiness, arrival_of
from ab_assets.regional.broken_metrics import usable
from ab_assets.regional.inputs import Inputs
from ab_assets.regional.raw_tables import RawTables
from ab_assets.regional.reader.plan import TablePlan
from ab_assets.regional.region import ExperimentState, Region, TableState
from ab_assets.regional.sources.folder import DataFolder
from ab_assets.regional.store.arrays import StoreWriteError
from ab_assets.regional.store.catalog import UNDATED
from ab_assets.regional.store.facts import DamagedFactsError
from ab_assets.regional.store.outbox import Outbox
from ab_assets.regional.store.snapshot import DATABASE
from ab_assets.regional.store.summary import StoreSummary
from ab_assets.regional.tables import Table
from ab_assets.regional.tally.checkpoints import Checkpoints
from ab_assets.regional.tally.requests import Outcome, TallyRequest, carry_out, days_at_once, shards_for


class DataRegion(Region):
    def __init__(self, host: Host, name: str) -> None:
        super().__init__(host, name)
        self.raw = RawTables(host, name, self._last_summary)
        # Polls count from one instant, so that a run that takes longer than `poll` still ends.
        self._opened_at, self._asks_at_once = now(), False

    def refresh(self) -> None:
        super().refresh()
        self.raw = RawTables(self.host, self.name, self._last_summary)

    def _last_summary(self) -> StoreSummary:
        summaries = map(StoreSummary.in_manifest, (self._own_manifest(), self._announced()))
        return max(summaries, key=lambda summary: summary.generation)

    def _store_summary(self) -> Document:
        return StoreSummary.of(self.raw.catalog).for_manifest()

    @property
    def store_problem(self) -> str | None:
        return self.raw.store_problem

    @property
    def plans(self) -> dict[str, TablePlan]:
        return self.raw.plans

    @property
    def folder(self) -> DataFolder:
        return self.raw.sources.folder

    @property
    def tables(self) -> dict[str, Table]:
        return self.raw.counted.tables

    @property
    def inputs(self) -> dict[str, Inputs]:
        return self.raw.counted.inputs

    @property
    def present(self) -> bool:
        """An empty folder with no store in it is a volume that is not mounted, or a region that has sent nothing."""
        return self.is_here and (
            self.raw.sources.need_no_folder or (self.store / DATABASE).exists() or self.folder.has_files()
        )

    @property
    def is_here(self) -> bool:
        """A server can be reached from any host, so then it is the store that says where the region lives."""
        if not self.raw.sources.need_no_folder:
            return self.data.exists()
        home = self.store.parent if self.config.store else self.data
        return self.host.scope == self.name or home.exists() or not self._announced()

    def changes(self) -> dict[str, str]:
        return self.raw.changes() | self.raw.news(self._opened_at, at_once=self._asks_at_once)

    def ask_at_once(self) -> None:
        self._opened_at, self._asks_at_once = now(), True

    def fetch_again(self, first: date, last: date) -> None:
        self.raw.sources.invalidate(first, last)

    @contextmanager
    def on_trial(self) -> Iterator[None]:
        """Fetches what its servers hold into a temporary folder, so that `look` sees it. The store is left alone."""
        with TemporaryDirectory() as folder:
            self.raw = RawTables(self.host, self.name, self._last_summary, trial=Path(folder))
            self.data = self.folder.folder
            self.raw.sources.update(self.plans)
            yield

    def read(self, tables: Collection[str] | None = None, *, retry: bool = False) -> None:
        if self.raw.ingest(tables, retry=retry):
            super().refresh()
        kept = {folder_name(name) for name in self.experiments}
        for folder in (self.store / "state").glob("*"):
            if folder.name not in kept:
                shutil.rmtree(folder)

    def look(self) -> None:
        self.raw.look()
        super().refresh()

    def table_states(self) -> dict[str, TableState]:
        return {name: self._table_state(table) for name, table in self.tables.items()}

    def _table_state(self, table: Table) -> TableState:
        days = {date.fromisoformat(key) if key else None: day for key, day in table.record.days.items()}
        holds = filter(None, [table.hold_message(self.name, self.raw.spans[table.plan.name])])
        return TableState(
            files=len(table.record.files),
            rows={when: day.rows for when, day in days.items()},
            versions={when: day.version for when, day in days.items()},
            columns={name: kind for part in table.parts.values() for name, kind in part.types.items()},
            problems=self.raw.problems(table.plan.name) or table.failures or list(holds),
            held=[date.fromisoformat(key) if key else None for key in table.held_days(self.raw.spans[table.plan.name])],
        )

    def _states(self) -> dict[str, ExperimentState]:
        problems = {name: self.raw.problems(name) for name in self.tables}
        timed = {name: Steadiness(table, now()) for name, table in self.tables.items() if table.plan.table.time}
        return {name: self._state(experiment, problems, timed) for name, experiment in self.experiments.items()}

    def _state(
        self, experiment: Experiment, problems: dict[str, list[str]], timed: dict[str, Steadiness]
    ) -> ExperimentState:
        inputs, faults = usable(self.inputs[experiment.name])
        state = ExperimentState(Outbox(self.store, experiment, self.rules.floors), faults=faults)
        of_tables = [problem for table in experiment.tables for problem in problems[table]]
        state.problems = list(dict.fromkeys(of_tables or inputs.stops(self.name)))
        try:
            self._find_days(state, inputs, [timed[table] for table in experiment.tables if table in timed])
        except InputError as error:
            return replace(state, problems=[str(error)])
        days = experiment.days_through(state.through) if state.through else []
        if len(days) > limits.DAYS:
            too_long = (
                f"experiments.{experiment.name} has run for over {limits.DAYS} days, the limit. Give it an `end`."
            )
            return replace(state, problems=[too_long])
        # The number of regions sets a withheld region's alarm.
        metrics = fingerprint(sorted(experiment.summarised), len(experiment.regions), *faults)
        state.versions = {day: inputs.version(day, None, metrics) for day in days}
        if (stale := state.stale) and not state.problems and not state.paused:
            state.problems += list(inputs.problems(stale[-1]))
            if (failure := state.outbox.failure) and failure[0] == state.versions[stale[-1]]:
                state.problems.append(failure[1])
        return state

    def _find_days(self, state: ExperimentState, inputs: Inputs, timed: list[Steadiness]) -> None:
        """Sets how far the experiment has come, and what it waits for."""
        experiment, declared = inputs.experiment, self.folder.declared_complete() if timed else None
        needed = [inputs.tables[ASSIGNMENTS]] if declared else inputs.tables.values()
        if absent := next((table.plan for table in needed if not table.has_arrived), None):
            waiting = f"{self.name}: waiting for `{absent.key}`: {self.raw.listings[absent.name].absence} yet."
            state.waiting = None if state.problems else waiting
        elif (assignments := inputs.tables[ASSIGNMENTS]).is_empty and not declared:
            state.waiting = f"{self.name}: waiting for `assignments`: {min(assignments.record.files)} has no rows."
        elif not timed:
            state.through = experiment.spec.start
        else:
            known_at = self.raw.sources.known_at((each.table.plan for each in timed), now())
            arrival = arrival_of(experiment, timed, declared, self.config.due, known_at)
            state.through = arrival.through
            if not state.problems:
                state.waiting = " ".join(table.explain(self.name, day) for table, day in arrival.lacking) or None
        next_day = state.through + ONE_DAY if state.through else date.max
        for table in inputs.tables.values():
            for name, file in table.record.files.items():
                if file.changing_from is not None and file.changing_from <= str(next_day):
                    state.paused |= file.changing_from < str(next_day)
                    state.waiting = f"{self.name}: {name} is still being written. It is read once it stops changing."

    def _modified(self, day: date) -> int | None:
        days = (table.record.days.get(str(day)) or table.record.days.get(UNDATED) for table in self.tables.values())
        return max((found.modified for found in days if found), default=None)

    @property
    def scratch(self) -> Path:
        return self.store / "scratch"

    def _compute(self, wanted: dict[str, list[date]]) -> None:
        try:
            self._tally(wanted)
        except DamagedFactsError:
            self.raw.ingest(None, verify=True)
            self.refresh()
            stale = {
                name: [day for day in state.stale if day in wanted.get(name, ())] for name, state in self.sound.items()
            }
            self._tally({name: days for name, days in stale.items() if days})

    def _tally(self, wanted: dict[str, list[date]]) -> None:
        if not wanted:
            return
        steps = {name: days_at_once(self.inputs[name]) for name in wanted}
        with self.raw.engine() as engine:
            for turn in count():
                requests = [
                    self._request(name, some, days[-1], engine.workers)
                    for name, days in wanted.items()
                    if (some := days[turn * steps[name] :][: steps[name]]) and name in self.sound
                ]
                if not requests:
                    return
                for outcome, request in zip(
                    carry_out(requests, engine, f"{self.name}: tallying"), requests, strict=True
                ):
                    self._keep(request, outcome)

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
        inputs = usable(self.inputs[name]).inputs
        checkpoints = Checkpoints(self.store / "state" / folder_name(name), inputs)
        wanted = {day: list(self._changed_metrics(inputs, day)) for day in days}
        return TallyRequest(inputs, wanted, shards_for(inputs, last, workers, checkpoints.shards()), checkpoints)

    def _keep(self, request: TallyRequest, outcome: Outcome) -> None:
        experiment = request.inputs.experiment
        state = self.states[experiment.name]
        state.outbox.failure = None
        if isinstance(outcome.error, DamagedFactsError | StoreWriteError):
            raise outcome.error
        error = outcome.error
        try:
            for day, tally in outcome.tallies.items():
                versions = self._metric_versions(request.inputs, day)
                state.outbox.put_tally(self.name, day, tally, state.versions[day], versions)
        except InputError as refusal:
            error = refusal
        if error:
            state.outbox.failure = state.versions[state.stale[-1]], str(error)
            state.problems.append(str(error))
        state.outbox.save()
        if request.checkpoints:
            request.checkpoints.sweep(request.shards)
