"""The small types that keys of `ab.yaml` take. The loader hands over every scalar as the text that was typed."""

import re
from collections.abc import Callable
from datetime import date, timedelta
from importlib.resources import files
from pathlib import PurePosixPath
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, PlainValidator, StringConstraints, WithJsonSchema

from ab_assets.config import limits
from ab_assets.errors import did_you_mean

_NUMBER = r"(\d{1,15}(?:\.\d+)?)\s*"
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_BYTES = {"mb": 10**6, "gb": 10**9, "tb": 10**12, "mib": 2**20, "gib": 2**30, "tib": 2**40}


def fold(name: str) -> str:
    """Names of variants and columns match whatever their case or surrounding spaces."""
    return name.strip().casefold()


def _quantity(text: object, units: dict[str, int], mend: str) -> float:
    match = re.fullmatch(_NUMBER + r"([a-z]+)", fold(str(text)))
    if not match or match[2] not in units:
        raise ValueError(mend)
    return float(match[1]) * units[match[2]]


def _duration(text: object) -> timedelta:
    seconds = 0 if text == "0" else _quantity(text, _SECONDS, "write a number and a unit, such as 7d, 6h or 30m")
    if seconds > 3660 * 86400:
        raise ValueError("the longest span is 3660d")
    return timedelta(seconds=seconds)


def _window(value: object) -> tuple[timedelta, timedelta]:
    ends = value if isinstance(value, list) else ["0", value]
    if len(ends) != 2 or _duration(ends[0]) >= _duration(ends[1]):
        raise ValueError("write a length such as 7d, or a start and a later end such as [7d, 14d]")
    return _duration(ends[0]), _duration(ends[1])


def _memory(text: object) -> int:
    size = int(_quantity(text, _BYTES, "write a size such as 4GB or 512MB"))
    if size < 64 * 10**6:
        raise ValueError("give at least 64MB")
    return size


def _day(text: object) -> date:
    match = re.fullmatch(r"(\d{4})[-/](\d\d?)[-/](\d\d?)", str(text).strip())
    if not match or not 1970 <= int(match[1]) < 2200:
        raise ValueError("write a date from 1970 to 2199 as year-month-day, such as 2026-03-01")
    try:
        return date(*map(int, match.groups()))
    except ValueError:
        raise ValueError("there is no such day. Write it as year-month-day, such as 2026-03-01") from None


def _zone(name: str) -> str:
    zones = files("tzdata").joinpath("zones").read_text().split()
    if name not in zones:
        raise ValueError(f"write a zone such as UTC or Europe/Berlin.{did_you_mean(name, zones)}")
    return name


def _cap(value: object) -> float | str:
    text = fold(str(value))
    if re.fullmatch(r"p\d+(\.\d+)?", text) and 0 < float(text[1:]) < 100:
        return text
    if not re.fullmatch(r"\d+(\.\d+)?(e\+?\d\d?)?", text) or float(text) <= 0:
        raise ValueError("write a positive number such as 500, or a percentile such as p99")
    return float(text)


def _share(value: object) -> float:
    match = re.fullmatch(r"(\d*\.?\d+)\s*(%?)", str(value).strip())
    if not match or (share := float(match[1]) / (100 if match[2] else 1)) >= 1:
        raise ValueError("write a share below 100%, such as 1% or 0.01")
    return share


def _shards(value: object) -> int | str:
    text = fold(str(value))
    if text != "auto" and not (re.fullmatch(r"[0-9]{1,9}", text) and 1 <= int(text) <= limits.SHARDS):
        raise ValueError(f"write auto, or a number from 1 to {limits.SHARDS}")
    return text if text == "auto" else int(text)


def _pattern(text: str) -> str:
    path = PurePosixPath(text.replace("\\", "/"))
    if path.is_absolute() or ".." in path.parts or not path.parts:
        raise ValueError("files must lie inside the region's `data` folder: write a path relative to it, without `..`")
    if any("**" in part and part != "**" for part in path.parts):
        raise ValueError("`**` stands for whole folders: write it as in orders/**/*.csv")
    return str(path)


def _folder(text: str) -> str:
    path = PurePosixPath(text.replace("\\", "/"))
    if path.is_absolute() or ".." in path.parts or "://" in text or "*" in text:
        raise ValueError("write the path of one folder inside the region's `data`, such as lake/orders")
    return str(path)


def _key(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]*", name):
        raise ValueError("this name becomes part of an asset's key: use only letters, digits, `_` and `-`")
    return name


def _listed(value: object) -> object:
    return [value] if isinstance(value, str) else value


def _parsed(parse: Callable[[Any], object], *json_types: str) -> tuple[PlainValidator, WithJsonSchema]:
    return PlainValidator(parse), WithJsonSchema({"type": list(json_types)})


Text = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1),
    WithJsonSchema({"type": ["string", "number", "boolean"]}),
]
Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=limits.NAME_LENGTH)]
Key = Annotated[Name, AfterValidator(_key)]
Word = BeforeValidator(lambda value: fold(value) if isinstance(value, str) else value)
Names = Annotated[
    tuple[Name, ...],
    BeforeValidator(_listed),
    WithJsonSchema({"type": ["array", "string"], "items": {"type": ["string", "number"]}}),
]
Texts = Annotated[
    tuple[Text, ...],
    BeforeValidator(_listed),
    WithJsonSchema({"type": ["array", "string"], "items": {"type": "string"}}),
]
Patterns = Annotated[
    tuple[Annotated[Text, AfterValidator(_pattern)], ...],
    BeforeValidator(_listed),
    Field(min_length=1),
    WithJsonSchema({"type": ["string", "array"], "items": {"type": "string"}}),
]
Folder = Annotated[Text, AfterValidator(_folder)]
Weight = Annotated[float, BeforeValidator(lambda text: text.rstrip("% ") if isinstance(text, str) else text)]
Duration = Annotated[timedelta, *_parsed(_duration, "string", "integer")]
Window = Annotated[tuple[timedelta, timedelta], *_parsed(_window, "string", "array")]
Memory = Annotated[int, *_parsed(_memory, "string")]
Day = Annotated[date, *_parsed(_day, "string")]
Zone = Annotated[Text, AfterValidator(_zone)]
Cap = Annotated[float | str, *_parsed(_cap, "number", "string")]
Share = Annotated[float, *_parsed(_share, "number", "string")]
Shards = Annotated[int | Literal["auto"], *_parsed(_shards, "integer", "string")]
