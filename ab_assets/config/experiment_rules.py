"""Rules that hold between the keys of one experiment, and between it and the rest of `ab.yaml`."""

from collections.abc import Iterator
from datetime import date

from ab_assets.config import limits
from ab_assets.config.experiments import ExperimentConfig
from ab_assets.config.models import Config
from ab_assets.config.names import Problem, is_id_column, twins, unknown_name
from ab_assets.config.yaml_tree import KeyPath


def experiment_problems(key: KeyPath, experiment: ExperimentConfig, config: Config) -> Iterator[Problem]:
    if experiment.end and experiment.end < experiment.start:
        yield (*key, "end"), "this is before `start`. Correct one of them."
    if experiment.end and (experiment.end - experiment.start).days >= limits.DAYS:
        yield (*key, "end"), f"an experiment runs for at most {limits.DAYS} days. End it sooner."
    if experiment.enrol_until and not experiment.start <= experiment.enrol_until <= (experiment.end or date.max):
        yield (*key, "enrol_until"), "this must lie from `start` to `end`. Correct it."
    if not any(experiment.variants.values()):
        yield (*key, "variants"), "every weight is 0. Write the planned split, such as {control: 50, new: 50}."
    yield from twins((*key, "variants"), experiment.variants)
    for listing in ("goals", "guardrails", "metrics", "regions"):
        what, known = ("region", config.regions) if listing == "regions" else ("metric", config.metrics)
        for index, name in enumerate(getattr(experiment, listing) or ()):
            if name not in known:
                yield (*key, listing, index), unknown_name(what, name, known)
    for column in experiment.segments:
        if is_id_column(column, config):
            yield (*key, "segments"), "ids may not leave their region. Segment by another column."
