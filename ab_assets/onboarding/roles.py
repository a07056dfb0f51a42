"""Guessing what each column is for, from its name and its shape."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from ab_assets.config import limits
from ab_assets.config.values import fold
from ab_assets.errors import InputError, did_you_mean
from ab_assets.onboarding import names
from ab_assets.onboarding.dialects import is_code
from ab_assets.onboarding.names import is_id, words
from ab_assets.onboarding.profiles import ColumnProfile, Profile

_WEAKER_VARIANT_WORDS = {"group", "version", "bucket", "cohort", "condition", "branch", "cell", "ab"}
_ATTRIBUTE_WORDS = names.SEGMENT_WORDS | {"year", "month", "week", "weekday", "hour", "age", "female", "male", "zip"}
_ENTRY_WORDS = {"assigned", "assignment", "exposed", "exposure", "enrolled", "entered", "event", "timestamp", "derived"}
_OTHER_TIME_WORDS = {"received", "sent", "loaded", "etl", "server", "original", "previous", "touch", "uuid", "updated"}
_EVENT_COLUMNS = ["event_action", "event_name", "event_type", "event", "action", "activity"]
_FEWEST_IDS = 20
_MOST_SEGMENT_VALUES = 12
_MOST_EVENTS = 500
BY_SHAPE = 1  # the likeness of a column that has nothing but its shape to say that it is the variant


@dataclass(frozen=True)
class Roles:
    unit: ColumnProfile | None
    time: ColumnProfile | None
    event: ColumnProfile | None = None  # says what happened in a row
    variant: ColumnProfile | None = None
    experiment: ColumnProfile | None = None
    questions: tuple[str, ...] = ()

    @property
    def taken(self) -> list[ColumnProfile]:
        return list(filter(None, (self.unit, self.time, self.event, self.variant, self.experiment)))


def variant_likeness(column: ColumnProfile, *, steady: bool = True) -> int:
    """0 for a column that cannot be the variant; the more above `BY_SHAPE`, the more its name and values say so."""
    named = set(names.own_words(column.name))
    if column.values < 2 or column.shape in ("time", "other"):
        return 0
    by_name = 4 if named & names.VARIANT_WORDS else 2 if named & _WEAKER_VARIANT_WORDS else 0
    likeness = by_name + 3 * column.has_control
    if column.values > limits.ARMS:
        return likeness if by_name == 4 else 0
    is_other = named & _ATTRIBUTE_WORDS or (is_id(column.name) and not likeness) or names.is_experiment(column.name)
    return likeness + BY_SHAPE * (steady and column.shape in ("text", "whole") and not is_other)


def assignment_roles(
    profile: Profile, sources: Sequence[Profile], unit: str | None, variant: str | None, *, needs_variant: bool = True
) -> Roles:
    """`unit` and `variant` are what the user said. Without `needs_variant`, only a likely column is taken for it."""
    unit_column = named(profile, unit) if unit else _named_id(profile, sources) or _leading_id(profile)
    only_looks_so = bool(unit_column and not unit and not is_id(unit_column.name))
    steady = profile.steady_within(unit_column, 0.1) if unit_column else profile.columns
    event = event_column(profile)
    others = [column for column in profile.columns if column not in (unit_column, event)]
    likeness = {column: variant_likeness(column, steady=column in steady) for column in others}
    if not variant and not any(likeness.values()) and only_looks_so:
        likeness = {column: variant_likeness(column) for column in others}
    ranked = sorted(filter(likeness.get, likeness), key=lambda column: (-likeness[column], -column.balance))
    if variant:
        ranked = [named(profile, variant)]
    elif not needs_variant:
        ranked = [column for column in ranked if likeness[column] > BY_SHAPE]
    elif not ranked:
        raise InputError(
            f"No column of {profile.sample.file.path} looks like the variant. Name it with --variant COLUMN."
        )
    chosen = ranked[0] if ranked else None
    if only_looks_so and chosen and chosen not in steady:
        unit_column = None
    questions = [] if unit or not unit_column else _unit_questions(profile, unit_column)
    questions += [] if variant else _variant_questions(ranked, likeness)
    experiments = [
        column for column in others if column is not chosen and column.filled and _is_experiment(column, chosen)
    ]
    experiment = max(experiments, key=lambda column: "name" in words(column.name), default=None)
    return Roles(
        unit_column, _time(profile), event if event is not chosen else None, chosen, experiment, tuple(questions)
    )


def _is_experiment(column: ColumnProfile, variant: ColumnProfile | None) -> bool:
    """In Snowplow's structured events, the label says what the property is of."""
    return names.is_experiment(column.name) or (fold(column.name), variant and fold(variant.name)) == (
        "se_label",
        "se_property",
    )


def _variant_questions(ranked: list[ColumnProfile], likeness: dict[ColumnProfile, int]) -> list[str]:
    rivals = [column for column in ranked[1:] if likeness[column] == likeness[ranked[0]]]
    # Such as `variation_id` beside `variation_name`.
    rivals = [
        column
        for column in rivals
        if words(column.name)[:-1] != words(ranked[0].name)[:-1]
        or (not is_id(column.name) and not is_id(ranked[0].name))
    ]
    if not ranked or (likeness[ranked[0]] > BY_SHAPE and not rivals):
        return []
    others = f" It could also be {_listed(rivals)}." if rivals else ""
    return [f"Is `{ranked[0].name}` the variant?{others} If not, remove the draft and give --variant COLUMN."]


def _unit_questions(profile: Profile, unit: ColumnProfile) -> list[str]:
    rivals = [
        column
        for column in profile.columns
        if column is not unit and _is_of_a_person(column) and column.values > _FEWEST_IDS and _is_whole(profile, column)
    ]
    if is_id(unit.name) and not rivals and _is_whole(profile, unit):
        return []
    others = f" It could also be {_listed(rivals)}." if rivals else ""
    empty = "" if _is_whole(profile, unit) else f" {1 - unit.filled / profile.rows:.0%} of assignments lack it."
    return [f"Is `{unit.name}` what was randomised?{empty}{others} If not, remove the draft and give --unit COLUMN."]


def _listed(columns: list[ColumnProfile]) -> str:
    return " or ".join(f"`{column.name}`" for column in columns[:4])


def source_roles(profile: Profile, unit: ColumnProfile | None) -> Roles:
    own = unit and (profile.column(unit.name) or _named_id(profile, ()))
    if not own:
        raise InputError(
            f"{profile.sample.file.path} shares no id column with the assignments. "
            "Name it with --unit COLUMN, or leave it out."
        )
    return Roles(own, _time(profile), event_column(profile))


def event_column(profile: Profile) -> ColumnProfile | None:
    columns = {names.snake(c.name): c for c in profile.columns if c.shape == "text" and 2 <= c.values <= _MOST_EVENTS}
    return next((columns[name] for name in _EVENT_COLUMNS if name in columns), None)


def measurable(profile: Profile, roles: Roles) -> list[ColumnProfile]:
    return [
        column
        for column in profile.columns
        if column.shape in ("boolean", "flag", "whole", "number")
        and column not in roles.taken
        and not (is_id(column.name) or is_code(column.name))
        and not (column.shape != "number" and _ATTRIBUTE_WORDS.intersection(words(column.name)[-1:]))
    ]


def segments(profile: Profile, roles: Roles) -> list[ColumnProfile]:
    """Only by name: a column that the treatment can change would make a misleading segment."""
    plain = [column for column in profile.columns if column not in roles.taken and column.shape != "other"]
    return [column for column in plain if 2 <= column.values <= _MOST_SEGMENT_VALUES and names.is_segment(column.name)][
        :3
    ]


def named(profile: Profile, name: str) -> ColumnProfile:
    if column := profile.column(name):
        return column
    hint = did_you_mean(name, (column.name for column in profile.columns)) or " Check its name."
    raise InputError(f"{profile.sample.file.path} has no column `{name}`.{hint}")


def _is_whole(profile: Profile, column: ColumnProfile) -> bool:
    return column.filled >= 0.99 * profile.rows - 1


def _is_of_a_person(column: ColumnProfile) -> bool:
    return is_id(column.name) and bool(re.search(names.PERSON, fold(column.name)))


def _named_id(profile: Profile, sources: Sequence[Profile]) -> ColumnProfile | None:
    def likeness(column: ColumnProfile) -> tuple[bool, int, bool, bool, int]:
        shared = sum(source.column(column.name) is not None for source in sources) * (fold(column.name) != "id")
        is_user = names.snake(column.name) in ("user_id", "userid", "domain_userid")
        of_a_person = _is_of_a_person(column)
        return of_a_person and _is_whole(profile, column), shared, of_a_person, is_user, column.values

    # A `device` with three values is a segment, and a `variant_id` is no unit.
    enough = min(_FEWEST_IDS, profile.rows / 10)
    ids = [c for c in profile.columns if is_id(c.name) and c.values > enough and not names.is_experiment(c.name)]
    return max((c for c in ids if variant_likeness(c, steady=False) <= BY_SHAPE), key=likeness, default=None)


def _leading_id(profile: Profile) -> ColumnProfile | None:
    """Whatever its name, a first column with many values is usually the id."""
    first = profile.columns[0]
    return first if first.shape in ("whole", "text") and first.values > _FEWEST_IDS else None


def _time(profile: Profile) -> ColumnProfile | None:
    """One that some rows lack, such as the time of a purchase, cannot date them all."""

    def likeness(column: ColumnProfile) -> tuple[bool, bool, bool]:
        said = set(words(column.name))
        return not said & _OTHER_TIME_WORDS, bool(said & _ENTRY_WORDS), not said & {"date", "day", "dt"}

    rows = profile.rows - 1  # a junk last line is for the reader to name
    times = [column for column in profile.columns if column.shape == "time" and column.filled >= rows]
    times = [column for column in times if not {"birth", "birthday", "born", "dob"} & set(words(column.name))]
    return max(times, key=likeness, default=None)
