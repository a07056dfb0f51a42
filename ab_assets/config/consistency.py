"""Rules that hold between keys of `ab.yaml`."""

import re
from collections.abc import Iterator
from itertools import permutations
from pathlib import Path

from ab_assets.config.experiment_rules import experiment_problems
from ab_assets.config.layout import Layout
from ab_assets.config.lookup_rules import lookup_problems
from ab_assets.config.models import ASSIGNMENTS, GLOBAL, Config
from ab_assets.config.names import Problem, twins
from ab_assets.config.source_rules import source_problems
from ab_assets.config.values import fold


def inconsistencies(config: Config, root: Path) -> Iterator[Problem]:
    yield from _regions(config)
    yield from source_problems(config)
    yield from _folders(config, Layout(root, config))
    yield from _tables(config)
    yield from lookup_problems(config)
    for section in ("regions", "sources", "experiments"):
        yield from twins((section,), getattr(config, section))
    for name, experiment in config.experiments.items():
        yield from experiment_problems(("experiments", name), experiment, config)


def _regions(config: Config) -> Iterator[Problem]:
    for name, region in config.regions.items():
        key = ("regions", name)
        if fold(name) == GLOBAL:
            yield key, "`global` is the name of the merge. Rename the region."
        if region.holds_rows == bool(region.summaries):
            yield key, "give either `data` (a folder of files) or `summaries` (a CSV of statistics)."
        if region.spark and region.engine != "spark":
            yield (*key, "spark"), "these settings need `engine: spark`. Add it."


def _folders(config: Config, layout: Layout) -> Iterator[Problem]:
    if config.exchange_is_url and not re.fullmatch(r"s3://[\w.-]+(/[^/?#]+)*/?", config.exchange):
        yield ("exchange",), "write a folder, or s3://bucket/prefix. Endpoint and keys go in the AWS_* variables."
    names = [name for name, region in config.regions.items() if region.holds_rows]
    data = {name: layout.data(name).resolve() for name in names}
    stores = {name: layout.store(name).resolve() for name in names}
    for name, other in permutations(names, 2):
        if data[name].is_relative_to(data[other]):
            yield ("regions", name, "data"), f"this lies inside the data of `{other}`. Give each region its own folder."
        elif stores[name].is_relative_to(data[other]) or stores[name].is_relative_to(stores[other]):
            yield ("regions", name, "store"), f"this lies inside a folder of `{other}`. Keep it in its own region."
    shared = [folder.resolve() for folder in (layout.exchange, layout.global_store, layout.dagster_home)]
    for name in names:
        own_data = [] if config.regions[name].bucket else [data[name]]
        if any(stores[name].is_relative_to(folder) or data[name].is_relative_to(folder) for folder in shared):
            yield ("regions", name), "its folders lie inside one that is shared with the merge. Move them out."
        elif any(folder.is_relative_to(stores[name]) for folder in own_data + shared):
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
