"""What would leave a region under its rules: for `check`, before anything does."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from ab_assets.boundary.groups import refuse_nearly_unique
from ab_assets.boundary.policy import Floors, named_columns
from ab_assets.config.values import fold
from ab_assets.errors import InputError
from ab_assets.metrics.covariates import is_number
from ab_assets.metrics.experiment import Experiment
from ab_assets.metrics.metric import BY_UNIT, Labels, Metric
from ab_assets.metrics.ratio import Ratio
from ab_assets.onboarding.census import Census
from ab_assets.regional.keys import Keys
from ab_assets.regional.store.facts import Rows
from ab_assets.regional.tally.enrolment import arm_of


@dataclass(frozen=True)
class Preview:
    """One experiment in one region."""

    min_units: int
    min_segment_units: int
    fields: dict[str, list[str]]  # by metric
    labels: dict[str, list[str] | None]  # by column: the values with enough units; None where the files do not tell

    def lines(self) -> Iterator[str]:
        by_fields: dict[str, list[str]] = {}
        for metric, fields in self.fields.items():
            by_fields.setdefault(", ".join(fields), []).append(metric)
        yield from (f"{', '.join(metrics)}: {fields}" for fields, metrics in by_fields.items())
        for column, labels in self.labels.items():
            named = "any with enough units" if labels is None else ", ".join(labels) or "none has enough units"
            yield f"values of `{column}`: {named}"


def preview(
    experiment: Experiment, floors: Floors, census: Census | None, rows_with: Callable[[str], Iterable[Rows]]
) -> Preview:
    """`rows_with` reads the assignments with one column. Raises `InputError` if a column is nearly unique.

    The values are the most that can leave today: a metric pools more of them where few units have a non-zero value.
    """
    arms = None if census is None else _arms(experiment, census)
    try:
        labels = {
            column: _labels(experiment, column, floors, arms, rows_with(column)) if arms else None
            for column in named_columns(experiment)
        }
    except InputError as error:
        raise InputError(f"experiments.{experiment.name}: {error}") from None
    fields = {name: _fields(metric) for name, metric in experiment.metrics.items()}
    return Preview(floors.min_units, floors.min_segment_units, fields, labels)


def _fields(metric: Metric) -> list[str]:
    if metric.has_distribution:
        return ["units", "rows by rounded value"]
    fields = ["units", "means", "co-moments"]
    if metric.batch and metric.batch != BY_UNIT:
        return [*fields, f"successes and trials by {metric.batch}"]
    return [*fields, "units by successes and by trials"] if metric.batch and isinstance(metric, Ratio) else fields


def _arms(experiment: Experiment, census: Census) -> list[Keys]:
    """The units of each declared variant that has any."""
    groups = census.get(None, census.get(fold(experiment.name), {})).values()
    return [group.keys for group in groups if arm_of(group.name, experiment.variants) >= 0 and group.units]


def _labels(experiment: Experiment, column: str, floors: Floors, arms: list[Keys], rows: Iterable[Rows]) -> list[str]:
    codes: dict[str | None, int] = {None: 0}
    of_units = [np.zeros(len(keys), np.intp) for keys in arms]
    for batch in rows:
        (labels,) = batch.columns.values()
        assert isinstance(labels, Labels)
        own = np.array([codes.setdefault(text, len(codes)) for text in labels.texts], np.intp)[labels.places]
        for keys, found in zip(arms, of_units, strict=True):
            places = keys.searchsorted(batch.keys).clip(max=len(keys) - 1)
            matched = keys[places] == batch.keys
            if batch.experiments:
                is_own = np.array([fold(name or "") == fold(experiment.name) for name in batch.experiments.texts])
                matched &= is_own[batch.experiments.places]
            found[places[matched]] = own[matched]
    units = np.array([np.bincount(found, minlength=len(codes)) for found in of_units])
    # A covariate's numbers leave only as a mean and co-moments.
    named = np.array([bool(text) and (column in experiment.grouping_columns or not is_number(text)) for text in codes])
    totals = units.sum(axis=0)[named]
    refuse_nearly_unique(column, int(np.count_nonzero(totals)), int(totals.sum()), floors)
    enough = (units.max(axis=0) if floors.min_segment_units == 1 else units.min(axis=0)) >= floors.min_segment_units
    return sorted(str(text) for text, leaves in zip(codes, (named & enough).tolist(), strict=True) if leaves)
