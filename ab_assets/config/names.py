"""Checks of names that several parts of `ab.yaml` share."""

from collections.abc import Collection, Iterable, Iterator

from ab_assets.config.models import Config
from ab_assets.config.values import fold
from ab_assets.config.yaml_tree import KeyPath
from ab_assets.errors import did_you_mean

Problem = tuple[KeyPath, str]


def unknown_name(what: str, name: str, known: Collection[str]) -> str:
    hint = did_you_mean(name, known) or f" There are: {', '.join(list(known)[:20]) or 'none'}."
    return f"there is no {what} `{name}`.{hint}"


def twins(key: KeyPath, names: Iterable[str]) -> Iterator[Problem]:
    seen: dict[str, str] = {}
    for name in names:
        if fold(name) in seen:
            yield (*key, name), f"`{name}` and `{seen[fold(name)]}` are the same name but for case. Rename one."
        seen[fold(name)] = name


def is_id_column(column: str, config: Config) -> bool:
    ids = [config.unit, *(table.unit for table in config.tables.values())]
    ids += [experiment.unit for experiment in config.experiments.values()]
    return fold(column).strip('"') in {fold(name) for name in ids if name}
