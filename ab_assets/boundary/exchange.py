"""The one folder that regions and the merge share. Each region writes its own subfolder, and the merge `global/`."""

from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Literal

from ab_assets import documents
from ab_assets.boundary.encoding import ParcelFiles, distributions_checksum
from ab_assets.config.calendar import microseconds, now
from ab_assets.config.models import GLOBAL, Config
from ab_assets.documents import Document
from ab_assets.fingerprints import checksum, folder_name
from ab_assets.metrics.experiment import Experiment

Part = Literal["statistics", "distributions"]


@dataclass(frozen=True)
class Exchange:
    folder: Path

    def manifest_path(self, region: str) -> Path:
        return self.folder / region / "manifest.json"

    def parcel_folder(self, region: str, name: str) -> Path:
        return self.folder / region / folder_name(name)

    def path(self, region: str, name: str, day: date | str, part: Part) -> Path:
        return self.parcel_folder(region, name) / f"{day}.{part}.json"

    def intact(self, region: str, name: str, day: date, part: Part, expected: str) -> bytes | None:
        """The file's content, unless it is absent, half copied, or not the one that was announced."""
        try:
            content = self.path(region, name, day, part).read_bytes()
        except FileNotFoundError:
            return None
        return content if checksum(content) == expected else None

    def collect(self, region: str, name: str, day: date, parcel_id: str) -> ParcelFiles | Part:
        """The parcel's files, or the part that is not there whole."""
        statistics = self.intact(region, name, day, "statistics", parcel_id)
        if statistics is None:
            return "statistics"
        expected = distributions_checksum(statistics, self.path(region, name, day, "statistics"))
        distributions = self.intact(region, name, day, "distributions", expected) if expected else None
        return "distributions" if expected and not distributions else ParcelFiles(statistics, distributions)

    def _receipts_path(self, name: str) -> Path:
        return self.folder / GLOBAL / f"{folder_name(name)}.json"

    def receipts(self, name: str) -> dict[str, Document]:
        """For each day whose scorecard is up to date: when it was merged, and from which parcels.

        The merge asks for a day's distributions by leaving the day out.
        """
        try:
            return dict(documents.read(self._receipts_path(name)).get("merged", {}))
        except documents.DamagedError:
            return {}

    def write_receipts(self, name: str, merged: dict[str, Document]) -> bool:
        if changed := merged != self.receipts(name):
            documents.write(self._receipts_path(name), {"experiment": name, "merged": merged})
        return changed

    def expire(
        self, experiment: Experiment, region: str, parcel_ids: dict[str, str | None], *, dry_run: bool = False
    ) -> bool:
        """Deletes the distributions of those parcels that were merged longer than `hold` ago. True if there are any."""
        receipts = self.receipts(experiment.name)
        merged_by = now() - microseconds(experiment.config.hold)
        held = {
            path.name.partition(".")[0]: path
            for path in self.parcel_folder(region, experiment.name).glob("*.distributions.json")
        }
        merged = [day for day in held if is_merged(receipts, region, day, parcel_ids.get(day))]
        return _delete([held[day] for day in merged if receipts[day]["at"] <= merged_by], dry_run)

    def expire_abandoned(self, config: Config, experiments: dict[str, Experiment], *, dry_run: bool = False) -> bool:
        """A region or experiment that has left the config will never be merged, so `hold` counts from the export."""
        current = {
            self.parcel_folder(region, name)
            for name, experiment in experiments.items()
            for region in experiment.regions
        }
        held = [
            path for folder in set(self.folder.glob("*/*/")) - current for path in folder.glob("*.distributions.json")
        ]
        return _delete(
            [path for path in held if path.stat().st_mtime_ns // 1000 <= now() - microseconds(config.hold)], dry_run
        )


def _delete(paths: list[Path], dry_run: bool) -> bool:
    for path in () if dry_run else paths:
        path.unlink(missing_ok=True)
    return bool(paths)


def is_merged(receipts: dict[str, Document], region: str, day: date | str, parcel_id: str | None) -> bool:
    return parcel_id is not None and receipts.get(str(day), {}).get("parcels", {}).get(region) == parcel_id
