"""The tables of a draft: which files, read how, and what they span."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from ab_assets.config.models import ASSIGNMENTS, Config
from ab_assets.config.tables import AssignmentsConfig, TableConfig
from ab_assets.config.values import fold
from ab_assets.errors import InputError
from ab_assets.onboarding.census import Census, take_census
from ab_assets.onboarding.file_sets import FileSet
from ab_assets.onboarding.profiles import Profile, profile
from ab_assets.onboarding.roles import Roles, assignment_roles, source_roles, variant_likeness
from ab_assets.regional.reader.dates import AmbiguousDatesError
from ab_assets.regional.reader.plan import TablePlan


@dataclass(frozen=True)
class Count:
    census: Census
    time_formats: list[str]  # where its dates read in more than one way; the census took the first

    @property
    def times(self) -> list[int]:
        return [time for groups in self.census.values() for group in groups.values() for time in group.times]


@dataclass(frozen=True)
class DraftTable:
    files: FileSet
    profile: Profile
    roles: Roles

    @cached_property
    def keys(self) -> dict[str, object]:
        roles, patterns = self.roles, self.files.patterns
        columns = {"unit": roles.unit, "experiment": roles.experiment, "variant": roles.variant, "time": roles.time}
        keys: dict[str, object] = {"files": patterns[0] if len(patterns) == 1 else patterns}
        keys |= {key: column.name for key, column in columns.items() if column}
        keys |= {"time_format": roles.time.epoch} if roles.time and roles.time.epoch else {}
        return keys | self.profile.options

    @cached_property
    def count(self) -> Count:
        """Of two readings of the dates, the one that spans less time is the likelier. It is never set unasked."""
        try:
            return Count(self._census({}), [])
        except AmbiguousDatesError as error:
            counts = [Count(self._census({"time_format": each}), [each]) for each in error.formats]
        counts.sort(key=lambda each: (-_rows(each.census), max(each.times) - min(each.times)))
        return Count(counts[0].census, [each.time_formats[0] for each in counts])

    def _census(self, more: dict[str, object]) -> Census:
        table = (AssignmentsConfig if self.roles.variant else TableConfig).model_validate(self.keys | more)
        plan = TablePlan(ASSIGNMENTS if self.roles.variant else self.files.name, table, table.unit, "UTC", ())
        return take_census(plan, self.files.paths, Config.model_fields["memory"].default)


def _rows(census: Census) -> int:
    return sum(group.rows for groups in census.values() for group in groups.values())


def draft_tables(
    sets: list[FileSet], options: dict[str, object], unit: str | None, variant: str | None
) -> tuple[DraftTable, dict[str, DraftTable]]:
    """The assignments, and the sources by name. Each set is judged by its largest file."""
    profiled = [(files, profile(max(files.paths, key=lambda path: path.stat().st_size), options)) for files in sets]
    for _, each in profiled:
        if not each.rows or not each.columns:
            raise InputError(f"{each.path} has no rows to guess from. Give a file with data in it.")
    files, main = max(profiled, key=lambda pair: _assignment_likeness(pair[0], pair[1], variant))
    same = [other for other, each in profiled if _header(each) == _header(main)]
    events = [(other, each) for other, each in profiled if other not in same]
    paths, patterns = [p for other in same for p in other.paths], [p for other in same for p in other.patterns]
    roles = assignment_roles(main, [each for _, each in events], unit, variant)
    sources = {files.name: DraftTable(files, each, source_roles(each, roles.unit)) for files, each in _named(events)}
    return DraftTable(FileSet(files.name if len(same) == 1 else "", paths, patterns), main, roles), sources


def _assignment_likeness(files: FileSet, each: Profile, variant: str | None) -> tuple[bool, bool, int, int]:
    """Event files may carry the variant too, but have more rows."""
    named = any(word in files.name for word in ("assign", "expos", "enrol", "alloc"))
    return bool(variant and each.column(variant)), named, max(map(variant_likeness, each.columns)), -each.rows


def _header(each: Profile) -> set[str]:
    return {fold(column.name) for column in each.columns}


def _named(events: list[tuple[FileSet, Profile]]) -> Iterator[tuple[FileSet, Profile]]:
    used = {ASSIGNMENTS}
    for number, (files, each) in enumerate(events, 1):
        name = f"{files.name}_{number}" if files.name in used else files.name
        used.add(name)
        yield replace(files, name=name), each
