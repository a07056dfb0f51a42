"""An experiment's saved per-unit state. A checkpoint's name says which rows it holds, so none is ever stale."""

from collections.abc import Iterator
from datetime import date
from pathlib import Path
from typing import NamedTuple

from ab_assets.metrics.measures import Measure
from ab_assets.regional.inputs import Inputs


class _Name(NamedTuple):
    measure: str
    day: str
    version: str
    shards: str
    shard: str


class Checkpoints:
    def __init__(self, folder: Path, inputs: Inputs) -> None:
        self.folder, self.inputs = folder, inputs

    def _version(self, measure: Measure, day: date) -> str:
        tables = self.inputs.experiment.first_days_read([measure])
        return self.inputs.version(day, [measure], [self.inputs.tables[name].plan.meaning for name in tables])

    def path(self, measure: Measure, day: date, shard: int, shards: int) -> Path:
        return self.folder / ".".join(
            (measure.fingerprint, str(day), self._version(measure, day), str(shards), str(shard))
        )

    def _saved(self) -> Iterator[_Name]:
        names = (path.name.split(".") for path in self.folder.glob("*"))
        return (_Name(*parts) for parts in names if len(parts) == len(_Name._fields))

    def shards(self) -> int:
        return max((int(name.shards) for name in self._saved()), default=0)

    def latest(self, shards: int, before: date = date.max) -> dict[Measure, date]:
        measures = {measure.fingerprint: measure for measure in self.inputs.experiment.measures}
        saved = {(name.day, name.measure, name.version) for name in self._saved() if int(name.shards) == shards}
        return {
            measures[key]: day
            for text, key, version in sorted(saved)
            if key in measures
            and (day := date.fromisoformat(text)) < before
            and version == self._version(measures[key], day)
        }

    def sweep(self, shards: int) -> None:
        stems = {self.path(measure, day, 0, shards).stem for measure, day in self.latest(shards).items()}
        for path in self.folder.glob("*"):
            if path.stem not in stems:
                path.unlink()
