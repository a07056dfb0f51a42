"""Rules for lookups and named columns that hold between keys of `ab.yaml`."""

from collections.abc import Iterator

from ab_assets.config.models import ASSIGNMENTS, Config
from ab_assets.config.names import Problem, twins, unknown_name


def lookup_problems(config: Config) -> Iterator[Problem]:
    yield from twins(("lookups",), config.lookups)
    for name, lookup in config.lookups.items():
        yield from twins(("lookups", name, "columns"), lookup.columns)
        if lookup.time_format and not lookup.time:
            yield ("lookups", name, "time_format"), "this needs `time`. Name the column."
    for table_name, table in config.tables.items():
        key = (ASSIGNMENTS,) if table is config.assignments else ("sources", table_name)
        yield from twins((*key, "columns"), table.columns)
        for index, name in enumerate(table.lookups):
            if name not in config.lookups:
                yield (*key, "lookups", index), unknown_name("lookup", name, config.lookups)
            elif config.lookups[name].time and not table.time:
                yield (*key, "lookups", index), f"`{name}` is matched by day, so this table needs `time`. Name it."
