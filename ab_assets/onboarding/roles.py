"""Guessing what each column is for, from its name and its shape."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from ab_assets.config import limits
from ab_assets.config.values import fold
from ab_assets.errors import InputError, did_you_mean
from ab_assets.onboarding.profiles import ColumnProfile, Profile, words

_VARIANT_WORDS = {"variant", "variation", "arm", "treatment"}
_WEAKER_VARIANT_WORDS = {"group", "version", "bucket", "cohort", "condition", "branch", "cell", "ab"}
_EXPERIMENT = r"(experiment|exp|test|ab_?test)(_?(id|name|key))?"
_PERSON = r"(user|visitor|customer|member|player|person|client|account|device|cookie|anonymous|subject|unit)"
_SEGMENT_WORDS = {"platform", "country", "region", "site", "device", "browser", "os", "gender", "sex", "language"}
_ATTRIBUTE_WORDS = _SEGMENT_WORDS | {"year", "month", "week", "weekday", "hour", "age", "female", "male", "zip"}
_ENTRY_WORDS = {"assigned", "assignment", "exposed", "exposure", "enrolled", "entered", "event", "timestamp"}
_FEWEST_IDS = 20
_MOST_SEGMENT_VALUES = 12


@dataclass(frozen=True)
class Roles:
    unit: ColumnProfile | None
    time: ColumnProfile | None
    variant: ColumnProfile | None = None
    experiment: ColumnProfile | None = None

    @property
    def taken(self) -> list[ColumnProfile]:
        return list(filter(None, (self.unit, self.time, self.variant, self.experiment)))


def variant_likeness(column: ColumnProfile, *, steady: bool = True) -> int:
    """0 for a column that cannot be the variant, and 1 for one that has nothing but its shape to say for it."""
    named = set(words(column.name))
    if column.values < 2 or column.shape in ("time", "other"):
        return 0
    by_name = 4 if named & _VARIANT_WORDS else 2 if named & _WEAKER_VARIANT_WORDS else 0
    likeness = by_name + 3 * column.has_control
    if column.values > limits.ARMS:
        return likeness if by_name == 4 else 0
    by_shape = steady and column.shape in ("text", "whole") and not named & _ATTRIBUTE_WORDS
    return likeness + by_shape


def assignment_roles(profile: Profile, sources: Sequence[Profile], unit: str | None, variant: str | None) -> Roles:
    unit_column = _named(profile, unit) if unit else _named_id(profile, sources) or _leading_id(profile)
    steady = profile.constant_within(unit_column) if unit_column else profile.columns
    others = [column for column in profile.columns if column is not unit_column]
    likeness = {column: variant_likeness(column, steady=column in steady) for column in others}
    if not variant and not any(likeness.values()) and unit_column and not unit and not is_id(unit_column):
        unit_column, likeness = None, {column: variant_likeness(column) for column in profile.columns}
    if not variant and not any(likeness.values()):
        raise InputError(f"No column of {profile.path} looks like the variant. Name it with --variant COLUMN.")
    variant_column = _named(profile, variant) if variant else max(likeness, key=likeness.__getitem__)
    if unit_column and not unit and not is_id(unit_column) and variant_column not in steady:
        unit_column = None  # it only looked like one
    experiments = (c for c in others if c is not variant_column and re.fullmatch(_EXPERIMENT, "_".join(words(c.name))))
    return Roles(unit_column, _time(profile), variant_column, next(experiments, None))


def source_roles(profile: Profile, unit: ColumnProfile | None) -> Roles:
    own = unit and (profile.column(unit.name) or _named_id(profile, ()))
    if not own:
        raise InputError(
            f"{profile.path} shares no id column with the assignments. Name it with --unit COLUMN, or leave it out."
        )
    return Roles(own, _time(profile))


def measurable(profile: Profile, roles: Roles) -> list[ColumnProfile]:
    return [
        column
        for column in profile.columns
        if column.shape in ("boolean", "flag", "whole", "number")
        and column not in roles.taken
        and not is_id(column)
        and not (column.shape != "number" and _ATTRIBUTE_WORDS.intersection(words(column.name)[-1:]))
    ]


def segments(profile: Profile, roles: Roles) -> list[ColumnProfile]:
    """Only by name: a column that the treatment can change would make a misleading segment."""
    return [
        column
        for column in profile.columns
        if column not in roles.taken
        and 2 <= column.values <= _MOST_SEGMENT_VALUES
        and _SEGMENT_WORDS.intersection(words(column.name)[-1:])
    ][:3]


def is_id(column: ColumnProfile) -> bool:
    name = "_".join(words(column.name))
    return bool(re.fullmatch(rf"(.*_)?(id|uid|uuid|guid|email|phone|{_PERSON}id)|{_PERSON}", name))


def _named(profile: Profile, name: str) -> ColumnProfile:
    if column := profile.column(name):
        return column
    hint = did_you_mean(name, (column.name for column in profile.columns)) or " Check its name."
    raise InputError(f"{profile.path} has no column `{name}`.{hint}")


def _named_id(profile: Profile, sources: Sequence[Profile]) -> ColumnProfile | None:
    def likeness(column: ColumnProfile) -> tuple[int, bool, int]:
        shared = sum(source.column(column.name) is not None for source in sources)
        return shared if fold(column.name) != "id" else 0, bool(re.search(_PERSON, fold(column.name))), column.values

    # A `device` with three values is a segment, and a `variant_id` is no unit.
    enough = min(_FEWEST_IDS, profile.rows / 10)
    ids = [c for c in profile.columns if is_id(c) and c.values > enough and variant_likeness(c, steady=False) < 2]
    ids = [c for c in ids if not re.fullmatch(_EXPERIMENT, "_".join(words(c.name)))]
    return max(ids, key=likeness, default=None)


def _leading_id(profile: Profile) -> ColumnProfile | None:
    """Whatever its name, a first column with many values is usually the id."""
    first = profile.columns[0]
    return first if first.shape in ("whole", "text") and first.values > _FEWEST_IDS else None


def _time(profile: Profile) -> ColumnProfile | None:
    """One that some rows lack, such as the time of a purchase, cannot date them all."""
    rows = profile.rows - 1  # a junk last line is for the reader to name
    times = [column for column in profile.columns if column.shape == "time" and column.filled >= rows]
    times = [column for column in times if not {"birth", "birthday", "born", "dob"} & set(words(column.name))]
    return max(times, key=lambda column: bool(_ENTRY_WORDS & set(words(column.name))), default=None)
