"""`init`: a commented `ab.yaml` from data files, and a list of what was guessed."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date, timedelta
from functools import cached_property
from pathlib import Path

from ab_assets.config import limits
from ab_assets.config.calendar import ONE_DAY, Calendar, now
from ab_assets.config.layout import SCHEMA_FILE
from ab_assets.config.models import Config
from ab_assets.errors import InputError
from ab_assets.onboarding.census import Group
from ab_assets.onboarding.draft_tables import DraftTable, draft_tables
from ab_assets.onboarding.file_sets import data_files, data_folder, file_sets
from ab_assets.onboarding.proposals import Definition, goals_among, metrics_of, planned_weights
from ab_assets.onboarding.roles import measurable, segments
from ab_assets.onboarding.yaml_text import flow, line

_UTC = Calendar("UTC")
_MIN_UNITS: int = Config.model_fields["min_units"].default
_OVER_AFTER = timedelta(days=7)
_MOST_METRICS = 40
_COMMENTS = {"variant": "the column that names each unit's variant", "time": "the column that dates a row"}


@dataclass
class Draft:
    workspace: Path
    folder: Path
    assignments: DraftTable
    sources: dict[str, DraftTable]
    guesses: list[str] = field(default_factory=list)  # filled as `text` is written

    @cached_property
    def text(self) -> str:
        heading = [
            f"# yaml-language-server: $schema={SCHEMA_FILE}",
            "# Drafted by `ab-assets init`. Read it through, then try `ab-assets check` and `ab-assets run`.",
        ]
        sections = (heading, self._unit(), self._regions(), self._tables(), self._metrics(), self._experiments())
        return "\n\n".join(filter(None, ("\n".join(section) for section in sections))) + "\n"

    def _unit(self) -> Iterator[str]:
        if unit := self.assignments.roles.unit:
            self.guesses.append(f"unit: `{unit.name}`, with {'one row' if self._one_row_each else 'several rows'} each")
            yield line(0, "unit", unit.name, "the column that identifies what was randomised")
        else:
            self.guesses.append("unit: none found, so each row is a unit")
            yield line(0, "unit", "user_id", "without it, each row is a unit", active=False)
        if any(table.roles.time for table in (self.assignments, *self.sources.values())):
            yield line(0, "timezone", "UTC", "where days begin, and the zone of times without an offset")

    @property
    def _one_row_each(self) -> bool:
        groups = [group for own in self.assignments.count.census.values() for group in own.values()]
        return sum(group.rows for group in groups) <= 1.05 * sum(group.units for group in groups)

    def _regions(self) -> Iterator[str]:
        """Data that lies elsewhere may be read-only, and is not ours to write beside."""
        if self.folder != self.workspace:
            self.guesses.append(f"data: {self.folder}, with the store in .ab/store here")
            yield from (line(0, "regions"), line(1, "all"), line(2, "data", str(self.folder)))
            yield line(2, "store", ".ab/store", "holds a copy of the values in use: guard it like the data")

    def _tables(self) -> Iterator[str]:
        yield line(0, "assignments")
        yield from self._table(1, "assignments", self.assignments)
        if self.sources:
            yield from ("", line(0, "sources"))
        for name, table in self.sources.items():
            yield line(1, name)
            yield from self._table(2, f"sources.{name}", table)

    def _table(self, depth: int, name: str, table: DraftTable) -> Iterator[str]:
        shared = ("unit", self.assignments.keys.get("unit"))
        keys = {key: value for key, value in table.keys.items() if (key, value) != shared}
        self.guesses.append(f"{name}: {flow(keys)}")
        yield from (line(depth, key, value, _COMMENTS.get(key, "")) for key, value in keys.items())
        for place, spelling in enumerate(table.count.time_formats):
            comment = "or this, and correct `start` and `end`" if place else "the dates read two ways: choose this"
            yield line(depth, "time_format", spelling, comment, active=False)

    @cached_property
    def metrics(self) -> dict[str, Definition]:
        """Beside event files, an assignment's columns say what a unit was before the experiment."""
        tables: dict[str, DraftTable] = self.sources or {"": self.assignments}
        proposed = [
            metric
            for name, table in tables.items()
            for metric in metrics_of(
                measurable(table.profile, table.roles), name or None, one_row_each=not name and self._one_row_each
            )
        ]
        return dict(proposed) or {"rows": {"kind": "mean", "count": "*"}}

    def _metrics(self) -> Iterator[str]:
        self.guesses.append(f"metrics: {', '.join(list(self.metrics)[:_MOST_METRICS])}")
        yield line(0, "metrics", None, "add `better: lower` where less is better")
        for place, (name, metric) in enumerate(self.metrics.items()):
            yield line(1, name, metric, active=place < _MOST_METRICS)

    def _experiments(self) -> Iterator[str]:
        """A value that few units have could be an id, so it is never written down."""
        experiments = {}
        for name, groups in sorted(self.assignments.count.census.items()):
            arms = [group for group in groups.values() if group.name and group.units >= _MIN_UNITS]
            if name != "" and 2 <= len(arms) <= limits.ARMS:
                experiments[name or self._own_name] = arms
        if not experiments:
            raise InputError(
                f"Column `{self.assignments.keys['variant']}` does not hold 2 to {limits.ARMS} variants of at least "
                f"{_MIN_UNITS} units each. Name the right column with --variant COLUMN, or write ab.yaml by hand."
            )
        yield line(0, "experiments")
        for name, arms in experiments.items():
            yield line(1, name)
            yield from self._experiment(name, arms)

    @property
    def _own_name(self) -> str:
        name = self.assignments.files.name
        return "experiment" if not name or name.startswith(("assign", "expos")) else name[: limits.NAME_LENGTH]

    def _experiment(self, name: str, arms: list[Group]) -> Iterator[str]:
        weights, goals = planned_weights(arms), goals_among(dict(list(self.metrics.items())[:_MOST_METRICS]))
        start, last = self._days(arms)
        is_over = last is not None and last + _OVER_AFTER < _UTC.day_of(now())
        split = "equal" if len(set(weights.values())) == 1 else "rounded from the data"
        self.guesses.append(f"experiment `{name}`: from {start}{f' to {last}' * is_over}, goals {flow(goals)}")
        self.guesses.append(f"its variants: {flow(weights)}, control first, weights {split}; write the planned ones")
        yield line(2, "start", start, "" if last else "no row has a time, so this only dates the scorecard")
        if last:
            yield line(2, "end", last, "inclusive; without it, still running", active=is_over)
        yield line(2, "variants", weights, "planned weights; the first is the control")
        yield line(2, "goals", goals, "metrics that must improve for `ship`")
        yield line(2, "guardrails", [], "metrics that must not get worse")
        columns = [column.name for column in segments(self.assignments.profile, self.assignments.roles)]
        yield line(2, "segments", columns, "assignment columns to break the results down by")

    def _days(self, arms: list[Group]) -> tuple[date, date | None]:
        """The first day, and the last that every source has."""
        today = _UTC.day_of(now())
        entries = _days_of(time for group in arms for time in group.times)
        events = [days for source in self.sources.values() if (days := _days_of(source.count.times))]
        if not entries and not events:
            return today - ONE_DAY, None
        start = entries[0] if entries else min(days[0] for days in events)
        return start, max(start, *entries[-1:], min((days[-1] for days in events), default=start))


def _days_of(times: Iterable[int]) -> list[date]:
    """Times before 1971 or in the future are placeholders."""
    first, last = _UTC.start_of(date(1971, 1, 1)), now()
    return sorted({_UTC.day_of(time) for time in times if first <= time <= last})


def draft(given: Sequence[Path], workspace: Path, unit: str | None, variant: str | None, encoding: str) -> Draft:
    paths = data_files(given)
    folder = data_folder(paths, workspace)
    options: dict[str, object] = {} if encoding == "utf-8" else {"encoding": encoding}
    return Draft(workspace, folder, *draft_tables(file_sets(paths, folder), options, unit, variant))
