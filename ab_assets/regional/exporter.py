"""The only way out of a region. Every file is logged before it leaves, and the manifest is signed."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import date
from pathlib import Path

import orjson

from ab_assets import documents
from ab_assets.boundary.exchange import Exchange, Part, is_merged, manifest_key, parcel_key
from ab_assets.boundary.policy import Floors
from ab_assets.boundary.signatures import KeyRing, SignatureError, verified
from ab_assets.config.calendar import now, timestamp
from ab_assets.documents import Document
from ab_assets.errors import InputError
from ab_assets.fingerprints import checksum
from ab_assets.regional.store.export_log import Export, ExportLog
from ab_assets.regional.store.outbox import Outbox

_PARTS: tuple[Part, ...] = ("statistics", "distributions")


class Exporter:
    def __init__(self, exchange: Exchange, region: str, store: Path) -> None:
        self.exchange, self.region = exchange, region
        self.keys, self.log = KeyRing(store), ExportLog(store)
        self._storage, self._public_key = exchange.storage, exchange.config.regions[region].public_key

    def key_problem(self) -> str | None:
        """Why the merge would refuse this region's manifests."""
        if self._public_key and self._public_key not in self.keys.public_keys():
            return (
                f"regions.{self.region}.public_key is not the key in {self.keys.store}. Restore that store's `keys`, "
                f"or put the output of `ab-assets keygen --region {self.region}` in its place on every host."
            )
        return self.exchange.lacks_key(self.region)

    def announced(self) -> bytes:
        """The manifest in the exchange, as it lies there."""
        return self._storage.read(manifest_key(self.region)) or b""

    def is_own(self, manifest: bytes) -> bool:
        """Whether it may be built upon. A region with keys must not sign what someone else put in its place."""
        keys = self.keys.public_keys()
        for key in keys:
            with suppress(SignatureError):
                return bool(verified(manifest, key))
        return not keys

    def sealed(self, manifest: Document) -> bytes:
        """The bytes that announce it."""
        return self.keys.signed(documents.encode(manifest))

    def announce(self, manifest: Document, floors: Floors) -> None:
        key, content = manifest_key(self.region), self.sealed(manifest)
        self.log.add([self._export(key, content, "manifest", floors)])
        self._storage.write(key, content)

    def retired_keys(self) -> list[Path]:
        """A change of key ends when `ab.yaml` names the new one. The older ones are then to be deleted."""
        return self.keys.older_than(self._public_key)

    def unexported(self, outbox: Outbox, days: Iterable[date], part: Part) -> list[date]:
        """Statistics always stay in the exchange. Distributions are due there until the merge has had them."""
        name = outbox.experiment.name
        records = {day: outbox.records[day] for day in days if part in outbox.records[day].checksums}
        receipts = self.exchange.receipts(name) if records else {}
        present = self.exchange.files(self.region, name) if records else {}

        def is_due(day: date) -> bool:
            key = parcel_key(self.region, name, day, part)
            # A merged file need not be read: if the merge wants it again, it takes back the receipt.
            if is_merged(receipts, self.region, day, records[day].id):
                return part == "statistics" and key not in present
            return key not in present or not self.exchange.intact(key, records[day].checksums[part])

        return list(filter(is_due, records))

    def send(self, outbox: Outbox, contents: Mapping[date, bytes], part: Part) -> None:
        """Writes that part of an experiment's parcels."""
        name = outbox.experiment.name
        keys = {day: parcel_key(self.region, name, day, part) for day in sorted(contents)}
        self.log.add(
            [
                self._export(key, contents[day], part, outbox.floors, name, str(day), outbox.records[day].labels)
                for day, key in keys.items()
            ]
        )
        for day, key in keys.items():
            self._storage.write(key, contents[day], durable=False)

    def _export(
        self,
        key: str,
        content: bytes,
        part: str,
        floors: Floors,
        name: str | None = None,
        day: str | None = None,
        labels: dict[str, list[str | None]] | None = None,
    ) -> Export:
        return Export(
            at=timestamp(now()),
            file=self._storage.location(key),
            part=part,
            experiment=name,
            day=day,
            bytes=len(content),
            checksum=checksum(content),
            min_units=floors.min_units,
            min_segment_units=floors.min_segment_units,
            labels=labels or {},
        )

    def strays(self, listed: Mapping[str, Document], outboxes: Mapping[str, Outbox]) -> list[str]:
        """The keys of the region's files in the exchange that belong to no listed parcel."""
        wanted = {key for name, entry in listed.items() for key in self._keys(name, entry, outboxes.get(name))}
        return [key for key in self._storage.files(self.region) if key.count("/") == 2 and key not in wanted]

    def _keys(self, name: str, entry: Document, outbox: Outbox | None) -> Iterator[str]:
        """The files of an experiment's listed parcels. Of one that the outbox no longer holds, any may be."""
        for day, parcel_id in entry["parcels"].items():
            record = outbox.records.get(date.fromisoformat(day)) if outbox else None
            if record and record.version and record.id == parcel_id:
                yield from (parcel_key(self.region, name, day, part) for part in record.checksums)
            elif parcel_id:
                yield from (parcel_key(self.region, name, day, part, version) for part in _PARTS for version in (1, 2))


def read_announced(content: bytes) -> Document:
    """A region's own manifest, or nothing where it is damaged or of a later format."""
    try:
        document = documents.decode(content, "")
    except (orjson.JSONDecodeError, InputError):
        return {}
    return {key: value for key, value in document.items() if key != "signatures"}
