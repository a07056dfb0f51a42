"""`init`: a commented `ab.yaml` from data files, with what was guessed and what only the user can say."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from ab_assets.config import limits
from ab_assets.config.layout import SCHEMA_FILE
from ab_assets.errors import InputError
from ab_assets.onboarding.census import Group
from ab_assets.onboarding.draft_days import Days, days_of, moment
from ab_assets.onboarding.draft_tables import DraftTable, draft_tables
from ab_assets.onboarding.events import MIN_UNITS
from ab_assets.onboarding.file_sets import data_files, data_folder, file_sets
from ab_assets.onboarding.names import says_assignment
from ab_assets.onboarding.proposals import Definition, goals_among
from ab_assets.onboarding.splits import phases_of
from ab_assets.onboarding.yaml_text import flow, line

_MOST_METRICS = 40
_COMMENTS = {
    "variant": "the column that names each unit's variant",
    "time": "the column that dates a row",
    "key": "a row that is delivered twice counts once",
    "text": "these look like numbers, and are not",
    "required": "some units are not in it",
    "steady": "few units enter on some days",
}


@dataclass
class Draft:
    workspace: Path
    folder: Path
    assignments: DraftTable
    sources: dict[str, DraftTable]
    lookups: dict[str, DraftTable]
    questions: list[str]  # where it is unsure. Like `guesses`, complete once `text` is written
    guesses: list[str] = field(default_factory=list)

    @cached_property
    def text(self) -> str:
        parts = (self._unit(), self._regions(), self._tables(), self._metrics(), self._experiments())
        sections = ["\n".join(part) for part in parts]
        heading = [
            f"# yaml-language-server: $schema={SCHEMA_FILE}",
            "# Drafted by `ab-assets init`. Read it through, then try `ab-assets check` and `ab-assets run`.",
            *(f"# To settle: {' '.join(question.split())}" for question in self.questions),
        ]
        return "\n\n".join(filter(None, ("\n".join(heading), *sections))) + "\n"

    def _unit(self) -> Iterator[str]:
        if unit := self.assignments.keys.get("unit"):
            self.guesses.append(f"unit: `{unit}`, with {'one row' if self._one_row_each else 'several rows'} each")
            yield line(0, "unit", unit, "the column that identifies what was randomised")
        else:
            self.guesses.append("unit: none found, so each row is a unit")
            yield line(0, "unit", "user_id", "without it, each row is a unit", active=False)
        if any("time" in table.keys for table in (self.assignments, *self.sources.values())):
            yield line(0, "timezone", "UTC", "where days begin, and the zone of times without an offset")

    @property
    def _one_row_each(self) -> bool:
        groups = self.assignments.count.groups
        return sum(group.rows for group in groups) <= 1.05 * sum(group.units for group in groups)

    def _regions(self) -> Iterator[str]:
        """Data that lies elsewhere may be read-only, and is not ours to write beside."""
        if self.folder != self.workspace:
            self.guesses.append(f"data: {self.folder}, with the store in .ab/store here")
            yield from (line(0, "regions"), line(1, "all"), line(2, "data", str(self.folder)))
            yield line(2, "store", ".ab/store", "holds a copy of the values in use: guard it like the data")

    def _tables(self) -> Iterator[str]:
        if any(days.is_uneven for days in self._days.values()):
            self.assignments.keys["steady"] = False
        yield line(0, "assignments")
        yield from self._table(1, "assignments", self.assignments)
        for section, tables in (("sources", self.sources), ("lookups", self.lookups)):
            yield from ("", line(0, section)) if tables else ()
            for name, table in tables.items():
                yield line(1, name)
                yield from self._table(2, f"{section}.{name}", table)

    def _table(self, depth: int, name: str, table: DraftTable) -> Iterator[str]:
        shared = ("unit", self.assignments.keys.get("unit"))
        keys = {key: value for key, value in table.ordered_keys.items() if (key, value) != shared}
        self.guesses.append(f"{name}: {flow({key: value for key, value in keys.items() if key != 'columns'})}")
        for key, value in keys.items():
            if key == "columns" and isinstance(value, dict):
                yield from (line(depth, key), *(line(depth + 1, *column) for column in value.items()))
            else:
                yield line(depth, key, value, _COMMENTS.get(key, ""))
        for place, spelling in enumerate(table.count.time_formats):
            comment = "or this, and correct `start` and `end`" if place else "the dates read two ways: choose this"
            yield line(depth, "time_format", spelling, comment, active=False)

    @cached_property
    def metrics(self) -> dict[str, Definition]:
        proposed: dict[str, Definition] = {}
        for source, table in {"": self.assignments, **self.sources}.items():
            proposed |= {f"{source}_{name}" if name in proposed else name: metric for name, metric in table.metrics}
        if not proposed:
            self.questions.append("What should be measured? No column looks like an outcome: write `metrics`.")
        return proposed or {"rows": {"kind": "mean", "count": "*"}}

    def _metrics(self) -> Iterator[str]:
        self.guesses.append(f"metrics: {', '.join(list(self.metrics)[:_MOST_METRICS])}")
        yield line(0, "metrics", None, "add `better: lower` where less is better")
        for place, (name, metric) in enumerate(self.metrics.items()):
            yield line(1, name, metric, active=place < _MOST_METRICS)

    @cached_property
    def _arms(self) -> dict[str, list[Group]]:
        """By experiment. A value that few units have could be an id, so it is never written down."""
        experiments = {}
        for name, groups in sorted(self.assignments.count.census.items()):
            arms = [group for group in groups.values() if group.name and group.units >= MIN_UNITS]
            if name != "" and 2 <= len(arms) <= limits.ARMS:
                experiments[name or self._own_name] = arms
        if not experiments:
            raise InputError(
                f"Column `{self.assignments.keys['variant']}` does not hold 2 to {limits.ARMS} variants of at least "
                f"{MIN_UNITS} units each. Name the right column with --variant COLUMN, or write ab.yaml by hand."
            )
        return experiments

    @property
    def _own_name(self) -> str:
        name = self.assignments.files.name
        is_plain = not name or says_assignment(name) or "where" in self.assignments.keys
        return "experiment" if is_plain else name[: limits.NAME_LENGTH]

    @cached_property
    def _days(self) -> dict[str, Days]:
        return {name: days_of(arms, self.assignments, self.sources.values()) for name, arms in self._arms.items()}

    def _experiments(self) -> Iterator[str]:
        yield line(0, "experiments")
        for name in self._arms:
            yield line(1, name)
            yield from self._dates(name, self._days[name])
            yield from self._split(name)
            goals = goals_among(dict(list(self.metrics.items())[:_MOST_METRICS]))
            self.guesses.append(f"its goals: {flow(goals)}")
            yield line(2, "goals", goals, "metrics that must improve for `ship`")
            yield line(2, "guardrails", [], "metrics that must not get worse")
            segments = self.assignments.segments[: limits.SEGMENT_COLUMNS]
            yield line(2, "segments", segments, "assignment columns to break the results down by")

    def _dates(self, name: str, days: Days) -> Iterator[str]:
        self.guesses.append(f"experiment `{name}`: from {days.start}{f' to {days.last}' * days.is_over}")
        yield line(2, "start", days.start, "" if days.last else "no row has a time, so this only dates the scorecard")
        if days.enrol_until:
            yield line(2, "enrol_until", days.enrol_until, "no unit entered after this day")
            if not days.is_over:
                self.questions.append(
                    f"Did `{name}` stop taking in units after {days.enrol_until}? "
                    "If its later assignments are only late, remove `enrol_until`."
                )
        if days.last:
            yield line(2, "end", days.last, "inclusive; without it, still running", active=days.is_over)

    def _split(self, name: str) -> Iterator[str]:
        phases = phases_of(self._arms[name])
        weights = phases[-1].weights
        self.guesses.append(f"its variants: {flow(weights)}, control first; write the planned weights")
        yield line(2, "variants", weights, "planned weights; the first is the control")
        if len(phases) > 1:
            starts = [str(self._days[name].start), *(moment(phase.since) for phase in phases[1:])]
            self.questions.append(
                f"Was the split of `{name}` changed on purpose, at {' and '.join(starts[1:])}? If so, uncomment "
                "`phases` and correct it to the plan. If not, assignment was faulty."
            )
            # Never in force unasked: phases that are copied from the data would pass for healthy whatever happened.
            yield line(2, "phases", None, "from the data: write the planned times and weights", active=False)
            for start, phase in zip(starts, phases, strict=True):
                yield f"    #   - {{from: {start}, variants: {flow(phase.weights)}}}"
        elif len(set(weights.values())) > 1:
            self.questions.append(f"Was the planned split of `{name}` {flow(weights)}? That is rounded from the data.")


def draft(given: Sequence[Path], workspace: Path, unit: str | None, variant: str | None, encoding: str) -> Draft:
    """Drafts a config for a workspace from files and folders. `unit` and `variant` are columns that the user named."""
    paths = data_files(given)
    folder = data_folder(paths, workspace)
    options: dict[str, object] = {} if encoding == "utf-8" else {"encoding": encoding}
    return Draft(workspace, folder, *draft_tables(file_sets(paths, folder), folder, options, unit, variant))
