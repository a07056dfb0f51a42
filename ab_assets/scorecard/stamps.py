"""Telling, without reading it, that a file is still the one that was written."""

from pathlib import Path
from typing import TypedDict

from ab_assets.fingerprints import quick_checksum


class Stamp(TypedDict):
    size: int
    changed: int  # the inode's time, which no program can set back
    checksum: str


def stamp_of(path: Path) -> Stamp:
    status = path.stat()
    return Stamp(size=status.st_size, changed=status.st_ctime_ns, checksum=quick_checksum(path.read_bytes()))


def verified(path: Path, stamp: Stamp) -> Stamp | None:
    """The file's stamp if it holds the same bytes, or None. It is read only if it was touched or copied."""
    try:
        status = path.stat()
        if (status.st_size, status.st_ctime_ns) == (stamp["size"], stamp["changed"]):
            return stamp
        found = stamp_of(path)
    except FileNotFoundError:
        return None
    return found if found["checksum"] == stamp["checksum"] else None
