"""From a file to a checked `Config`, or to an error that names key, line and mend."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from ab_assets.config.consistency import inconsistencies
from ab_assets.config.includes import Faults, add_includes
from ab_assets.config.models import Config
from ab_assets.config.names import Problem
from ab_assets.config.yaml_tree import KeyPath, YamlTree
from ab_assets.errors import InputError, did_you_mean

_MOST_SHOWN = 10
_MENDS = {
    "missing": "this key is required. Add it.",
    "dict_type": "write keys and values here, such as {{name: value}}.",
    "model_type": "write keys and values here, such as {{name: value}}.",
    "tuple_type": "write a list here, such as [a, b].",
    "string_type": "write one piece of text here. Put quotes around it if it holds brackets or a colon.",
    "too_long": "there are more than {max_length}, the limit. Remove some.",
    "string_too_long": "this is longer than the limit of {max_length} characters. Shorten it.",
    "string_too_short": "this is empty. Fill it in, or remove the key.",
    "int_parsing": "write a whole number here, in digits alone.",
    "float_parsing": "write a number here, with a point as its decimal mark.",
    "bool_parsing": "write true or false here.",
    "float_type": "write a number here.",
    "too_short": "give at least {min_length}.",
}


class Loaded(NamedTuple):
    config: Config
    tree: YamlTree
    faults: Faults


def load_config(path: Path, metric_problems: Callable[[Config], Iterable[Problem]]) -> Loaded:
    """An experiment or a metric with a mistake is left out, so that the rest goes on. Any other mistake raises.

    `metric_problems` brings the rules of the metric kinds, which this package does not know.
    """
    tree = YamlTree(path)
    values: Any = tree.load()
    patterns = _names(values, "include")
    faults = add_includes(tree, values, patterns) if patterns else {}
    found = {key: fault for key, fault in faults.items() if key[0] != "include"}
    while True:
        if any(len(key) < 2 or key[0] not in ("experiments", "metrics") for key in found):
            raise InputError(fault_text(faults))
        faults |= _leave_out(tree, values, found)
        if any(key[0] == "metrics" for key in faults) and not values["metrics"]:
            raise InputError(fault_text(faults))
        try:
            config = Config.model_validate(values)
            problems = list(inconsistencies(config, path.parent)) or list(metric_problems(config))
        except ValidationError as error:
            # A misspelt key also shows as a missing one, so it goes first.
            problems = list(map(_explain, sorted(error.errors(), key=lambda each: each["type"] != "extra_forbidden")))
        if not problems:
            return Loaded(config, tree, faults)
        found = {}
        for key, problem in problems:
            found[key[:2]] = "\n".join(filter(None, [found.get(key[:2]), tree.describe(key, problem)]))
        faults |= found


def fault_text(faults: Faults) -> str:
    return "\n".join(
        list(dict.fromkeys(line for fault in faults.values() for line in fault.splitlines()))[:_MOST_SHOWN]
    )


def _names(section: object, key: str) -> list[str]:
    """A list of names from values that are not checked yet."""
    value = section.get(key) if isinstance(section, dict) else None
    return [name.strip() for name in (value if isinstance(value, list) else [value]) if isinstance(name, str)]


def _leave_out(tree: YamlTree, values: dict[str, Any], faulty: Faults) -> Faults:
    """Removes them from `values`, and with a metric all that cannot do without it. Returns the faults of those."""
    followers: Faults = {}
    for (section, name), fault in faulty.items():
        values.get(str(section), {}).pop(name, None)
        if section != "metrics":
            continue
        for kind, key in (("experiments", "goals"), ("experiments", "guardrails"), ("metrics", "covariates")):
            for user, spec in _entries(values, kind):
                if name in _names(spec, key):
                    followers[kind, user] = f"{fault}\n{tree.describe((kind, user, key), f'this needs `{name}`.')}"
        for _, spec in _entries(values, "experiments"):
            if name in (shown := _names(spec, "metrics")):
                spec["metrics"] = [other for other in shown if other != name]
    return followers and followers | _leave_out(tree, values, followers)


def _entries(values: dict[str, Any], section: str) -> list[tuple[str, Any]]:
    return list(values[section].items()) if isinstance(values.get(section), dict) else []


def _explain(error: ErrorDetails) -> Problem:
    key = tuple(part for part in error["loc"] if part not in ("[key]", "<span>", "<measure>"))
    if error["type"] == "extra_forbidden":
        known = _keys_at(key[:-1])
        return key, "unknown key." + (did_you_mean(str(key[-1]), known) or f" The keys here are {', '.join(known)}.")
    if error["type"] == "dict_type" and key[-1:] == ("variants",):
        return key, "write each variant with its planned weight, such as {control: 50, new: 50}."
    if error["type"] in _MENDS:
        return key, _MENDS[error["type"]].format(**error.get("ctx", {}))
    message = error["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    return key, message if message.endswith("?") else message.rstrip(".") + "."


def _keys_at(key: KeyPath) -> list[str]:
    model: type[BaseModel] = Config
    parts = iter(key)
    for part in parts:
        if isinstance(part, int):
            continue
        annotation = model.model_fields[str(part)].annotation
        model = _sections_in(annotation)[0]
        if getattr(annotation, "__origin__", None) is dict:
            next(parts)
    return [field.alias or name for name, field in model.model_fields.items()]


def _sections_in(annotation: Any) -> list[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return [annotation]
    return [model for argument in get_args(annotation) for model in _sections_in(argument)]
