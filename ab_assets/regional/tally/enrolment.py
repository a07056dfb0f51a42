"""Who is assigned to an experiment, when, and to which arm and stratum, from one shard's assignment rows."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ab_assets.config.models import ASSIGNMENTS
from ab_assets.config.values import fold
from ab_assets.metrics.experiment import Experiment
from ab_assets.metrics.metric import Labels
from ab_assets.regional.key_arrays import Places, run_starts, stable_order
from ab_assets.regional.keys import Keys
from ab_assets.regional.reader.plan import filter_column, label_column
from ab_assets.regional.tally.matched_rows import NEVER, Instants
from ab_assets.regional.tally.shard_rows import Block

_UNDECLARED = -1
_WHOLE_NUMBER = re.compile(r"-?(0|[1-9]\d*)\.0+")


@dataclass(frozen=True)
class Strays:
    """When each of the assignments that the health checks count came to light, in ascending order."""

    mixed: Instants  # units seen in a second variant
    left_out: Instants  # those of them whose first instant has two variants, so that they have no first variant
    undeclared: Instants  # rows of variants that the experiment does not have
    homeless: Instants  # units whose `home` names no region


@dataclass(frozen=True)
class Assigned:
    """The units that the experiment takes, each by its first assignment, in the order of their keys."""

    keys: Keys
    times: Instants
    groups: Places  # the unit's stratum times the number of arms, plus its arm
    labels: dict[str, Labels]
    strays: Strays


def enrolment_ends(experiment: Experiment) -> int:
    return experiment.calendar.end_of(experiment.spec.enrol_until) if experiment.spec.enrol_until else NEVER


def first_assignments(experiment: Experiment, blocks: Sequence[Block]) -> Assigned:
    assert experiment.config.assignments
    variant = label_column(experiment.config.assignments.variant).id
    keys = _joined([block.row_keys for block in blocks], np.uint64)
    arms = _joined([_arms(block.labels(variant), experiment.variants) for block in blocks], np.int8)
    times = _joined([block.column("time") for block in blocks if block.dated], np.int64)
    times = times if len(times) else np.full(len(keys), experiment.calendar.start_of(experiment.spec.start))
    columns = {name: _column(experiment, blocks, name) for name in experiment.label_columns}
    eligible = times < enrolment_ends(experiment)
    if passes := experiment.eligibility and filter_column(experiment.eligibility):
        eligible &= _joined([block.column(passes.id) for block in blocks], bool)
    undeclared = np.sort(times[(arms == _UNDECLARED) & eligible & _at_home(experiment, columns)])

    declared = np.flatnonzero(arms != _UNDECLARED)
    order, keys = stable_order(keys[declared])
    rows = declared[order]
    arms, times = arms[rows], times[rows]
    is_first_row = run_starts(keys)
    firsts, unit = np.flatnonzero(is_first_row), np.cumsum(is_first_row) - 1
    assigned_at = np.minimum.reduceat(times, firsts)
    is_earliest = times == assigned_at[unit]

    def earliest(values: NDArray[Any], least: int) -> NDArray[Any]:
        """Of several rows at a unit's first instant, the greatest speaks, whatever the order of the files."""
        return np.maximum.reduceat(np.where(is_earliest, values, values.dtype.type(least)), firsts)

    arm = earliest(arms, _UNDECLARED)
    mixed_at = np.minimum.reduceat(np.where(arms != arm[unit], times, NEVER), firsts)
    labels = {name: Labels(earliest(column.places[rows], 0), column.texts) for name, column in columns.items()}
    taken = np.ones(len(firsts), bool) if eligible.all() else earliest(eligible[rows], False)
    homeless = assigned_at[taken & _homeless(experiment, labels)]
    taken &= _at_home(experiment, labels)
    mixed = np.flatnonzero(taken & (mixed_at != NEVER))
    left_out = mixed[mixed_at[mixed] == assigned_at[mixed]]
    taken[left_out] = False

    strays = Strays(np.sort(mixed_at[mixed]), np.sort(mixed_at[left_out]), undeclared, np.sort(homeless))
    labels = {name: Labels(column.places[taken], column.texts) for name, column in labels.items()}
    groups = _strata(experiment, assigned_at[taken], labels) * len(experiment.variants) + arm[taken]
    return Assigned(keys[firsts[taken]], assigned_at[taken], groups, labels, strays)


def _joined(parts: list[NDArray[Any]], kind: type) -> NDArray[Any]:
    return np.concatenate([np.zeros(0, kind), *parts])


def arm_of(text: str | None, variants: Sequence[str]) -> int:
    """The variant's place in the list, or -1."""
    names = [fold(variant) for variant in variants]
    name = fold(text or "")
    # A float column's 2.0 reads as 2, and a spreadsheet may have made one of the other.
    spellings = (name, f"{name}.0", name.removesuffix(".0")) if name[-1:].isdigit() else (name,)
    return next((names.index(spelling) for spelling in spellings if spelling in names), _UNDECLARED)


def _arms(labels: Labels, variants: Sequence[str]) -> NDArray[np.int8]:
    return np.array([arm_of(text, variants) for text in labels.texts], np.int8).take(labels.places)


def _column(experiment: Experiment, blocks: Sequence[Block], name: str) -> Labels:
    parts = [block.labels(label_column(name).id) for block in blocks]
    if name not in map(fold, experiment.config.tables[ASSIGNMENTS].text):
        parts = [Labels(part.places, list(map(_plain, part.texts))) for part in parts]
    return _united(parts)


def _plain(text: str | None) -> str | None:
    """One spelling for a truth value or a whole number, whichever format its file has."""
    if text and text.lower() in ("true", "false"):
        return text.lower()
    return text.partition(".")[0] if text and text.endswith("0") and _WHOLE_NUMBER.fullmatch(text) else text


def _united(parts: Sequence[Labels]) -> Labels:
    """Joins the parts under one list of texts: NULL, and then the others in the order of the alphabet."""
    texts = [None, *sorted({text for part in parts for text in part.texts if text is not None})]
    place_of = {text: place for place, text in enumerate(texts)}
    places = [np.array([place_of[text] for text in part.texts], np.int32)[part.places] for part in parts]
    return Labels(_joined(places, np.int32), texts)


def _named_regions(experiment: Experiment, column: Labels) -> Places:
    """The place among the config's regions of the one that each label names, or -1."""
    places = {fold(name): place for place, name in enumerate(experiment.regions_named)}
    return np.array([places.get(fold(text or ""), -1) for text in column.texts], np.intp).take(column.places)


def _at_home(experiment: Experiment, labels: dict[str, Labels]) -> NDArray[np.bool_] | bool:
    if not experiment.home:
        return True
    homes = _named_regions(experiment, labels[experiment.home])
    if experiment.region_column:
        return (homes >= 0) & np.equal(homes, _named_regions(experiment, labels[fold(experiment.region_column)]))
    assert experiment.region
    return np.asarray(homes == experiment.regions_named.index(experiment.region))


def _homeless(experiment: Experiment, labels: dict[str, Labels]) -> NDArray[np.bool_] | bool:
    return _named_regions(experiment, labels[experiment.home]) < 0 if experiment.home else False


def _strata(experiment: Experiment, times: Instants, labels: dict[str, Labels]) -> Places:
    def under(region: str | None, own: Instants) -> Places:
        since, strata = np.array(experiment.phases.schedule(region)).T
        return np.asarray(
            strata[since[1:].searchsorted(own, side="right")] if len(since) > 1 else strata.repeat(len(own))
        )

    if not experiment.region_column:
        return under(experiment.region, times)
    strata, regions = under(None, times), _named_regions(experiment, labels[fold(experiment.region_column)])
    for place, region in enumerate(experiment.regions_named):
        strata[regions == place] = under(region, times[regions == place])
    return strata
