"""An experiment's saved per-unit state. A checkpoint's name says which rows it holds, so none is ever stale."""

from collections.abc import Iterator
from datetime import date
from pathlib import Path
from typing import NamedTuple

from ab_assets.metrics.readings import Reading
from ab_assets.regional.inputs import Inputs


class _Name(NamedTuple):
    reading: str
    day: str
    token: str
    shards: str
    shard: str


class Checkpoints:
    def __init__(self, folder: Path, inputs: Inputs) -> None:
        self.folder, self.inputs = folder, inputs

    def _token(self, reading: Reading, day: date) -> str:
        return self.inputs.token(day, [reading], self.inputs.tables[reading.table].plan.meaning)

    def path(self, reading: Reading, day: date, shard: int, shards: int) -> Path:
        return self.folder / ".".join(
            (reading.fingerprint, str(day), self._token(reading, day), str(shards), str(shard))
        )

    def _saved(self) -> Iterator[_Name]:
        names = (path.name.split(".") for path in self.folder.glob("*"))
        return (_Name(*parts) for parts in names if len(parts) == len(_Name._fields))

    def shards(self) -> int:
        return max((int(name.shards) for name in self._saved()), default=0)

    def latest(self, shards: int, before: date = date.max) -> dict[Reading, date]:
        readings = {reading.fingerprint: reading for reading in self.inputs.study.readings}
        saved = {(name.day, name.reading, name.token) for name in self._saved() if int(name.shards) == shards}
        return {
            readings[key]: day
            for text, key, token in sorted(saved)
            if key in readings
            and (day := date.fromisoformat(text)) < before
            and token == self._token(readings[key], day)
        }

    def sweep(self, shards: int) -> None:
        stems = {self.path(reading, day, 0, shards).stem for reading, day in self.latest(shards).items()}
        for path in self.folder.glob("*"):
            if path.stem not in stems:
                path.unlink()
