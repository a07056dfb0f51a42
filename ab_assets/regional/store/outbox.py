"""The parcels that a region has made for one experiment. It keeps them, so as to export them again when asked."""

from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path

from ab_assets import documents
from ab_assets.atomic import write_bytes
from ab_assets.boundary.encoding import ParcelFiles, decode, distributions_checksum, encode
from ab_assets.boundary.exchange import Part
from ab_assets.boundary.parcel import Parcel
from ab_assets.fingerprints import checksum, folder_name
from ab_assets.metrics.experiment import Experiment


@dataclass
class Record:
    version: str | None  # of the rows and definitions that it was made from; None asks for it to be made again
    checksums: dict[Part, str]
    metrics: dict[str, str] = field(default_factory=dict)  # a version for each, so that an edit spares the others

    @property
    def id(self) -> str:
        return self.checksums["statistics"]


class Outbox:
    def __init__(self, store: Path, experiment: Experiment) -> None:
        self.experiment = experiment
        self.folder = store / "parcels" / folder_name(experiment.name)
        saved = documents.read_if_whole(self.folder / "index.json")
        self.records = {
            # Format 1 has no `version`, so its parcels are made again.
            date.fromisoformat(day): Record(record.get("version"), record["checksums"], record["metrics"])
            for day, record in saved.get("days", {}).items()
        }
        self.failure: tuple[str, str] | None = saved.get("failure")  # the version that it failed on, and why

    def _path(self, digest: str) -> Path:
        # Named by content, so that the index never points to a file that was overwritten.
        return self.folder / f"{digest}.json"

    def put(self, parcel: Parcel, version: str, metrics: dict[str, str]) -> None:
        files = encode(parcel, self.experiment)
        record = Record(version, {"statistics": files.id}, metrics)
        write_bytes(self._path(files.id), files.statistics, durable=False)
        if files.distributions and (digest := distributions_checksum(files.statistics, self.folder)):
            record.checksums["distributions"] = digest
            write_bytes(self._path(digest), files.distributions, durable=False)
        self.records[parcel.day] = record

    def content(self, day: date, part: Part) -> bytes | None:
        """None for a part that the parcel does not have."""
        digest = self.records[day].checksums.get(part)
        if digest is None:
            return None
        content = self._path(digest).read_bytes() if self._path(digest).exists() else b""
        if checksum(content) != digest:
            self.invalidate([day])
            raise documents.DamagedError(f"{self._path(digest)} is damaged. Run again, and it is made anew.")
        return content

    def get(self, day: date) -> Parcel:
        files = ParcelFiles(self.content(day, "statistics") or b"", self.content(day, "distributions"))
        return decode(files, self.experiment, self._path(files.id))

    def invalidate(self, days: list[date]) -> None:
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
        documents.write(self.folder / "index.json", {"days": self.records, "failure": self.failure})
        used = {"index", *(digest for record in self.records.values() for digest in record.checksums.values())}
        for path in self.folder.iterdir():
            if path.stem not in used:
                path.unlink()
