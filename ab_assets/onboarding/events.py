"""Tables whose rows are events of several kinds, of which one may be the assignment."""

from typing import NamedTuple

from ab_assets.config.models import Config
from ab_assets.onboarding.names import says_assignment
from ab_assets.onboarding.profiles import ColumnProfile, Profile
from ab_assets.onboarding.roles import BY_SHAPE, event_column, named, variant_likeness
from ab_assets.onboarding.sql_names import sql_name
from ab_assets.regional.reader.sql import literal

MIN_UNITS: int = Config.model_fields["min_units"].default  # a value that fewer have could be an id: never write it


class Event(NamedTuple):
    name: str
    units: int
    rows: int
    filled: list[ColumnProfile]  # of the columns asked about, those that differ among its rows


class Exposures(NamedTuple):
    """Which rows of a log are assignments."""

    where: str  # for the draft
    condition: str  # the same, for the sample
    events: list[str]
    question: str | None


def events_of(
    profile: Profile, event: ColumnProfile, unit: ColumnProfile | None, columns: list[ColumnProfile]
) -> list[Event]:
    """Each kind of event that enough units have, the commonest first."""
    units = f"count(distinct {unit.text})" if unit else "count(*)"
    counts = "".join(f", count({each.text}) filter ({each.text} <> '0')" for each in columns)
    found = profile.sample.ask(
        f"select {event.text}, {units}, count(*){counts} from sample where {event.text} is not null "
        f"group by 1 having {units} >= {MIN_UNITS} order by 2 desc, 1"
    )
    return [
        Event(name, units, rows, [each for each, count in zip(columns, filled, strict=True) if count])
        for name, units, rows, *filled in found
    ]


def exposures(profile: Profile, variant: str | None) -> Exposures | None:
    """None where every row is an assignment."""
    event = event_column(profile)
    likely = max(profile.columns, key=lambda each: variant_likeness(each, steady=False))
    column = named(profile, variant) if variant else likely
    if not event or column is event or not (variant or variant_likeness(column, steady=False) > BY_SHAPE):
        return None
    query = (
        f"select {event.text}, count({column.text}) from sample group by 1 having count(*) >= {MIN_UNITS} order by 1"
    )
    counts = {name: count for name, count in profile.sample.ask(query) if name}
    carrying = [name for name, count in counts.items() if count]
    chosen = [name for name in carrying if says_assignment(name)] or (carrying if len(carrying) == 1 else [])
    if chosen and len(chosen) < len(counts):
        test = f"= {literal(chosen[0])}" if len(chosen) == 1 else f"in ({', '.join(map(literal, chosen))})"
        is_sure = len(chosen) == 1 and says_assignment(chosen[0])
        question = f"Do units enter at the events where `{event.name} {test}`? If not, change `assignments.where`."
        return Exposures(
            f"{sql_name(event.name)} {test}", f"{event.text} {test}", chosen, None if is_sure else question
        )
    if column.filled >= profile.rows - 1:
        return None
    question = f"Does a unit enter at its first event with a `{column.name}`? If not, change `assignments.where`."
    return Exposures(f"{sql_name(column.name)} is not null", f"{column.text} is not null", [], question)
