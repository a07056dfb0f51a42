"""Delta tables, in a folder or a bucket. Their log says which files are live, and each of those is read once."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from datetime import timedelta
from functools import partial
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, unquote

import orjson

from ab_assets.config.tables import FilesConfig
from ab_assets.errors import InputError
from ab_assets.fingerprints import fingerprint
from ab_assets.object_storage import RETRIES, refusal, settings_for
from ab_assets.regional.sources.bucket import DataBucket
from ab_assets.regional.sources.remote import Entry, RemoteTable, SavedListing, Site
from ab_assets.regional.sources.source import Origin
from ab_assets.regional.sources.table_formats import DELTA_LOG

if TYPE_CHECKING:
    from deltalake import DeltaTable

_HONOURED = {
    *("columnMapping", "deletionVectors", "timestampNtz", "typeWidening", "typeWidening-preview"),
    *("v2Checkpoint", "vacuumProtocolCheck", "variantType", "variantType-preview"),
}
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


class DeltaFiles(RemoteTable):
    """A table with `delta`."""

    def __init__(self, table: FilesConfig, site: Site, data: Path | DataBucket) -> None:
        self.folder = PurePosixPath(table.delta or ".")
        self.bucket = data if isinstance(data, DataBucket) else None
        self.location = (
            str(data / self.folder) if isinstance(data, Path) else data.location("/".join(self.folder.parts))
        )
        if not self.bucket:
            self.usual_poll = timedelta(0)
        super().__init__(table, site, self.bucket and self.bucket.url)
        self._deleted: dict[str, bytes] = {}  # by name, a bit for each row

    def _probe(self) -> str:
        if self.bucket:
            log = {key: e.stamp for key, e in self.bucket.objects(str(self.folder / DELTA_LOG), deep=False).items()}
        else:
            log = _local_log(Path(self.location, DELTA_LOG))
        if not log:
            raise InputError(
                f"There is no Delta table at {self.location}: it has no {DELTA_LOG}. Mend the path, or use `files`."
            )
        return fingerprint(log)

    def _list(self, before: SavedListing) -> SavedListing:
        version = self._probe()
        if version == before.version:
            return before
        import pyarrow

        with self._opened() as table:
            mode = self._mapping_mode(table)
            schema, partitions = orjson.loads(table.schema().to_json()), table.metadata().partition_columns
            adds = pyarrow.RecordBatchReader.from_stream(table.get_add_actions()).read_all()  # `table` imports pandas
        fields = [field for field in schema["fields"] if field["name"] not in partitions]
        stored, is_mapped = orjson.dumps(schema | {"fields": fields}).decode(), mode == "name"
        used = {"path", "size_bytes", "modification_time", "partition", "deletion_vector"}
        rows = adds.select([name for name in adds.column_names if name in used]).to_pylist()
        entries = dict(self._entry(add, fingerprint(stored) * is_mapped) for add in rows)
        return SavedListing(
            version=version, entries=entries, columns=list(_paths(schema)), schema=stored, is_mapped=is_mapped
        )

    @contextmanager
    def _opened(self) -> Iterator[DeltaTable]:
        from deltalake import DeltaTable

        options = None
        if self.bucket:
            timeout = f"{int(6 * self.bucket.storage.timeout.total_seconds() * 1000)}ms"  # here, for a whole request
            options = settings_for(self.location, self.bucket.storage)
            options |= {"allow_http": "true", "timeout": timeout, "retry_timeout": timeout, "max_retries": str(RETRIES)}
        try:
            yield DeltaTable(self.location, storage_options=options)
        except InputError:
            raise
        except Exception as error:  # it has no common base. Its text may quote the endpoint, or the log's statistics
            if self.bucket and "S3 error" in str(error):
                raise refusal("read", self.location, str(error)) from None
            raise InputError(
                f"The log of the Delta table {self.location} is damaged, lacks a commit, or needs a feature that "
                "cannot be read here. Mend it, or copy its live rows to a new table."
            ) from None

    def _mapping_mode(self, table: DeltaTable) -> str:
        mode = table.metadata().configuration.get("delta.columnMapping.mode", "none")
        unknown = sorted({*(table.protocol().reader_features or ())} - _HONOURED)
        unknown += [f"column mapping by {mode}"] * (mode not in ("none", "name"))
        if unknown:
            raise InputError(
                f"The Delta table {self.location} uses {' and '.join(unknown)}, which cannot be read here. "
                "Copy its rows to a table without that."
            )
        return mode

    def _entry(self, add: dict[str, Any], mapping: str) -> tuple[str, Entry]:
        """A file's name gets a `key=value` folder for each of its partition values, whatever folders it lies in."""
        key = PurePosixPath(unquote(add["path"]))
        if key.is_absolute() or ".." in key.parts or ":/" in add["path"]:
            raise InputError(
                f"The Delta table {self.location} has files outside its folder, as a shallow clone does. "
                "Name the table that it was cloned from, or make a deep clone."
            )
        values = [f"{_quoted(name)}={_quoted(value)}" for name, value in (add.get("partition") or {}).items()]
        name = self.folder.joinpath(*values, *(part for part in key.parts[:-1] if "=" not in part), key.name)
        vector = fingerprint(str(add["deletion_vector"])) if add.get("deletion_vector") else ""
        stamp = fingerprint(str(key), add["size_bytes"], vector, mapping)  # a file is never written twice
        entry = Entry(stamp, add["size_bytes"], add["modification_time"] * 1000, str(key), vector)
        return f"{str(name).removesuffix('.parquet')}.parquet", entry

    def prepare(self, unread: Collection[str]) -> None:
        """Loads the deletion vectors."""
        names = {entry.key: name for name, entry in self.saved.entries.items() if entry.version}
        if not names:
            return
        import numpy as np
        import pyarrow

        depths = {key.count("/") + 1 for key in names}
        with self._opened() as table:
            for batch in pyarrow.RecordBatchReader.from_stream(table.deletion_vectors()):
                for uri, kept in zip(batch["filepath"].to_pylist(), batch["selection_vector"], strict=True):
                    for key in names.keys() & {"/".join(unquote(uri).split("/")[-depth:]) for depth in depths}:
                        self._deleted[names[key]] = np.packbits(~kept.values.to_numpy(zero_copy_only=False)).tobytes()
        if self._probe() != self.saved.version and self._list(self.saved).entries != self.saved.entries:
            self._deleted = {}  # they may be those of a later commit

    def _keep_copies(self, before: SavedListing) -> None:
        self.prepare(self.saved.entries)
        super()._keep_copies(before)

    def _origin(self, name: str, entry: Entry) -> Origin:
        location, columns = f"{self.location}/{entry.key}", tuple(self.saved.columns)
        download = partial(self.bucket.download, str(self.folder / entry.key), "") if self.bucket else None
        if not entry.version and not self.saved.is_mapped:
            return Origin(self.site.key, location, True, columns, download)
        deleted = self._deleted.get(name) if entry.version else b""
        copy_to = partial(_copy, location, download, deleted, self.saved.schema)
        return Origin(self.site.key, location, False, columns, copy_to)

    def absence(self, table: FilesConfig) -> str:
        return f"the Delta table {self.location} has no rows"


def delta_files(folder: Path) -> dict[str, Path]:
    """The live files of a local table, by names that hold their partition values. `init` takes samples of them."""
    table = DeltaFiles(FilesConfig.model_construct(delta=folder.name), Site("", folder, folder, False), folder.parent)
    return {name: folder / entry.key for name, entry in table._list(SavedListing()).entries.items()}


def _copy(location: str, download: partial[None] | None, deleted: bytes | None, schema: str, path: Path) -> None:
    from ab_assets.regional.sources.live_rows import write_live_rows

    if deleted is None:
        raise InputError(f"{location} had more rows deleted while it was being read. Try again.")
    if not download:
        write_live_rows(Path(location), location, deleted, schema, path)
        return
    stored = path.with_suffix(".stored")
    try:
        download(stored)
        write_live_rows(stored, location, deleted, schema, path)
    finally:
        stored.unlink(missing_ok=True)


def _local_log(folder: Path) -> dict[str, str]:
    try:
        with os.scandir(folder) as files:
            return {each.name: str(each.stat().st_ctime_ns) for each in files if each.name[0].isdigit()}
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except OSError as error:
        raise InputError(f"Cannot list {folder}: {error.strerror}. Mend its permissions or its mount.") from None


def _quoted(value: object) -> str:
    return _NO_VALUE if value is None else quote(str(value).lower() if isinstance(value, bool) else str(value), safe="")


def _paths(struct: dict[str, Any]) -> Iterator[str]:
    """The names of a schema's columns, and the dotted paths into its structs."""
    for field in struct["fields"]:
        yield field["name"]
        if isinstance(field["type"], dict) and "fields" in field["type"]:
            yield from (f"{field['name']}.{path}" for path in _paths(field["type"]))
