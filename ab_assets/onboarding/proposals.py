"""The metrics and goals that `init` proposes."""

import re
from collections.abc import Collection, Iterator

from ab_assets.config import limits
from ab_assets.onboarding.events import events_of
from ab_assets.onboarding.names import is_amount, own_words
from ab_assets.onboarding.profiles import ColumnProfile, Profile
from ab_assets.onboarding.roles import Roles, measurable
from ab_assets.onboarding.sql_names import sql_name
from ab_assets.regional.reader.sql import literal

Definition = dict[str, object]
Proposal = tuple[str, Definition]

_GOALS = [r"conver|purchas|retention|retain|revenue|order|signup|transaction", r"click"]
_SUFFIX_ROOM = 12
_MOST_EVENTS = 12


def is_outcome(column: ColumnProfile) -> bool:
    return is_amount(column.name) or bool(re.search("|".join(_GOALS), column.name.lower()))


def _has_one_row_each(profile: Profile, roles: Roles) -> bool:
    return not roles.unit or roles.unit.filled <= 1.05 * roles.unit.values


def metrics_of(profile: Profile, roles: Roles, source: str | None, exposures: Collection[str] = ()) -> list[Proposal]:
    """For a source, or without one for the assignments' own rows. `exposures` are events that are no outcome."""
    columns = measurable(profile, roles)
    origin: Definition = {"source": source} if source else {}
    one_row_each = not source and _has_one_row_each(profile, roles)
    proposals: list[Proposal] = []
    if roles.event:
        amounts = [each for each in columns if each.shape in ("whole", "number") and is_amount(each.name)]
        proposals += _of_events(profile, roles, amounts, origin, exposures)
        columns = [] if source else [each for each in columns if each not in amounts]
    elif source:
        proposals += [(f"any_{source}", {"kind": "proportion", **origin})]
        proposals += [(f"{source}_per_unit", {"kind": "mean", **origin, "count": "*"})]
    if roles.unit and not source and not one_row_each:  # a number that stays the same describes the unit
        attributes = [each for each in profile.steady_within(roles.unit, 0) if each.shape in ("whole", "number")]
        columns = [each for each in columns if each not in attributes] or columns
    for column in columns:
        proposals += _of_column(column, _name(source, column.name), origin, one_row_each=one_row_each)
    return proposals


def _name(*parts: str | None) -> str:
    name = re.sub(r"\W+", "_", " ".join(filter(None, parts)).lower().replace("# of", "")).strip("_") or "value"
    return name[: limits.NAME_LENGTH - _SUFFIX_ROOM]


def _of_events(
    profile: Profile, roles: Roles, amounts: list[ColumnProfile], origin: Definition, exposures: Collection[str]
) -> Iterator[Proposal]:
    assert roles.event
    events = [each for each in events_of(profile, roles.event, roles.unit, amounts) if each.name not in exposures]
    events.sort(key=lambda event: not re.search(_GOALS[0], event.name.lower()))
    everyone = roles.unit.values if roles.unit else profile.rows
    for event in events[:_MOST_EVENTS]:
        rows = origin | {"where": f"{sql_name(roles.event.name)} = {literal(event.name)}"}
        if event.units < everyone:
            yield _name(event.name), {"kind": "proportion", **rows}
        if event.rows > event.units:
            yield f"{_name(event.name)}_per_unit", {"kind": "mean", **rows, "count": "*"}
        for column in event.filled:
            own = "_".join(own_words(column.name)).removeprefix(f"{_name(event.name)}_")
            yield _name(event.name, own), {"kind": "mean", **rows, "sum": sql_name(column.name)}


def _of_column(column: ColumnProfile, name: str, origin: Definition, *, one_row_each: bool) -> Iterator[Proposal]:
    sql, per_row = sql_name(column.name), {"per": {"count": "*"}}
    if column.shape in ("boolean", "flag"):
        passes = sql if column.shape == "boolean" else f"{sql} = 1"
        if not origin:
            yield name, {"kind": "proportion", "where": passes}
        if not one_row_each:
            yield f"{name}_rate", {"kind": "ratio", **origin, "count": "*", "where": passes, **per_row}
        return
    yield name, {"kind": "mean", **origin, "sum": sql}
    if not one_row_each:
        yield f"{name}_per_row", {"kind": "ratio", **origin, "sum": sql, **per_row}
    for at in (50, 90):
        yield f"{name}_p{at}", {"kind": "percentile", "at": at, **origin, "sum" if one_row_each else "each": sql}


def goals_among(metrics: dict[str, Definition]) -> list[str]:
    """Only those whose names say that more is better: an arbitrary goal would make an arbitrary verdict."""
    plain = [name for name, each in metrics.items() if each["kind"] != "percentile" and not {"per", "count"} & {*each}]
    plain = [name for name in plain if not re.search("refund|cancel|error|fail|_(ms|msec|seconds)$", name)]
    return next(filter(None, ([name for name in plain if re.search(goal, name)] for goal in _GOALS)), [])[:3]
