"""The rules for groups of units that a column's value names: segments, batches and dummies."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import reduce
from typing import NamedTuple, Self

from ab_assets.boundary.parcel import Cells, add_arms
from ab_assets.boundary.policy import Floors
from ab_assets.errors import InputError
from ab_assets.metrics.summary import Dummy, Summary, Totals, add_counts, dummies_of
from ab_assets.stats.rank_runs import units_with_rows, units_with_values
from ab_assets.stats.sample_ratio import Counts

OTHER = "(other)"
Label = str | None

# No column within the limit on values has this many by chance. Fewer suffice where each value would leave.
_UNIQUE_SHARE, _UNIQUE_VALUES, _UNIQUE_VALUES_LEAVING = 0.95, 250, 30


class Group(NamedTuple):
    """How many units stand behind the figures of one value of a column."""

    units: Counts  # by arm
    nonzero: Counts  # for each arm and measure, the units with a value other than 0

    @classmethod
    def of(cls, arms: Sequence[Counts]) -> Self:
        """From each arm's units, followed by its non-zero counts. An arm without the value has none of them."""
        width = max(map(len, arms))
        filled = [arm or (0,) * width for arm in arms]
        return cls(tuple(arm[0] for arm in filled), tuple(count for arm in filled for count in arm[1:]))

    def joined(self, other: "Group") -> "Group":
        return Group(add_counts(self.units, other.units), add_counts(self.nonzero, other.nonzero))

    def is_small(self, floors: Floors) -> bool:
        return any_small(self.units, floors.min_units) or any_small(self.nonzero, floors.min_value_units)


def any_small(sizes: Iterable[int], least: int) -> bool:
    return any(0 < size < least for size in sizes)


def refuse_nearly_unique(column: str, values: int, units: int, floors: Floors) -> None:
    """Raise `InputError` if a column has nearly as many values as there are units with one."""
    enough = _UNIQUE_VALUES_LEAVING if floors.min_segment_units == 1 else _UNIQUE_VALUES
    if floors.guarded and values >= enough and values > _UNIQUE_SHARE * units:
        raise InputError(
            f"column `{column}` has {values:,} values for {units:,} units, so it would single them out. "
            "Use a coarser column for segments, batches and covariates."
        )


def to_pool(column: str, groups: Mapping[Label, Group], floors: Floors) -> list[Label]:
    """The values of one column that go under `(other)`."""
    valued = [sum(group.units) for label, group in groups.items() if label and any(group.units)]
    refuse_nearly_unique(column, len(valued), sum(valued), floors)
    in_use = [any(arm) for arm in zip(*(group.units for group in groups.values()), strict=True)]
    least = floors.min_segment_units if floors.min_segment_units > 1 else 0

    def may_leave(group: Group) -> bool:
        return not group.is_small(floors) and all(
            n >= least for n, used in zip(group.units, in_use, strict=True) if used
        )

    pooled = [label for label, group in groups.items() if label == OTHER or not may_leave(group)]
    if not pooled:
        return []
    pool = reduce(Group.joined, (groups[label] for label in pooled))
    # While the pool is itself small, the whole less the listed values would show it. So it takes in the next.
    for label in sorted(groups.keys() - pooled, key=lambda label: (sum(groups[label].units), label or "")):
        if not pool.is_small(floors):
            break
        pool = pool.joined(groups[label])
        pooled.append(label)
    return pooled


def pooled_segments(cells: Cells, column: str, floors: Floors) -> Cells:
    """The cells of one segment column, as they may leave."""
    arms_of = {segment[1]: arms for segment, arms in cells.items() if segment and segment[0] == column}
    groups = {label: Group.of(list(map(_behind, arms))) for label, arms in arms_of.items()}
    if pooled := to_pool(column, groups, floors):
        other = reduce(add_arms, [arms_of.pop(label) for label in sorted(pooled, key=lambda label: label or "")])
        arms_of[OTHER] = other
    return {(column, label): arms for label, arms in arms_of.items()}


def _behind(arm: Summary) -> Counts:
    if arm.distribution:
        return arm.moments.count, units_with_rows(arm.distribution), units_with_values(arm.distribution)
    return arm.moments.count, *arm.nonzero


def with_pooled_dummies(arms: list[Summary], floors: Floors) -> list[Summary]:
    """A dummy's co-moments give the outcome of its units, so dummies are pooled as segments are."""
    dummies, renamed, dropped = dummies_of(arms), dict[Dummy, Dummy](), set[Dummy]()
    for column in {column for column, _ in dummies}:
        groups: dict[Label, Group] = {
            dummy[1]: Group.of([arm.dummy_nonzero.get(dummy, ()) for arm in arms])
            for dummy in dummies
            if dummy[0] == column
        }
        pooled = to_pool(column, groups, floors)
        renamed |= {(column, label or ""): (column, OTHER) for label in pooled}
        if len(pooled) == len(groups):  # a constant, whose variance would be nothing but rounding
            dropped.add((column, OTHER))
    return [arm.with_dummies(sorted({renamed.get(own, own) for own in arm.dummies} - dropped), renamed) for arm in arms]


def with_pooled_batches(arms: list[Summary], column: str | None, floors: Floors) -> list[Summary]:
    """All arms pool the same batches, so that they can still be paired. Without a column, batches are days."""
    if any(arm.named_batches is None for arm in arms):  # an arm's values are not counts, so no arm's are of use
        return [replace(arm, named_batches=None) for arm in arms]
    batches = [arm.named_batches or {} for arm in arms]
    groups: dict[Label, Group] = {
        name: Group.of([(own[name][0], *own[name][3:]) if name in own else () for own in batches])
        for name in sorted({name for own in batches for name in own})
    }
    renamed = dict.fromkeys(to_pool(column, groups, floors), OTHER) if column else _joined_days(groups, floors)
    return [replace(arm, named_batches=_renamed(own, renamed)) for arm, own in zip(arms, batches, strict=True)]


def _joined_days(groups: Mapping[Label, Group], floors: Floors) -> dict[Label, str]:
    """Days join until they are not small, under the name of the first. Any left at the end join the run before."""
    runs: list[tuple[list[Label], Group]] = []
    for day, group in groups.items():
        runs.append(([day], group))
        if runs[1:] and runs[-2][1].is_small(floors):
            runs[-2:] = [(runs[-2][0] + [day], runs[-2][1].joined(group))]
    while runs[1:] and runs[-1][1].is_small(floors):
        runs[-2:] = [(runs[-2][0] + runs[-1][0], runs[-2][1].joined(runs[-1][1]))]
    return {day: str(days[0]) for days, _ in runs for day in days}


def _renamed(batches: Totals[str], renamed: Mapping[Label, str]) -> Totals[str]:
    """Units, successes and trials under the new names. The counts after those stay in the region."""
    joined: Totals[str] = {}
    for name, totals in batches.items():
        new = renamed.get(name, name)
        joined[new] = add_counts(joined.get(new, (0, 0, 0)), totals[:3])
    return joined
