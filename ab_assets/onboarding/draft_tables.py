"""The tables of a draft: which files, read how, and what they offer."""

import re
from collections.abc import Collection
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ab_assets.config.models import ASSIGNMENTS, Config
from ab_assets.config.tables import AssignmentsConfig, TableConfig
from ab_assets.config.values import fold
from ab_assets.onboarding.candidates import Candidate, Candidates
from ab_assets.onboarding.census import Census, Group, take_census
from ab_assets.onboarding.dialects import dialect_keys
from ab_assets.onboarding.events import exposures
from ab_assets.onboarding.file_sets import FileSet
from ab_assets.onboarding.profiles import Profile
from ab_assets.onboarding.proposals import Proposal, is_outcome, metrics_of
from ab_assets.onboarding.repeats import row_key
from ab_assets.onboarding.roles import (
    BY_SHAPE,
    Roles,
    assignment_roles,
    measurable,
    segments,
    source_roles,
    variant_likeness,
)
from ab_assets.regional.reader.dates import AmbiguousDatesError
from ab_assets.regional.reader.plan import FILENAME, TablePlan

_OF_PEOPLE = r"(.*_)?(user|customer|profile|account|member|visitor|player|client|identify|identifie|people)s?(_.*)?"
_KEY_ORDER = ["files", "delta", "columns", "unit", "on", "experiment", "variant", "time", "time_format", "where", "key"]


@dataclass(frozen=True)
class Count:
    census: Census
    time_formats: list[str]  # where its dates read in more than one way; the census took the first

    @property
    def groups(self) -> list[Group]:
        return [group for groups in self.census.values() for group in groups.values()]


@dataclass
class DraftTable:
    files: FileSet
    keys: dict[str, object]
    metrics: list[Proposal] = field(default_factory=list)
    segments: list[str] = field(default_factory=list)

    @property
    def ordered_keys(self) -> dict[str, object]:
        return {key: self.keys[key] for key in (*_KEY_ORDER, *self.keys) if key in self.keys}

    @cached_property
    def count(self) -> Count:
        """Of two readings of the dates, the one that spans less time is the likelier. It is never set unasked."""
        try:
            return Count(self._census({}), [])
        except AmbiguousDatesError as error:
            counts = [Count(self._census({"time_format": each}), [each]) for each in error.formats]
        counts.sort(key=lambda each: (-sum(group.rows for group in each.groups), _span(each.groups)))
        return Count(counts[0].census, [each.time_formats[0] for each in counts])

    def _census(self, more: dict[str, object]) -> Census:
        is_assignments = "variant" in self.keys
        keys = {key: value for key, value in self.keys.items() if key not in ("lookups", "key")} | more
        table = (AssignmentsConfig if is_assignments else TableConfig).model_validate(keys)
        plan = TablePlan(ASSIGNMENTS if is_assignments else self.files.name, table, table.unit, "UTC", ())
        return take_census(plan, self.files.files, Config.model_fields["memory"].default)


def _span(groups: list[Group]) -> int:
    times = [time for group in groups for time in group.times]
    return max(times) - min(times)


class DraftTables(NamedTuple):
    assignments: DraftTable
    sources: dict[str, DraftTable]
    lookups: dict[str, DraftTable]
    questions: list[str]


def draft_tables(
    sets: list[FileSet], folder: Path, options: dict[str, object], unit: str | None, variant: str | None
) -> DraftTables:
    """`unit` and `variant` are the columns that the user named."""
    with ExitStack() as stack:
        main, others = Candidates(stack, folder, options).sort(sets, variant)
        exposed = None if variant == FILENAME else exposures(main.profile, variant)
        profile = Profile(main.profile.sample.where(exposed.condition)) if exposed else main.profile
        roles, assignments, questions = _assignments(main, profile, [each.profile for each in others], unit, variant)
        tables = DraftTables(assignments, {}, {}, [*roles.questions, *questions])
        if exposed:
            assignments.keys["where"] = exposed.where
            tables.questions.extend(filter(None, [exposed.question]))
            own = replace(
                source_roles(main.profile, roles.unit), time=roles.time and main.profile.column(roles.time.name)
            )
            _add_source(tables, replace(main, files=replace(main.files, name="events")), own, exposed.events)
        found = [(each, source_roles(each.profile, roles.unit)) for each in others]
        for each, own in sorted(found, key=lambda pair: _describes_units(*pair)):
            (_add_lookup if _describes_units(each, own) else _add_source)(tables, each, own)
        if not tables.sources:  # beside events, an assignment's columns say what a unit was before the experiment
            assignments.metrics = metrics_of(profile, roles, None)
            _add_key(assignments, profile, roles)
        _add_definitions(assignments, main)
        if len(main.files.files) == 1 and len({day for each in assignments.count.groups for day in each.days}) > 2:
            assignments.keys |= main.files.exactly().keys  # a whole export, and not the first of a series
        return tables


def _table(candidate: Candidate, roles: Roles) -> DraftTable:
    columns = {"unit": roles.unit, "experiment": roles.experiment, "variant": roles.variant, "time": roles.time}
    keys = candidate.files.keys | {key: column.name for key, column in columns.items() if column}
    return DraftTable(candidate.files, keys | dialect_keys(candidate.profile.sample, roles.time) | candidate.options)


def _assignments(
    main: Candidate, profile: Profile, others: list[Profile], unit: str | None, variant: str | None
) -> tuple[Roles, DraftTable, list[str]]:
    likeness = max((variant_likeness(each) for each in profile.columns), default=0)
    by_file = main.files.arm_sql()
    if variant != FILENAME and (variant or likeness > BY_SHAPE or (likeness and not main.names_a_control)):
        by_file = None
    roles = assignment_roles(profile, others, unit, None if by_file else variant, needs_variant=not by_file)
    table = _table(main, roles)
    table.segments = [each.name for each in segments(profile, roles)]
    if by_file:
        table.keys |= {"columns": {"variant": by_file}, "variant": "variant"}
    is_unsure = by_file and not (variant or main.names_a_control)
    return roles, table, ["Does each file hold one variant? If not, give --variant COLUMN."] * bool(is_unsure)


def _add_source(tables: DraftTables, candidate: Candidate, roles: Roles, exposures: Collection[str] = ()) -> DraftTable:
    name = _free_name(candidate.files.name, {ASSIGNMENTS, *tables.sources})
    table = tables.sources[name] = _table(replace(candidate, files=replace(candidate.files, name=name)), roles)
    table.metrics = metrics_of(candidate.profile, roles, name, exposures)
    _add_key(table, candidate.profile, roles)
    _add_definitions(table, candidate)
    return table


def _describes_units(candidate: Candidate, roles: Roles) -> bool:
    """Whether it is a table of users, and not of what they did."""
    if not roles.unit or roles.unit.values < roles.unit.filled or roles.event:
        return False
    has_only_attributes = not roles.time and not measurable(candidate.profile, roles)
    is_named = re.fullmatch(_OF_PEOPLE, candidate.files.name) and not re.search("event|order", candidate.files.name)
    return bool(is_named or (has_only_attributes and segments(candidate.profile, roles)))


def _add_lookup(tables: DraftTables, candidate: Candidate, roles: Roles) -> None:
    roles, assignments = replace(roles, time=None), tables.assignments
    name, table = _free_name(candidate.files.name, set(tables.lookups)), _table(candidate, roles)
    assigned, listed = (np.concatenate([group.keys for group in each.count.groups]) for each in (assignments, table))
    ours, theirs = str(assignments.keys["unit"]), str(table.keys.pop("unit"))
    table.keys["on"] = ours if fold(ours) == fold(theirs) else {ours: theirs}
    if (missing := 1 - np.isin(assigned, listed).mean()) > 0.01:
        table.keys["required"] = False
        tables.questions.append(f"Should `{name}` list every unit? It lacks {missing:.0%}. If so, mend its export.")
    tables.lookups[name] = table
    assignments.keys["lookups"] = list(tables.lookups)
    own = set(map(fold, assignments.segments))
    assignments.segments += [
        f"{name}.{each.name}" for each in segments(candidate.profile, roles) if fold(each.name) not in own
    ]
    if not tables.sources and any(map(is_outcome, measurable(candidate.profile, roles))):
        source = _add_source(tables, candidate, roles)
        source.metrics = [each for each in source.metrics if {"sum", "where"} & {*each[1]}]  # each unit has one row
        tables.questions.append(
            f"Were the numbers in `{name}` measured after assignment? If not, remove their metrics."
        )


def _add_key(table: DraftTable, profile: Profile, roles: Roles) -> None:
    if key := row_key(profile.sample, roles.unit.name if roles.unit else None):
        table.keys["key"] = key.name


def _add_definitions(table: DraftTable, candidate: Candidate) -> None:
    """Names under `columns` those of the sample's own definitions that the table has come to use."""
    uses = [table.keys.get(key) for key in ("unit", "experiment", "variant", "time", "where")]
    uses += [*table.segments, *(metric.get(key) for _, metric in table.metrics for key in ("sum", "where"))]
    words = {word for text in uses for word in re.findall(r"[\w.]+", re.sub("'[^']*'", "", str(text)))}
    if used := {name: sql for name, sql in candidate.profile.sample.definitions.items() if name in words}:
        table.keys.setdefault("columns", used)


def _free_name(name: str, taken: set[str]) -> str:
    return next(each for each in (name, *(f"{name}_{n}" for n in range(2, len(taken) + 3))) if each not in taken)
