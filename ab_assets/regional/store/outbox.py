"""The parcels that a region has made for one experiment. It keeps them, so as to export them again when asked."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import date
from pathlib import Path

from ab_assets import documents
from ab_assets.atomic import write_bytes
from ab_assets.boundary.encoding import decode, encode
from ab_assets.boundary.exchange import Part
from ab_assets.boundary.parcel import Parcel, Tally
from ab_assets.boundary.parcel_files import ParcelFiles
from ab_assets.boundary.policy import Floors
from ab_assets.boundary.release import labels_in, release
from ab_assets.fingerprints import checksum, folder_name
from ab_assets.metrics.experiment import Experiment

_SUFFIXES = {"statistics": "json", "distributions": "parquet"}


@dataclass
class Record:
    version: str | None  # of the rows and definitions that it was made from; None asks for it to be made again
    checksums: dict[Part, str]
    metrics: dict[str, str] = field(default_factory=dict)  # a version for each, so that an edit spares the others
    labels: dict[str, list[str | None]] = field(default_factory=dict)  # the values of each column that it names

    @property
    def id(self) -> str:
        return self.checksums["statistics"]


class Outbox:
    """Parcels that were made under other floors, or by format 1, count as not made."""

    def __init__(self, store: Path, experiment: Experiment, floors: Floors) -> None:
        self.experiment, self.floors = experiment, floors
        self.folder = store / "parcels" / folder_name(experiment.name)
        saved = documents.read_if_whole(self.folder / "index.json")
        if saved.get("floors") != vars(floors):
            saved = {}
        self.records = {date.fromisoformat(day): Record(**record) for day, record in saved.get("days", {}).items()}
        self.failure: tuple[str, str] | None = saved.get("failure")  # the version that it failed on, and why

    def _path(self, digest: str, part: Part) -> Path:
        # Named by content, so that the index never points to a file that was overwritten.
        return self.folder / f"{digest}.{_SUFFIXES[part]}"

    def put(self, parcel: Parcel, version: str, metrics: dict[str, str]) -> None:
        files = encode(parcel, self.experiment)
        parts: dict[Part, bytes | None] = {"statistics": files.statistics, "distributions": files.distributions}
        record = Record(version, {}, metrics, labels_in(parcel, self.experiment))
        for part, content in parts.items():
            if content:
                record.checksums[part] = checksum(content)
                write_bytes(self._path(record.checksums[part], part), content, durable=False)
        self.records[parcel.day] = record

    def put_tally(self, region: str, day: date, tally: Tally, version: str, metrics: dict[str, str]) -> None:
        """Keeps what may leave of a tally. Metrics that it lacks come from the day's last parcel, if that is whole.

        One that has no version in `metrics` could not be computed, and is omitted.
        """
        parcel = release(self.experiment, region, day, tally, self.floors)
        with suppress(documents.DamagedError):  # the day then stays stale, in all its metrics
            if parcel.tally and (broken := sorted(self.experiment.summarised.keys() - metrics.keys())):
                parcel = replace(parcel, omitted=parcel.omitted | dict.fromkeys(broken, "unsupplied"))
            if parcel.tally and (spared := metrics.keys() - tally.metrics.keys()):
                parcel = _with_metrics_of(self.get(day), spared, parcel)
            self.put(parcel, version, metrics)

    def content(self, day: date, part: Part) -> bytes | None:
        """None for a part that the parcel does not have. A damaged one raises `DamagedError`, and becomes stale."""
        digest = self.records[day].checksums.get(part)
        if digest is None:
            return None
        path = self._path(digest, part)
        content = path.read_bytes() if path.exists() else b""
        if checksum(content) != digest:
            self.invalidate([day])
            raise documents.DamagedError(f"{path} is damaged. Run again, and it is made anew.")
        return content

    def get(self, day: date) -> Parcel:
        files = ParcelFiles(self.content(day, "statistics") or b"", self.content(day, "distributions"))
        return decode(files, self.experiment, self._path(files.id, "statistics"))

    def invalidate(self, days: Collection[date]) -> None:
        for day in self.records.keys() & days:
            self.records[day].version, self.records[day].metrics = None, {}
        self.failure = None
        self.save()

    def keep_only(self, days: Collection[date]) -> None:
        """Drops the parcels of all other days."""
        if self.records.keys() - days:
            self.records = {day: record for day, record in self.records.items() if day in days}
            self.save()

    def save(self) -> None:
        index = {"floors": self.floors, "days": self.records, "failure": self.failure}
        documents.write(self.folder / "index.json", index)
        used = {"index", *(digest for record in self.records.values() for digest in record.checksums.values())}
        for path in self.folder.iterdir():
            if path.stem not in used:
                path.unlink()


def _with_metrics_of(old: Parcel, keys: set[str], new: Parcel) -> Parcel:
    assert old.tally and new.tally  # the same units, so neither is withheld
    metrics = new.tally.metrics | {key: old.tally.metrics[key] for key in keys & old.tally.metrics.keys()}
    omitted = new.omitted | {key: old.omitted[key] for key in keys & old.omitted.keys()}
    return replace(new, tally=replace(new.tally, metrics=metrics), omitted=dict(sorted(omitted.items())))
