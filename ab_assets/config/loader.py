"""From a file to a checked `Config`, or to an error that names key, line and mend."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from ab_assets.config.consistency import inconsistencies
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


def load_config(path: Path, metric_problems: Callable[[Config], Iterable[Problem]]) -> tuple[Config, YamlTree]:
    """`metric_problems` brings the rules of the metric kinds, which this package does not know."""
    tree = YamlTree(path)
    try:
        config = Config.model_validate(tree.load())
        problems = list(inconsistencies(config, path.parent)) or list(metric_problems(config))
    except ValidationError as error:
        # A misspelt key also shows as a missing one, so it goes first.
        errors = sorted(error.errors(), key=lambda details: details["type"] != "extra_forbidden")
        problems = [_explain(details) for details in errors[:_MOST_SHOWN]]
    if problems:
        raise InputError("\n".join(tree.describe(*problem) for problem in problems[:_MOST_SHOWN]))
    return config, tree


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
