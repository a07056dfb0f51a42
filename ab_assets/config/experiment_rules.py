"""Rules that hold between the keys of one experiment, and between it and the rest of `ab.yaml`."""

from collections.abc import Iterator
from datetime import date, datetime, time

from ab_assets.config import limits
from ab_assets.config.experiments import ExperimentConfig, PhaseConfig
from ab_assets.config.metrics import EventConfig
from ab_assets.config.models import ASSIGNMENTS, Config
from ab_assets.config.names import Problem, is_id_column, twins, unknown_name
from ab_assets.config.yaml_tree import KeyPath

_NO_WEIGHT = "every weight is 0. Write the planned split, such as {control: 50, new: 50}."


def experiment_problems(key: KeyPath, experiment: ExperimentConfig, config: Config) -> Iterator[Problem]:
    if experiment.end and experiment.end < experiment.start:
        yield (*key, "end"), "this is before `start`. Correct one of them."
    if experiment.end and (experiment.end - experiment.start).days >= limits.DAYS:
        yield (*key, "end"), f"an experiment runs for at most {limits.DAYS} days. End it sooner."
    if experiment.enrol_until and not experiment.start <= experiment.enrol_until <= (experiment.end or date.max):
        yield (*key, "enrol_until"), "this must lie from `start` to `end`. Correct it."
    if not any(experiment.variants.values()):
        yield (*key, "variants"), _NO_WEIGHT
    yield from twins((*key, "variants"), experiment.variants)
    for listing in ("goals", "guardrails", "metrics", "regions"):
        what, known = ("region", config.regions) if listing == "regions" else ("metric", config.metrics)
        for index, name in enumerate(getattr(experiment, listing) or ()):
            if name not in known:
                yield (*key, listing, index), unknown_name(what, name, known)
    for column in experiment.segments:
        if is_id_column(column, config):
            yield (*key, "segments"), "ids may not leave their region. Segment by another column."
    for index, phase in enumerate(experiment.phases):
        yield from _phase_problems((*key, "phases", index), phase, experiment, config)
    if experiment.trigger:
        yield from _trigger_problems((*key, "trigger"), experiment.trigger, config)


def _phase_problems(
    key: KeyPath, phase: PhaseConfig, experiment: ExperimentConfig, config: Config
) -> Iterator[Problem]:
    for name in phase.variants:
        if name not in experiment.variants:
            yield (*key, "variants", name), unknown_name("variant", name, experiment.variants)
    if not any(phase.variants.values()):
        yield (*key, "variants"), _NO_WEIGHT
    for index, name in enumerate(phase.regions or ()):
        if name not in config.regions:
            yield (*key, "regions", index), unknown_name("region", name, config.regions)
    untimed = config.assignments and not config.assignments.time
    if untimed and phase.since.replace(tzinfo=None) > datetime.combine(experiment.start, time()):
        yield (*key, "from"), "a phase that begins after `start` needs a `time` column on `assignments`. Add it."


def _trigger_problems(key: KeyPath, trigger: EventConfig, config: Config) -> Iterator[Problem]:
    table = config.tables.get(trigger.source or ASSIGNMENTS)
    if not trigger.source and not trigger.where:
        yield key, "say at which row a unit enters, with `source` or `where`."
    elif trigger.source and trigger.source not in config.sources:
        yield (*key, "source"), unknown_name("source", trigger.source, config.sources)
    elif table and not table.time:
        yield key, f"this needs dated rows. Give `{trigger.source or ASSIGNMENTS}` a `time` column."
