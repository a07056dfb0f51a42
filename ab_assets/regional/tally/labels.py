"""The limits on the values of a column that says something of a unit."""

import numpy as np

from ab_assets.boundary.parcel import Tally
from ab_assets.config import limits
from ab_assets.errors import InputError
from ab_assets.metrics.experiment import Experiment
from ab_assets.metrics.metric import Labels, Metric
from ab_assets.metrics.summary import dummies_of


def used_labels(labels: Labels, experiment: Experiment, column: str) -> Labels:
    """Without the texts that no unit has."""
    is_used = np.bincount(labels.places, minlength=1) > 0
    used = np.flatnonzero(is_used)
    if column in experiment.grouping_columns:
        _refuse_many_values(len(used), experiment, column)
    places = (np.cumsum(is_used) - 1).astype(np.min_scalar_type(len(used)))
    return Labels(places[labels.places], [labels.texts[place] for place in used.tolist()])


def refuse_many_labels(experiment: Experiment, tally: Tally) -> None:
    """For the shards together, each of which may be within the limits."""
    for key, metric in tally.metrics.items():
        refuse_many_dummies(len(dummies_of(metric.cells[None])), experiment.summarised[key])
        for column in experiment.segments:
            _refuse_many_values(sum(cell[0] == column for cell in metric.cells if cell), experiment, column)


def _refuse_many_values(count: int, experiment: Experiment, column: str) -> None:
    if count > limits.LABELS:
        raise InputError(
            f"experiments.{experiment.name}: column `{column}` has more than {limits.LABELS} values, the limit for "
            "segments and batches. Use a coarser column."
        )


def refuse_many_dummies(count: int, metric: Metric) -> None:
    if count > limits.DUMMIES:
        raise InputError(
            f"metrics.{metric.name}.covariates: its columns have more than {limits.DUMMIES} values that are not "
            "numbers, the limit. Use coarser columns."
        )
