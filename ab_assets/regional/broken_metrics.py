"""Metrics that are only shown and whose SQL cannot be computed. An experiment goes on without them."""

from dataclasses import replace
from typing import NamedTuple

from ab_assets.regional.inputs import Inputs


class Usable(NamedTuple):
    inputs: Inputs  # of the experiment without those metrics
    faults: list[str]  # what is wrong with them


def usable(inputs: Inputs) -> Usable:
    """Only a fault on the first day counts: one that begins later is a file's, and the stored scorecards must stay."""
    experiment, first = inputs.experiment, inputs.experiment.spec.start
    if not (faults := list(inputs.unusable_columns(first))):
        return Usable(inputs, [])

    def having(names: list[str]) -> Inputs:
        return Inputs(replace(experiment, metrics={name: experiment.metrics[name] for name in names}), inputs.tables)

    sound = [name for name in experiment.metrics if not any(having([name]).unusable_columns(first))]
    if not sound or any(experiment.role(name) for name in experiment.metrics if name not in sound):
        return Usable(inputs, [])  # then its faults stop it
    return Usable(having(sound), faults)
