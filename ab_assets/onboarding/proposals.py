"""The metrics, goals and planned weights that `init` proposes."""

import re
from collections.abc import Iterator

from ab_assets.config import limits
from ab_assets.errors import InputError
from ab_assets.onboarding.census import Group
from ab_assets.onboarding.profiles import CONTROL, ColumnProfile
from ab_assets.regional.reader.expressions import parse
from ab_assets.regional.reader.sql import identifier

Definition = dict[str, object]

_GOALS = r"conver|purchas|retention|retain|revenue|order|signup"
_SUFFIX_ROOM = 12


def metrics_of(
    columns: list[ColumnProfile], source: str | None, *, one_row_each: bool
) -> Iterator[tuple[str, Definition]]:
    origin: Definition = {"source": source} if source else {}
    per_row = {"per": {"count": "*"}}
    if source:
        yield f"any_{source}", {"kind": "proportion", **origin}
        yield f"{source}_per_unit", {"kind": "mean", **origin, "count": "*"}
    for column in columns:
        name = re.sub(r"\W+", "_", f"{source or ''} {column.name}".lower()).strip("_") or "value"
        name, sql = name[: limits.NAME_LENGTH - _SUFFIX_ROOM], _sql_name(column.name)
        if column.shape in ("boolean", "flag"):
            passes = sql if column.shape == "boolean" else f"{sql} = 1"
            if not source:
                yield name, {"kind": "proportion", "where": passes}
            if not one_row_each:
                yield f"{name}_rate", {"kind": "ratio", **origin, "count": "*", "where": passes, **per_row}
            continue
        yield name, {"kind": "mean", **origin, "sum": sql}
        if not one_row_each:
            yield f"{name}_per_row", {"kind": "ratio", **origin, "sum": sql, **per_row}
        for at in (50, 90):
            yield f"{name}_p{at}", {"kind": "percentile", "at": at, **origin, "sum" if one_row_each else "each": sql}


def _sql_name(name: str) -> str:
    try:
        parsed = parse(name)
    except InputError:
        return identifier(name)
    return name if parsed.is_column and parsed.columns == (name,) else identifier(name)


def goals_among(metrics: dict[str, Definition]) -> list[str]:
    """Only those whose names say that more is better: an arbitrary goal would make an arbitrary verdict."""
    plain = [name for name, metric in metrics.items() if metric["kind"] != "percentile" and "per" not in metric]
    return [name for name in plain if re.search(_GOALS, name) and "count" not in metrics[name]][:3]


def planned_weights(groups: list[Group]) -> dict[str, int]:
    """Equal unless far from it. Weights copied from the data would hide the very fault that they are there to show."""
    groups = sorted(groups, key=lambda group: _place(group.name.casefold()))
    units = [group.units for group in groups]
    if min(units) >= 0.7 * max(units):
        return {group.name: 100 // len(groups) for group in groups}
    shares = (100 * count / sum(units) for count in units)
    return {g.name: 5 * round(share / 5) or max(round(share), 1) for g, share in zip(groups, shares, strict=True)}


def _place(name: str) -> tuple[bool, str]:
    return not re.fullmatch(CONTROL, name), re.sub(r"\d+", lambda digits: digits[0].zfill(20), name)
