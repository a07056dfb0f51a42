"""The record of every file that has left a region, which `audit` shows."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import orjson


@dataclass(frozen=True)
class Export:
    """One file that the region wrote to the exchange."""

    at: str
    file: str  # its path or URL
    part: str  # manifest, statistics or distributions
    experiment: str | None
    day: str | None
    bytes: int
    checksum: str
    min_units: int
    min_segment_units: int
    labels: dict[str, list[str | None]]  # the values of each column that the parcel names


@dataclass(frozen=True)
class ExportLog:
    """JSON lines, only ever added to."""

    store: Path

    @property
    def path(self) -> Path:
        return self.store / "audit.jsonl"

    def add(self, exports: Sequence[Export]) -> None:
        """Call it before the files are written, so that no kill can hide one."""
        if exports:
            with self.path.open("ab") as log:
                # Each starts a line, even after one that a kill cut short.
                log.write(b"".join(b"\n" + orjson.dumps(export) for export in exports))
                log.flush()
                os.fsync(log.fileno())

    def read(self) -> list[Export]:
        exports = []
        for line in self.path.read_bytes().splitlines() if self.path.exists() else ():
            with suppress(orjson.JSONDecodeError):  # cut short, so its file was never written
                exports.append(Export(**orjson.loads(line)))
        return exports
