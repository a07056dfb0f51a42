"""Fingerprints: short names for definitions, inputs and file contents."""

import hashlib
import re

import orjson


def checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def fingerprint(*parts: object) -> str:
    """The same on every host for the same JSON-like values, whatever the order of their keys."""
    return checksum(orjson.dumps(parts, option=orjson.OPT_SORT_KEYS | orjson.OPT_NON_STR_KEYS))[:20]


def folder_name(name: str) -> str:
    """A plain name stands for itself; any other text becomes something that is safe in a path."""
    if re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]*", name):
        return name
    return f"{re.sub(r'[^A-Za-z0-9]+', '-', name).strip('-')}.{fingerprint(name)[:8]}".lstrip(".")
