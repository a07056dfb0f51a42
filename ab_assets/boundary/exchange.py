"""The one place that regions and the merge share. Each region writes under its name, and the merge under `global`."""

import logging
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import date
from typing import Literal, Self

import orjson

from ab_assets import documents
from ab_assets.boundary.parcel_files import ParcelFiles, distributions_named_in
from ab_assets.boundary.storage import Bucket, Folder, Storage, StoredFile
from ab_assets.config.calendar import microseconds, now
from ab_assets.config.layout import Layout
from ab_assets.config.models import GLOBAL, Config
from ab_assets.documents import Document
from ab_assets.errors import AbError
from ab_assets.fingerprints import checksum, folder_name
from ab_assets.metrics.experiment import Experiment
from ab_assets.object_storage import DeniedError

log = logging.getLogger(__name__)

Part = Literal["statistics", "distributions"]
ParcelIds = Mapping[str, str | None]  # by day, as a manifest lists them


class NotWholeError(AbError):
    """A parcel that its region has announced is not in the exchange, or is half copied."""


def run_again(region: str) -> str:
    return f"Run `ab-assets run --region {region}` again, with this `ab.yaml`."


def manifest_key(region: str) -> str:
    return f"{region}/manifest.json"


def parcel_key(region: str, name: str, day: date | str, part: Part, version: int = documents.FORMAT) -> str:
    """Where one part of a parcel lies. Format 1 had its distributions in JSON."""
    suffix = "parquet" if part == "distributions" and version > 1 else "json"
    return f"{_folder(region, name)}/{day}.{part}.{suffix}"


def _folder(region: str, name: str) -> str:
    return f"{region}/{folder_name(name)}"


@dataclass(frozen=True)
class Exchange:
    storage: Storage
    config: Config

    @classmethod
    def of(cls, layout: Layout) -> Self:
        config = layout.config
        return cls(Bucket(config.exchange) if config.exchange_is_url else Folder(layout.exchange), config)

    def lacks_key(self, region: str) -> str | None:
        """A message if the region must have a `public_key`, and has none."""
        if not self.config.exchange_is_url or self.config.regions[region].public_key:
            return None
        return (
            f"regions.{region}.public_key is required where the exchange is a URL. "
            f"Run `ab-assets keygen --region {region}` in that region, and put what it prints there."
        )

    def files(self, region: str, name: str) -> dict[str, StoredFile]:
        """A region's files of one experiment, by key."""
        return self.storage.files(_folder(region, name))

    def intact(self, key: str, expected: str) -> bytes | None:
        """The file's content, unless it is absent, half copied, or not the one that was announced."""
        content = self.storage.read(key)
        return content if content is not None and checksum(content) == expected else None

    def collect(self, region: str, name: str, day: date, parcel_id: str) -> ParcelFiles:
        """The parcel with that id. Raises `NotWholeError`."""

        def whole(part: Part, expected: str, version: int = documents.FORMAT) -> bytes:
            if (content := self.intact(parcel_key(region, name, day, part, version), expected)) is None:
                raise NotWholeError(
                    f"{name}: waiting, since the {part} of region `{region}` are not whole in the exchange. "
                    f"{run_again(region)}"
                )
            return content

        statistics = whole("statistics", parcel_id)
        expected, version = distributions_named_in(statistics)
        return ParcelFiles(statistics, whole("distributions", expected, version) if expected else None)

    def receipts(self, name: str) -> dict[str, Document]:
        """For each day whose scorecard is up to date: when it was merged, and from which parcels.

        The merge asks for a day's distributions by leaving the day out.
        """
        key = _receipts_key(name)
        content = self.storage.read(key)
        try:
            return dict(documents.decode(content, self.storage.location(key)).get("merged", {})) if content else {}
        except orjson.JSONDecodeError:
            return {}

    def write_receipts(self, name: str, merged: dict[str, Document]) -> None:
        if merged != self.receipts(name):
            self.storage.write(_receipts_key(name), documents.encode({"experiment": name, "merged": merged}))

    def expire(self, experiment: Experiment, region: str, parcel_ids: ParcelIds, *, dry_run: bool = False) -> bool:
        """Deletes the distributions of those parcels that were merged longer than `hold` ago. True if there are any."""
        receipts, merged_by = self.receipts(experiment.name), self._hold_began()
        due = {
            day
            for day, id_ in parcel_ids.items()
            if is_merged(receipts, region, day, id_) and receipts[day]["at"] <= merged_by
        }
        held = filter(_is_distributions, self.files(region, experiment.name) if due else ())
        return self._delete((key for key in held if _day_of(key) in due), dry_run)

    def expire_abandoned(self, experiments: Mapping[str, Experiment], *, dry_run: bool = False) -> bool:
        """A region or experiment that has left the config will never be merged, so `hold` counts from the export."""
        current = {_folder(region, name) for name, experiment in experiments.items() for region in experiment.regions}
        folders = [each for region in self.storage.folders("") for each in self.storage.folders(region)]
        files = {key: file for folder in set(folders) - current for key, file in self.storage.files(folder).items()}
        return self._delete(
            (key for key, file in files.items() if _is_distributions(key) and file.modified <= self._hold_began()),
            dry_run,
        )

    def _hold_began(self) -> int:
        return now() - microseconds(self.config.hold)

    def _delete(self, keys: Iterable[str], dry_run: bool) -> bool:
        keys = list(keys)
        try:
            for key in () if dry_run else keys:
                self.storage.delete(key)
        except DeniedError as error:  # a merge that may only read leaves this to each region's next run
            log.warning("Distributions stay past `hold`. %s", error)
        return bool(keys)


def _receipts_key(name: str) -> str:
    return f"{GLOBAL}/{folder_name(name)}.json"


def _is_distributions(key: str) -> bool:
    return key.endswith((".distributions.json", ".distributions.parquet"))


def _day_of(key: str) -> str:
    return key.rpartition("/")[2].partition(".")[0]


def is_merged(receipts: dict[str, Document], region: str, day: date | str, parcel_id: str | None) -> bool:
    return parcel_id is not None and receipts.get(str(day), {}).get("parcels", {}).get(region) == parcel_id
