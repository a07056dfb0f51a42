"""The sets of files given to `init`, each opened and profiled, and which of them holds the assignments."""

import re
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from ab_assets.config.tables import FilesConfig
from ab_assets.config.values import fold
from ab_assets.errors import InputError
from ab_assets.onboarding.dialects import nulls_among_numbers
from ab_assets.onboarding.file_sets import FileSet, file_set
from ab_assets.onboarding.names import CONTROL, says_assignment, words
from ab_assets.onboarding.profiles import Profile
from ab_assets.onboarding.roles import variant_likeness
from ab_assets.onboarding.samples import sampled


@dataclass(frozen=True, eq=False)
class Candidate:
    files: FileSet
    options: dict[str, object]  # the keys that its table needs in order to be read
    profile: Profile

    @property
    def header(self) -> frozenset[str]:
        return frozenset(map(fold, self.profile.sample.file.header))

    @property
    def names_a_control(self) -> bool:
        """Whether the path of one of its files does."""
        return any(re.fullmatch(CONTROL, word) for name in self.files.files for word in words(name))


@dataclass(frozen=True)
class Candidates:
    """Opens sets of files. They stay open until `stack` closes."""

    stack: ExitStack
    folder: Path
    options: dict[str, object]

    def open(self, files: FileSet) -> Candidate:
        candidate = self._open(files, self.options)
        if not candidate.profile.rows or not candidate.profile.sample.names:
            raise InputError(f"{candidate.profile.sample.file.path} has no rows to guess from. Give a file with data.")
        nulls = nulls_among_numbers(candidate.profile.sample)
        return self._open(files, self.options | {"nulls": nulls}) if nulls else candidate

    def _open(self, files: FileSet, options: dict[str, object]) -> Candidate:
        table = FilesConfig.model_validate({"files": "*"} | options)
        return Candidate(files, options, Profile(self.stack.enter_context(sampled(files.files, table))))

    def sort(self, sets: list[FileSet], variant: str | None) -> tuple[Candidate, list[Candidate]]:
        """The likeliest assignments, and the other tables. Sets with the same columns may be one table."""
        families: dict[object, list[Candidate]] = {}
        for each in map(self.open, sets):
            families.setdefault((each.files.family, each.header), []).append(each)
        found = list(map(self._family, families.values()))
        main = max(found, key=lambda each: _assignment_likeness(each, variant))
        is_named = says_assignment(main.files.name)
        same = [each for each in found if each.header == main.header and says_assignment(each.files.name) == is_named]
        same = [main] if any(each.files.delta for each in same) else same
        if len(same) > 1:
            files = {name: path for each in same for name, path in each.files.files.items()}
            main = self.open(FileSet("", files, [pattern for each in same for pattern in each.files.patterns]))
        return main, [each for each in found if each not in same]

    def _family(self, members: list[Candidate]) -> Candidate:
        if len(members) == 1:
            return members[0]
        files = {name: path for each in members for name, path in each.files.files.items()}
        return self.open(file_set(members[0].files.family, files, self.folder))


def _assignment_likeness(each: Candidate, variant: str | None) -> tuple[bool, bool, int, int]:
    """Event files may carry the variant too, but have more rows."""
    likeness = max(3 * each.names_a_control, *map(variant_likeness, each.profile.columns), 0)
    return (
        bool(variant and each.profile.column(variant)),
        says_assignment(each.files.name),
        likeness,
        -each.profile.rows,
    )
