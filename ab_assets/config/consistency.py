"""Rules that hold between keys of `ab.yaml`."""

from collections.abc import Collection, Iterable, Iterator
from datetime import date
from itertools import permutations
from pathlib import Path

from ab_assets.config import limits
from ab_assets.config.experiments import ExperimentConfig
from ab_assets.config.layout import Layout
from ab_assets.config.models import ASSIGNMENTS, GLOBAL, Config
from ab_assets.config.values import fold
from ab_assets.config.yaml_tree import KeyPath
from ab_assets.errors import did_you_mean

Problem = tuple[KeyPath, str]


def unknown_name(what: str, name: str, known: Collection[str]) -> str:
    hint = did_you_mean(name, known) or f" There are: {', '.join(list(known)[:20]) or 'none'}."
    return f"there is no {what} `{name}`.{hint}"


def inconsistencies(config: Config, root: Path) -> Iterator[Problem]:
    yield from _regions(config)
    yield from _folders(config, Layout(root, config))
    yield from _tables(config)
    for section in ("regions", "sources", "experiments"):
        yield from _twins((section,), getattr(config, section))
    for name, experiment in config.experiments.items():
        yield from _experiment(("experiments", name), experiment, config)


def _twins(key: KeyPath, names: Iterable[str]) -> Iterator[Problem]:
    seen: dict[str, str] = {}
    for name in names:
        if fold(name) in seen:
            yield (*key, name), f"`{name}` and `{seen[fold(name)]}` are the same name but for case. Rename one."
        seen[fold(name)] = name


def _regions(config: Config) -> Iterator[Problem]:
    for name, region in config.regions.items():
        key = ("regions", name)
        if fold(name) == GLOBAL:
            yield key, "`global` is the name of the merge. Rename the region."
        if bool(region.data) == bool(region.summaries):
            yield key, "give either `data` (a folder of files) or `summaries` (a CSV of statistics)."
        if region.spark and region.engine != "spark":
            yield (*key, "spark"), "these settings need `engine: spark`. Add it."


def _folders(config: Config, layout: Layout) -> Iterator[Problem]:
    names = [name for name, region in config.regions.items() if region.data]
    data = {name: layout.data(name).resolve() for name in names}
    stores = {name: layout.store(name).resolve() for name in names}
    for name, other in permutations(names, 2):
        if data[name].is_relative_to(data[other]):
            yield ("regions", name, "data"), f"this lies inside the data of `{other}`. Give each region its own folder."
        elif stores[name].is_relative_to(data[other]) or stores[name].is_relative_to(stores[other]):
            yield ("regions", name, "store"), f"this lies inside a folder of `{other}`. Keep it in its own region."
    shared = [folder.resolve() for folder in (layout.exchange, layout.global_store, layout.dagster_home)]
    for name in names:
        if any(stores[name].is_relative_to(folder) or data[name].is_relative_to(folder) for folder in shared):
            yield ("regions", name), "its folders lie inside one that is shared with the merge. Move them out."
        elif any(folder.is_relative_to(stores[name]) for folder in (data[name], *shared)):
            yield ("regions", name, "store"), "the store needs a folder of its own, such as .ab/store in `data`."


def _tables(config: Config) -> Iterator[Problem]:
    if config.reads_rows and not config.assignments:
        yield (ASSIGNMENTS,), "this key is required. Add it, with `files` and `variant`."
    for name, table in config.tables.items():
        key = (ASSIGNMENTS,) if table is config.assignments else ("sources", name)
        if table.time_format and not table.time:
            yield (*key, "time_format"), "this needs `time`. Name the column."
        if not config.unit and (table.unit or name in config.sources):
            yield key, "rows are matched to units by id. Name the id column in the top-level key `unit`."
    for name in config.sources:
        if fold(name) == ASSIGNMENTS:
            yield ("sources", name), "this is the name of the assignments table. Rename the source."


def _experiment(key: KeyPath, experiment: ExperimentConfig, config: Config) -> Iterator[Problem]:
    if experiment.end and experiment.end < experiment.start:
        yield (*key, "end"), "this is before `start`. Correct one of them."
    if experiment.end and (experiment.end - experiment.start).days >= limits.DAYS:
        yield (*key, "end"), f"an experiment runs for at most {limits.DAYS} days. End it sooner."
    if experiment.enrol_until and not experiment.start <= experiment.enrol_until <= (experiment.end or date.max):
        yield (*key, "enrol_until"), "this must lie from `start` to `end`. Correct it."
    if not any(experiment.variants.values()):
        yield (*key, "variants"), "every weight is 0. Write the planned split, such as {control: 50, new: 50}."
    yield from _twins((*key, "variants"), experiment.variants)
    for listing in ("goals", "guardrails", "metrics", "regions"):
        what, known = ("region", config.regions) if listing == "regions" else ("metric", config.metrics)
        for index, name in enumerate(getattr(experiment, listing) or ()):
            if name not in known:
                yield (*key, listing, index), unknown_name(what, name, known)
    for column in experiment.segments:
        if is_id_column(column, config):
            yield (*key, "segments"), "ids may not leave their region. Segment by another column."


def is_id_column(column: str, config: Config) -> bool:
    ids = [config.unit, *(table.unit for table in config.tables.values())]
    return fold(column).strip('"') in {fold(name) for name in ids if name}
