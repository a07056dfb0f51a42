"""Where the exchange's files are kept: a folder, or a bucket. Keys are paths with `/`, relative to either."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Protocol

from ab_assets.atomic import write_bytes
from ab_assets.object_storage import explained, open_bucket

if TYPE_CHECKING:
    from obstore.store import S3Store


class StoredFile(NamedTuple):
    size: int
    modified: int  # microseconds since 1970


class Storage(Protocol):
    def location(self, key: str) -> str:
        """The file's path or URL, to show to people."""

    def read(self, key: str) -> bytes | None:
        """None if there is no such file."""

    def write(self, key: str, content: bytes, *, durable: bool = True) -> None:
        """Readers see the file whole or not at all."""

    def delete(self, key: str) -> None: ...

    def files(self, folder: str) -> dict[str, StoredFile]:
        """All files in a folder and below it, by key."""

    def folders(self, folder: str) -> list[str]:
        """The keys of the folders directly in one. The top's key is empty."""


@dataclass(frozen=True)
class Folder:
    path: Path

    def location(self, key: str) -> str:
        return str(self.path / key)

    def read(self, key: str) -> bytes | None:
        try:
            return (self.path / key).read_bytes()
        except FileNotFoundError:
            return None

    def write(self, key: str, content: bytes, *, durable: bool = True) -> None:
        write_bytes(self.path / key, content, durable=durable)

    def delete(self, key: str) -> None:
        (self.path / key).unlink(missing_ok=True)

    def files(self, folder: str) -> dict[str, StoredFile]:
        return dict(self._walk(f"{folder}/"))

    def folders(self, folder: str) -> list[str]:
        return [path.relative_to(self.path).as_posix() for path in (self.path / folder).glob("*/")]

    def _walk(self, prefix: str) -> Iterator[tuple[str, StoredFile]]:
        # Another host may delete a file, or rename one into place, at any moment.
        with suppress(FileNotFoundError), os.scandir(self.path / prefix) as entries:
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    yield from self._walk(f"{prefix}{entry.name}/")
                    continue
                with suppress(FileNotFoundError):
                    stat = entry.stat()
                    yield prefix + entry.name, StoredFile(stat.st_size, stat.st_mtime_ns // 1000)


@dataclass(frozen=True)
class Bucket:
    url: str

    @cached_property
    def _client(self) -> "S3Store":
        return open_bucket(self.url)

    def location(self, key: str) -> str:
        return f"{self.url.rstrip('/')}/{key}"

    def read(self, key: str) -> bytes | None:
        try:
            with explained("read", self.location(key)):
                return bytes(self._client.get(key).bytes())
        except FileNotFoundError:
            return None

    def write(self, key: str, content: bytes, *, durable: bool = True) -> None:
        with explained("write", self.location(key)):
            self._client.put(key, content, use_multipart=False)

    def delete(self, key: str) -> None:
        with suppress(FileNotFoundError), explained("delete", self.location(key)):
            self._client.delete(key)

    def files(self, folder: str) -> dict[str, StoredFile]:
        with explained("list", self.location(folder)):
            listed = self._client.list(folder).collect()
        return {each["path"]: StoredFile(each["size"], int(each["last_modified"].timestamp() * 1e6)) for each in listed}

    def folders(self, folder: str) -> list[str]:
        with explained("list", self.location(folder)):
            return list(self._client.list_with_delimiter(folder or None)["common_prefixes"])
