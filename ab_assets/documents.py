"""Stored JSON documents, each marked with the version of its format."""

from pathlib import Path
from typing import Any

import orjson

from ab_assets.atomic import write_bytes
from ab_assets.errors import InputError

FORMAT = 1

Document = dict[str, Any]


def encode(document: Document) -> bytes:
    options = orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_NON_STR_KEYS
    return orjson.dumps({"format": FORMAT, **document}, default=list, option=options)


def decode(content: bytes, path: Path) -> Document:
    document: Document = orjson.loads(content)
    version = document.pop("format", None) if isinstance(document, dict) else None
    if version != FORMAT:
        raise InputError(
            f"{path} has format {version!r}, and this ab-assets reads format {FORMAT}. "
            "Install the same release on every host."
        )
    return document


def write(path: Path, document: Document) -> None:
    write_bytes(path, encode(document))


def read(path: Path) -> Document:
    """Empty when there is no such file."""
    try:
        return decode(path.read_bytes(), path)
    except FileNotFoundError:
        return {}
    except orjson.JSONDecodeError:
        raise DamagedError(f"{path} is not whole. Copy or restore it again.") from None


class DamagedError(InputError):
    """A document that is cut short or is not JSON."""
