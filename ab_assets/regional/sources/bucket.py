"""A region's data in object storage."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache, cached_property, partial
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

from ab_assets.config.layout import SCHEMA_FILE
from ab_assets.config.regions import StorageConfig
from ab_assets.config.tables import FilesConfig
from ab_assets.fingerprints import fingerprint
from ab_assets.object_storage import DeniedError, explained, open_bucket
from ab_assets.regional.files import format_of
from ab_assets.regional.sources.folder import has_wildcard, is_hidden, parts_of
from ab_assets.regional.sources.remote import Entry, RemoteTable, SavedListing, Site
from ab_assets.regional.sources.source import Origin
from ab_assets.regional.sources.table_formats import refuse_table_formats

if TYPE_CHECKING:
    from obstore import ObjectMeta
    from obstore.store import S3Store

_PAGE, _CHUNK_BYTES = 1000, 2**21


@dataclass(frozen=True)
class DataBucket:
    url: str
    storage: StorageConfig

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        """Without its client, so that no key travels: a Spark executor takes them from its own environment."""
        return DataBucket, (self.url, self.storage)

    @cached_property
    def _client(self) -> S3Store:
        return open_bucket(self.url, self.storage)

    def location(self, key: str) -> str:
        return f"{self.url}/{key}".rstrip("/")

    def objects(self, folder: str, *, deep: bool) -> dict[str, Entry]:
        """Those in a folder, by key. It returns only once the last page has come."""
        with explained("list", self.location(folder)):
            if deep:
                found = self._client.list(folder or None, chunk_size=_PAGE).collect()
            else:
                found = self._client.list_with_delimiter(folder or None)["objects"]
        return {each["path"]: _entry(each) for each in found}

    def read(self, key: str) -> bytes | None:
        with suppress(FileNotFoundError), explained("read", self.location(key)):
            return bytes(self._client.get(key).bytes())
        return None

    def download(self, key: str, tag: str, path: Path) -> None:
        """With an ETag, it fails if the object is no longer the one that was listed."""
        with explained("read", self.location(key)), path.open("wb") as file:
            for chunk in self._client.get(key, options={"if_match": tag} if tag else {}).stream(_CHUNK_BYTES):
                file.write(chunk)


def _entry(found: ObjectMeta) -> Entry:
    tag, modified = found["e_tag"] or "", int(found["last_modified"].timestamp() * 1e6)
    # Most servers' ETags are hashes of the bytes. Any other might be shared by two objects that differ.
    is_hash = re.fullmatch(r'"?(?!0{32})[0-9a-fA-F]{32}(-\d+)?"?', tag)
    stamp = fingerprint(tag, found["size"], None if is_hash else (found["path"], modified))
    return Entry(stamp, found["size"], modified, found["path"], tag)


class BucketFiles(RemoteTable):
    """A table whose `files` are objects."""

    def __init__(self, table: FilesConfig, site: Site, bucket: DataBucket) -> None:
        super().__init__(table, site, bucket.url)
        self.bucket = bucket

    def _matching(self) -> tuple[dict[str, Entry], set[str]]:
        """The table's objects, and the keys of all that were listed on the way."""
        matched, seen, objects = dict[str, Entry](), set[str](), cache(self.bucket.objects)
        for pattern in self.table.files:
            parts = parts_of(pattern)
            fixed = _fixed_folders(parts)
            found = objects("/".join(fixed), deep=len(parts) > len(fixed) + 1)
            keys = [pattern] if pattern in found else [key for key in found if _matches(key.split("/"), parts)]
            # Consoles and Hadoop stand an empty object in for a folder.
            matched |= {key: found[key] for key in keys if found[key].size or format_of(Path(key))}
            seen |= found.keys()
        return {key: entry for key, entry in matched.items() if Path(key).name != SCHEMA_FILE}, seen

    def _probe(self) -> str:
        return self._list(self.saved).version

    def _list(self, before: SavedListing) -> SavedListing:
        entries, seen = self._matching()
        version = fingerprint(sorted((name, entry.stamp) for name, entry in entries.items()))
        if version != before.version:
            self._refuse_table_formats(entries, seen)
        return SavedListing(version=version, entries=entries)

    def _refuse_table_formats(self, names: Iterable[str], seen: set[str]) -> None:
        """What lies below a pattern's fixed folders was listed. Those, and the ones above, are asked about."""
        data = PurePosixPath(self.bucket.url.removeprefix("s3://"))
        starts = [data.joinpath(*_fixed_folders(parts_of(pattern))) for pattern in self.table.files]
        whole = open_bucket(f"s3://{data.parts[0]}", self.bucket.storage)
        listed: dict[str, list[str]] = {}
        for key in seen:
            listed.setdefault(str((data / key).parent), []).append(key)

        def names_in(folder: str) -> Iterator[str]:
            path = PurePosixPath(folder)
            yield from listed.get(folder, ())
            if len(path.parts) > 1 and any(start.is_relative_to(path.parent) for start in starts):
                with suppress(DeniedError), explained("list", f"s3://{folder}"):
                    for page in whole.list("/".join(path.parts[1:]), chunk_size=_PAGE):
                        yield from (each["path"] for each in page)

        refuse_table_formats(data, names, names_in)

    def _origin(self, name: str, entry: Entry) -> Origin:
        download = partial(self.bucket.download, entry.key, entry.version)
        return Origin(self.site.key, self.bucket.location(name), is_plain=True, copy_to=download)

    def absence(self, table: FilesConfig) -> str:
        return f"no object in {self.bucket.url} matches {' or '.join(self.table.files)}"


class Markers(BucketFiles):
    """The small files in which a region speaks of its data. Their copies are read as those in a folder are."""

    def _refuse_table_formats(self, names: Iterable[str], seen: set[str]) -> None:
        """They hold no rows, so they may lie in a table's folder."""

    def _keep_copies(self, before: SavedListing) -> None:
        """Always anew, so that an edit of a copy cannot loosen the region's policy."""
        super()._keep_copies(SavedListing())


def _fixed_folders(parts: list[str]) -> list[str]:
    return parts[: next((place for place, part in enumerate(parts) if has_wildcard(part)), len(parts) - 1)]


def _matches(names: Sequence[str], parts: Sequence[str]) -> bool:
    """As a folder's files are matched: no wildcard stands for a hidden name."""
    if not names or not parts:
        return not names and not parts
    fits = (
        fnmatchcase(names[0], parts[0]) and not is_hidden(names[0]) if has_wildcard(parts[0]) else names[0] == parts[0]
    )
    if parts[0] == "**":
        return _matches(names, parts[1:]) or (fits and _matches(names[1:], parts))
    return fits and _matches(names[1:], parts[1:])
