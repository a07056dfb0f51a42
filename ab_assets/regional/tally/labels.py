"""The limit on the values of a column that says something of a unit."""

from ab_assets.boundary.parcel import Tally
from ab_assets.metrics.experiment import Experiment
from ab_assets.regional.tally import enrolment


def refuse_many_labels(experiment: Experiment, tally: Tally) -> None:
    for metric in tally.metrics.values():
        for column in experiment.segments:
            count = sum(cell[0] == column for cell in metric.cells if cell)
            enrolment.refuse_many_labels(count, experiment, column)
