"""A region's data folder, as it is now."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from fnmatch import fnmatch
from pathlib import Path

from ab_assets.config.layout import SCHEMA_FILE
from ab_assets.config.tables import TableConfig
from ab_assets.errors import InputError
from ab_assets.fingerprints import fingerprint
from ab_assets.regional.reader.plan import TablePlan

COMPLETE = "_COMPLETE"
_FORMATS = {".parquet": "parquet", ".csv": "csv", ".tsv": "csv", ".jsonl": "json", ".ndjson": "json", ".json": "json"}


def format_of(path: Path) -> str | None:
    return _FORMATS.get(Path(path.name.lower().removesuffix(".gz")).suffix)


def marked(name: str, mark: str) -> str:
    """What an aged-out file is listed as, once another has its name. No path holds a NUL."""
    return f"{name}\0{mark}"


def unmarked(name: str) -> str:
    return name.partition("\0")[0]


def matches(name: str, patterns: Iterable[str]) -> bool:
    """For a file that is no longer there to be found."""
    return any(fnmatch(unmarked(name), pattern.replace("**/", "*")) for pattern in patterns)


@dataclass(frozen=True)
class DataFile:
    path: Path
    version: str  # changes with the file, and with how it is to be read
    modified: int
    size: int


@dataclass(frozen=True)
class DataFolder:
    folder: Path
    own: tuple[Path, ...]  # folders that ab-assets writes, which `files` never match inside

    def matching(self, pattern: str) -> dict[str, tuple[Path, os.stat_result]]:
        """Names that start with `.`, `_` or `~` are other programs' markers and unfinished copies."""
        found = {}
        inside = tuple(f"{folder}{os.sep}" for folder in map(os.path.normpath, self.own))
        named = set(pattern.split("/"))
        exact = self.folder / pattern  # a name such as `orders[1].csv` is not a pattern
        for path in [exact] if exact.is_file() else self.folder.glob(pattern + "/*" * pattern.endswith("**")):
            parts = path.relative_to(self.folder).parts
            hidden = any(part.startswith((".", "_", "~")) and part not in named for part in parts)
            if (
                not hidden
                and path.name != SCHEMA_FILE
                and not os.path.normpath(path).startswith(inside)
                and path.is_file()
            ):
                try:
                    found["/".join(parts)] = path, path.stat()
                except FileNotFoundError:
                    continue
        return found

    def files(self, plan: TablePlan) -> dict[str, DataFile]:
        found = {name: file for pattern in plan.table.files for name, file in self.matching(pattern).items()}
        # The change time too, since a resent file may keep its size and its modification time.
        return {
            name: DataFile(
                path,
                fingerprint(
                    str(path), stat.st_size, str(stat.st_mtime_ns), stat.st_ctime_ns, plan.meaning, plan.spelling
                ),
                stat.st_mtime_ns // 1000,
                stat.st_size,
            )
            for name, (path, stat) in sorted(found.items())
        }

    def has_files(self) -> bool:
        return any(not path.name.startswith(".") and path.name != "lost+found" for path in self.folder.glob("*"))

    def unclaimed(self, tables: Iterable[TableConfig]) -> str | None:
        """One data file that no table's patterns match."""
        claimed = {name for table in tables for pattern in table.files for name in self.matching(pattern)}
        names = (name for depth in ("*", "*/*", "*/*/*") for name in sorted(self.matching(depth)))
        return next((name for name in names if name not in claimed and format_of(Path(name))), None)

    def declared_complete(self) -> date | None:
        path = self.folder / COMPLETE
        try:
            return date.fromisoformat(path.read_text(encoding="utf-8-sig").strip())
        except (FileNotFoundError, NotADirectoryError):
            return None
        except ValueError:
            raise InputError(f"{path} must hold one date, such as 2026-03-14. Mend or remove it.") from None
