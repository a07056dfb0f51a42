"""A region's data folder on a mounted file system."""

import hashlib
import os
import stat
import time
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import date
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import Path, PurePosixPath

import xxhash

from ab_assets.config.layout import SCHEMA_FILE
from ab_assets.config.tables import FilesConfig
from ab_assets.errors import InputError
from ab_assets.fingerprints import fingerprint
from ab_assets.regional.files import format_of
from ab_assets.regional.sources.source import SourceFile
from ab_assets.regional.sources.table_formats import refuse_table_formats

COMPLETE = "_COMPLETE"
QUIET_SECONDS = 1.0  # half a text file reads like a whole one, so it must have stood still for this long


@dataclass(frozen=True)
class DataFolder:
    folder: Path
    own: tuple[Path, ...]  # folders that ab-assets writes, which `files` never match inside
    is_listed = True

    def files(self, table: FilesConfig) -> dict[str, SourceFile]:
        found = {name: file for pattern in table.files for name, file in self.matching(pattern).items()}
        if found:
            refuse_table_formats(PurePosixPath(self.folder.resolve()), found, _names_in)
        return dict(sorted(found.items()))

    def absence(self, table: FilesConfig) -> str:
        return f"no file in {self.folder} matches {' or '.join(table.files)}"

    def prepare(self, unread: Collection[str]) -> None:
        """Its files are read where they are."""

    def matching(self, pattern: str) -> dict[str, SourceFile]:
        """The files that one pattern names, by their paths inside the folder."""
        try:
            exact = self.folder / pattern  # a name such as `orders[1].csv` is not a pattern
            paths = [exact] if exact.is_file() else self._walk(self.folder, parts_of(pattern))
            files = (file for path in paths if path.name != SCHEMA_FILE and (file := _described(path)))
            return {file.path.relative_to(self.folder).as_posix(): file for file in files}
        except OSError as error:
            raise InputError(
                f"Cannot list {error.filename}: {error.strerror}. Mend its permissions or its mount. "
                "Nothing was changed."
            ) from None

    def _walk(self, folder: Path, parts: list[str]) -> Iterator[Path]:
        """Like `Path.glob`, which would take a folder that cannot be listed for an empty one."""
        part, rest = parts[0], parts[1:]
        if part == "**":
            yield from self._walk(folder, rest)
        for path in self._children(folder, part):
            if part == "**":
                if stat.S_ISDIR(path.lstat().st_mode):
                    yield from self._walk(path, parts)
            elif not rest:
                yield path
            elif (status := _status(path)) and stat.S_ISDIR(status.st_mode):
                yield from self._walk(path, rest)

    def _children(self, folder: Path, part: str) -> list[Path]:
        names = [part]
        if has_wildcard(part):
            listed = (path.name for path in folder.iterdir()) if _status(folder) else ()
            names = [name for name in listed if fnmatchcase(name, part) and not is_hidden(name)]
        own = set(map(os.path.normpath, self.own))
        return [folder / name for name in names if name != "lost+found" and os.path.normpath(folder / name) not in own]

    def checksum(self, file: SourceFile) -> str:
        return _checksum(file)

    def still_changing(self, files: Mapping[str, SourceFile]) -> set[str]:
        written = [file.modified / 1e6 for file in files.values() if format_of(file.path) != "parquet"]
        time.sleep(min(max(max(written, default=0) + QUIET_SECONDS - time.time(), 0), QUIET_SECONDS))
        return {name for name, file in files.items() if _described(file.path) != file}

    def has_files(self) -> bool:
        return any(not path.name.startswith(".") and path.name != "lost+found" for path in self.folder.iterdir())

    def unclaimed(self, tables: Iterable[FilesConfig]) -> str | None:
        """One data file that no table's patterns match."""
        patterns = (each for table in tables for each in (*table.files, *[f"{table.delta}/**"] * bool(table.delta)))
        claimed = {name for pattern in patterns for name in self.matching(pattern)}
        names = (name for depth in ("*", "*/*", "*/*/*") for name in sorted(self.matching(depth)))
        return next((name for name in names if name not in claimed and format_of(Path(name))), None)

    def declared_complete(self) -> date | None:
        """The day in `_COMPLETE`, if there is such a file."""
        path = self.folder / COMPLETE
        try:
            return date.fromisoformat(path.read_text(encoding="utf-8-sig").strip())
        except (FileNotFoundError, NotADirectoryError):
            return None
        except ValueError:
            raise InputError(f"{path} must hold one date, such as 2026-03-14. Mend or remove it.") from None


def parts_of(pattern: str) -> list[str]:
    """What each name along a file's path must match."""
    return [*pattern.split("/"), *["*"] * pattern.endswith("**")]


def has_wildcard(part: str) -> bool:
    return any(mark in part for mark in "*?[")


def is_hidden(name: str) -> bool:
    """Such names are other programs' markers and unfinished copies."""
    return name.startswith((".", "_", "~"))


def _names_in(folder: str) -> list[str]:
    """Nothing for one that cannot be listed, as those above the region's may not be."""
    try:
        return os.listdir(folder)  # noqa: PTH208
    except OSError:
        return []


def _status(path: Path) -> os.stat_result | None:
    """None where there is nothing. A link that leads nowhere is an error, since a volume may not be mounted."""
    try:
        return path.stat()
    except (FileNotFoundError, NotADirectoryError):
        if path.is_symlink():
            raise
        return None


def _described(path: Path) -> SourceFile | None:
    status = _status(path)
    if not status or not stat.S_ISREG(status.st_mode):
        return None
    # The change time too, since a resent file may keep its size and its modification time.
    stamp = fingerprint(str(path), status.st_size, str(status.st_mtime_ns), status.st_ctime_ns)
    return SourceFile(path, stamp, status.st_size, status.st_mtime_ns // 1000)


@lru_cache(maxsize=2**16)  # a sensor asks again on every tick, until a run records the new stamp
def _checksum(file: SourceFile) -> str:
    with file.path.open("rb") as content:
        return hashlib.file_digest(content, xxhash.xxh3_128).hexdigest()
