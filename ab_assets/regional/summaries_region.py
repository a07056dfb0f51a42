"""A region whose statistics come from another system, as a CSV."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from typing import Any

import numpy as np

from ab_assets import documents
from ab_assets.boundary.parcel import MetricTally, Omission, Parcel, Stratum, Tally
from ab_assets.boundary.release import release
from ab_assets.config.calendar import Calendar, now
from ab_assets.config.values import fold
from ab_assets.errors import InputError
from ab_assets.fingerprints import checksum, fingerprint
from ab_assets.metrics.experiment import Experiment
from ab_assets.metrics.metric import Metric
from ab_assets.metrics.summary import Summary
from ab_assets.regional.region import ExperimentState, Region
from ab_assets.regional.store.outbox import Outbox
from ab_assets.regional.tally.enrolment import arm_of
from ab_assets.stats.moments import LARGEST_VALUE, Moments

_TEXTS = ("experiment", "metric", "variant")
_OF_RATIOS = ("per_mean", "per_sd", "covariance")
_NUMBERS = ("units", "mean", "sd", *_OF_RATIOS)
_PHASE = "phase"

Row = dict[str, Any]


@dataclass
class _BadRowError(Exception):
    row: Row
    problem: str


class SummariesRegion(Region):
    """Its rows are kept in the store as JSON, so that a run with nothing to do need not parse the file."""

    @cached_property
    def _read_before(self) -> documents.Document:
        return documents.read(self.store / "summaries.json")

    def changes(self) -> dict[str, str]:
        digest = checksum(self.data.read_bytes()) if self.data.is_file() else None
        return {"summaries": digest} if digest and digest != self._read_before.get("checksum") else {}

    def read(self, tables: Collection[str] | None = None, *, retry: bool = False) -> None:
        if self.changes():
            self.look()
            documents.write(self.store / "summaries.json", self._read_before)

    def look(self) -> None:
        for digest in self.changes().values():
            try:
                self._read_before = {"checksum": digest, "experiments": self._parse()}
            except InputError as error:
                self._read_before = {"checksum": digest, "problem": str(error)}

    def _parse(self) -> dict[str, dict[str, list[Row]]]:
        from ab_assets.regional.reader.small_tables import read_small_table

        table = read_small_table(self.data, _TEXTS, (*_NUMBERS, _PHASE), time="day", optional=(*_OF_RATIOS, _PHASE))
        lines = table.file.lines()
        experiments: dict[str, dict[str, list[Row]]] = {}
        for line, values in zip(lines, zip(*table.columns.values(), strict=True), strict=False):
            row: Row = dict(zip(table.columns, values, strict=True), line=line)
            for name in (*_TEXTS, "day", "units"):
                if row[name] is None:
                    raise InputError(f"{self.data}, line {line}: `{name}` is empty or cannot be read. Mend it.")
            day = Calendar("UTC").day_of(row.pop("day"))
            experiments.setdefault(fold(row.pop("experiment")), {}).setdefault(str(day), []).append(row)
        return experiments

    def _days(self, experiment: Experiment) -> dict[date, list[Row]]:
        listed = self._read_before.get("experiments", {}).get(fold(experiment.name), {})
        days = {date.fromisoformat(day): rows for day, rows in sorted(listed.items())}
        return {
            day: rows
            for day, rows in days.items()
            if experiment.covers(day) and day <= experiment.calendar.day_of(now())
        }

    def _states(self) -> dict[str, ExperimentState]:
        return {name: self._state(experiment) for name, experiment in self.experiments.items()}

    def _state(self, experiment: Experiment) -> ExperimentState:
        days = self._days(experiment)
        names = {name: metric.fingerprint for name, metric in experiment.metrics.items()}
        versions = {
            day: fingerprint(experiment.fingerprint, len(experiment.regions), names, rows) for day, rows in days.items()
        }
        state = ExperimentState(Outbox(self.store, experiment, self.rules.floors), max(days, default=None), versions)
        state.problems += filter(None, [self._read_before.get("problem")])
        try:
            for day in state.stale:
                self._parcel(experiment, day, days[day])
        except _BadRowError as error:
            state.problems.append(f"{self.data}, line {error.row['line']}: {error.problem}")
        return state

    def _modified(self, day: date) -> int | None:
        return self.data.stat().st_mtime_ns // 1000

    def _compute(self, wanted: dict[str, list[date]]) -> None:
        for name, days in wanted.items():
            experiment, state = self.experiments[name], self.states[name]
            rows = self._days(experiment)
            for day in days:
                state.outbox.put(self._parcel(experiment, day, rows[day]), state.versions[day], {})
            state.outbox.save()

    def _parcel(self, experiment: Experiment, day: date, rows: list[Row]) -> Parcel:
        by_phase: dict[float | None, list[Row]] = {}
        for row in rows:
            by_phase.setdefault(row.get(_PHASE), []).append(row)
        tallies = [_tally(experiment, self._stratum(experiment, day, own[0]), own) for own in by_phase.values()]
        if None in by_phase and len(by_phase) > 1:
            raise _BadRowError(by_phase[None][0], "`phase` is empty, but other lines of this day have one. Fill it in.")
        tally = sum(tallies[1:], tallies[0])
        metrics = {key: own for key, own in tally.metrics.items() if all(key in each.metrics for each in tallies)}
        parcel = release(experiment, self.name, day, replace(tally, metrics=metrics))
        unsupplied: dict[str, Omission] = {key: "unsupplied" for key in experiment.summarised if key not in metrics}
        return replace(parcel, omitted=parcel.omitted | unsupplied, segmented=False)

    def _stratum(self, experiment: Experiment, day: date, row: Row) -> int:
        possible, numbered = experiment.phases.strata_through(self.name, day), experiment.phases.strata
        if (phase := row.get(_PHASE)) is None and len(possible) == 1:
            return possible[0]
        if phase is None or phase not in range(len(numbered)) or numbered[int(phase)] not in possible:
            raise _BadRowError(
                row,
                f"`phase` must say under which of the `phases` of `{experiment.name}` these units were assigned: "
                "1 for the first in the list, or 0 for none. Give each phase its own lines.",
            )
        return numbered[int(phase)]


def _tally(experiment: Experiment, stratum: int, rows: list[Row]) -> Tally:
    by_metric: dict[str, dict[int, Row]] = {}
    for row in rows:
        arm = arm_of(row["variant"], experiment.variants)
        if arm < 0:
            raise _BadRowError(row, f"`{experiment.name}` does not declare this variant. Mend it, or `variants`.")
        if not 0 <= row["units"] < 2**53 or not row["units"].is_integer():
            raise _BadRowError(row, "`units` must be a whole number, 0 or more. Mend it.")
        if by_metric.setdefault(fold(row["metric"]), {}).setdefault(arm, row) is not row:
            raise _BadRowError(row, "an earlier line has the same experiment, day, metric and variant. Remove one.")
    arms = range(len(experiment.variants))
    units = tuple(int(max((of[arm]["units"] for of in by_metric.values() if arm in of), default=0)) for arm in arms)
    metrics = {}
    for name, metric in experiment.metrics.items():
        given = by_metric.get(fold(name), {})
        if given and metric.fits_summaries and all(arm in given or not units[arm] for arm in arms):
            summaries = [_summary(metric, given.get(arm)) for arm in arms]
            metrics[metric.fingerprint] = MetricTally({stratum: {None: summaries}})
    return Tally(units, metrics=metrics, strata={stratum: Stratum.undated(units)})


def _summary(metric: Metric, row: Row | None) -> Summary:
    size = metric.moment_count
    if row is None or row["units"] == 0:
        return Summary(Moments.counted(0, size))
    units = int(row["units"])
    # One unit has no spread, which SQL gives as NULL.
    figures = {name: 0.0 if units == 1 and row[name] is None and "mean" not in name else row[name] for name in _NUMBERS}
    for name in ("mean", "sd", *(_OF_RATIOS if size == 2 else ())):
        figure = figures[name]
        if figure is None or not abs(figure) < LARGEST_VALUE or (name.endswith("sd") and figure < 0):
            raise _BadRowError(row, f"`{name}` is empty, beyond 1e100 or a negative spread. Mend it.")
    if metric.is_share and not 0 <= figures["mean"] <= 1:
        raise _BadRowError(row, "a proportion's `mean` lies between 0 and 1. Give it as a share, not a percentage.")
    means, covariances = [figures["mean"]], [[figures["sd"] ** 2]]
    if size == 2:
        if abs(figures["covariance"]) > figures["sd"] * figures["per_sd"] * 1.001:
            raise _BadRowError(row, "`covariance` exceeds `sd` times `per_sd`, which no data can give. Mend it.")
        means.append(figures["per_mean"])
        covariances = [[figures["sd"] ** 2, figures["covariance"]], [figures["covariance"], figures["per_sd"] ** 2]]
    return Summary(Moments(units, np.array(means), np.zeros(size), np.array(covariances) * (units - 1)))
