"""Stored JSON documents, each marked with the version of its format."""

from pathlib import Path
from typing import Any

import orjson

from ab_assets.atomic import write_bytes
from ab_assets.errors import InputError
from ab_assets.fingerprints import quick_checksum

FORMAT = 2
Document = dict[str, Any]
_SEAL = b',"xxh3":"%s"}'
_SEAL_SIZE = len(_SEAL % quick_checksum(b"").encode())


class DamagedError(InputError):
    """A stored file that is cut short, or does not match its checksum."""


def encode(document: Document) -> bytes:
    """The document as JSON, with this release's format number."""
    options = orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_NON_STR_KEYS
    return orjson.dumps({"format": FORMAT, **document}, default=list, option=options)


def decode(content: bytes, path: Path | str) -> Document:
    """The document without its format number, which must be one that this release reads."""
    return _without_format(orjson.loads(content), path)


def _without_format(document: Any, path: Path | str) -> Document:
    version = document.pop("format", None) if isinstance(document, dict) else None
    if version not in range(1, FORMAT + 1):
        raise InputError(
            f"{path} has format {version!r}, and this ab-assets reads formats 1 to {FORMAT}. "
            "Install the same release on every host."
        )
    return dict(document)


def seal(document: Document) -> bytes:
    """The document as JSON whose last field is the checksum of all before it."""
    body = encode(document)[:-1]
    return body + _SEAL % quick_checksum(body).encode()


def unseal(content: bytes, path: Path | str) -> Document:
    """Checks and decodes what `seal` made. Format 1 had no checksum."""
    try:
        document = orjson.loads(content)
    except orjson.JSONDecodeError:
        raise DamagedError(f"{path} is not whole. Copy or restore it again.") from None
    if isinstance(document, dict) and (content[-_SEAL_SIZE:].startswith(_SEAL[:8]) or document.get("format") == FORMAT):
        if content[-_SEAL_SIZE:] != _SEAL % quick_checksum(content[:-_SEAL_SIZE]).encode():
            raise DamagedError(f"{path} does not match its checksum. Copy or restore it again.")
        del document["xxh3"]
    return _without_format(document, path)


def write(path: Path, document: Document, *, durable: bool = True) -> None:
    write_bytes(path, seal(document), durable=durable)


def read(path: Path) -> Document:
    """The document in that file, or an empty one when there is no such file."""
    try:
        return unseal(path.read_bytes(), path)
    except FileNotFoundError:
        return {}


def read_if_whole(path: Path) -> Document:
    """Like `read`, for a document that can be made again: a damaged one counts as absent."""
    try:
        return read(path)
    except DamagedError:
        return {}
