"""Fingerprints: short names for definitions, inputs and file contents."""

import hashlib
import re

import orjson
import xxhash


def checksum(content: bytes) -> str:
    """The SHA-256 of some bytes, for files that other systems write or check."""
    return hashlib.sha256(content).hexdigest()


def quick_checksum(content: bytes | memoryview) -> str:
    """A checksum that finds damage, not forgery, at the speed of memory."""
    return xxhash.xxh3_128_hexdigest(content)


def fingerprint(*parts: object) -> str:
    """A short hash of JSON-like values: the same on every host, whatever the order of their keys."""
    return checksum(orjson.dumps(parts, option=orjson.OPT_SORT_KEYS | orjson.OPT_NON_STR_KEYS))[:20]


def folder_name(name: str) -> str:
    """A plain name stands for itself; any other text becomes something that is safe in a path."""
    if re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]*", name):
        return name
    return f"{re.sub(r'[^A-Za-z0-9]+', '-', name).strip('-')}.{fingerprint(name)[:8]}".lstrip(".")
