"""The files given to `init`, as sets that each make one table."""

import glob
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from ab_assets.config import limits
from ab_assets.config.layout import SCHEMA_FILE
from ab_assets.errors import InputError
from ab_assets.regional.files import format_of
from ab_assets.regional.reader.formats import is_workbook, unknown_format
from ab_assets.regional.sources.delta import delta_files
from ab_assets.regional.sources.folder import DataFolder
from ab_assets.regional.sources.table_formats import DELTA_LOG

# What tells the files of one table apart: dates, numbers, and the random names that Spark gives its parts.
_SERIAL = re.compile(r"(?<=part-)[^/.]*(\.c\d+)?|\d+([-_.:T]\d+)*")
_DATED = r"\d{4}-?\d\d"


@dataclass(frozen=True)
class FileSet:
    name: str
    files: dict[str, Path]  # by their paths inside the data folder
    patterns: list[str]
    delta: str | None = None  # the Delta table's folder, where these are its live files

    @property
    def keys(self) -> dict[str, object]:
        """How a table names these files."""
        if self.delta:
            return {"delta": self.delta}
        return {"files": self.patterns[0] if len(self.patterns) == 1 else self.patterns}

    @property
    def family(self) -> tuple[str, ...]:
        """The same for sets that differ only in the values of their `key=value` folders."""
        if self.delta:
            return (self.delta,)
        return tuple(dict.fromkeys(re.sub(r"=[^/]*(?=/)", "=*", pattern) for pattern in self.patterns))

    def exactly(self) -> "FileSet":
        return FileSet(self.name, self.files, list(map(glob.escape, self.files)), self.delta)

    def arm_sql(self) -> str | None:
        """SQL for the part of a file's path that could name its variant: its own name, or else its folder's."""
        if self.delta:
            return None
        stems, folders = ({part(PurePosixPath(name)) for name in self.files} for part in (_stem, _folder))
        if 2 <= len(folders) <= limits.ARMS and not any(re.search(f"{_DATED}|=|^$", name) for name in folders):
            return "split_part(filename, '/', -2)"
        is_each = 2 <= len(stems) <= limits.ARMS and not any(re.search(f"{_DATED}|^part", name) for name in stems)
        return "parse_filename(filename, true)" if is_each else None


def _stem(path: PurePosixPath) -> str:
    return path.stem


def _folder(path: PurePosixPath) -> str:
    return path.parent.name


def data_files(given: Sequence[Path]) -> list[Path]:
    """The files, and the folders of Delta tables. Any other folder stands for those in it.

    Links are kept, since they may be why a file lies in the workspace.
    """
    paths = []
    for path in (Path(os.path.abspath(path)) for path in given):  # noqa: PTH100
        if not path.exists():
            raise InputError(f"There is no file {path}. Check its name.")
        inside = _inside(path)
        if not (found := [each for each in inside if each.is_dir() or format_of(each)] if path.is_dir() else inside):
            if workbook := next(filter(is_workbook, inside), None):
                raise unknown_format(workbook)
            raise InputError(f"{path} holds no Parquet, CSV, TSV or JSON Lines file. Name the data files.")
        paths += found
    return list(dict.fromkeys(paths))


def _inside(path: Path) -> list[Path]:
    if not path.is_dir() or (path / DELTA_LOG).is_dir():
        return [path]
    if not any(path.glob(f"**/{DELTA_LOG}")):
        return sorted(file.path for file in DataFolder(path, ()).matching("**").values())
    return [each for child in sorted(path.glob("[!._~]*")) if child.name != SCHEMA_FILE for each in _inside(child)]


def data_folder(paths: list[Path], workspace: Path) -> Path:
    """The folder that is to be the region's `data`. It leaves `key=value` folders inside, where they are columns."""
    if all(path.is_relative_to(workspace) for path in paths):
        return workspace
    common = Path(os.path.commonpath([path.parent for path in paths]))
    return next(folder for folder in (common, *common.parents) if "=" not in folder.name)


def file_sets(paths: list[Path], folder: Path) -> list[FileSet]:
    alike: dict[str, dict[str, Path]] = {}
    tables = []
    for path in paths:
        name = path.relative_to(folder).as_posix()
        if not path.is_dir():
            alike.setdefault(_SERIAL.sub("*", glob.escape(name)), {})[name] = path
        elif files := delta_files(path):
            tables.append(FileSet(_name(name, folder), files, [], name))
        else:
            raise InputError(f"The Delta table {path} has no rows to guess from. Leave it out.")
    return [*tables, *(file_set([pattern], files, folder) for pattern, files in alike.items())]


def file_set(patterns: Sequence[str], files: dict[str, Path], folder: Path) -> FileSet:
    """A pattern takes in later days too, so it is preferred wherever it matches no file that was not given."""
    matched = {name for pattern in patterns for name in DataFolder(folder, ()).matching(pattern)}
    is_series = len(files) > 1 or re.search(_DATED, next(iter(files)))
    found = FileSet(_name(patterns[0], folder), files, list(patterns))
    return found if is_series and matched == files.keys() else found.exactly()


def _name(pattern: str, folder: Path) -> str:
    """The nearest part of the path that says what the files hold, such as `purchase` in `event_name=purchase`."""
    *folders, file = pattern.split("/")
    of_a_kind = (re.sub(r"(?i)^(event\w*|type|table|name|action)=", "", part) for part in reversed(folders))
    parts = [file.partition(".")[0], *of_a_kind, folder.name]
    names = [re.sub(r"[\W_]+", "_", part, flags=re.ASCII).strip("_").lower() for part in parts if "=" not in part]
    if any("=" in part and "*" not in part for part in folders):  # there, all kinds have the same names for files
        names = names[1:] + names[:1] if names[1:-1] else names
    return next((name for name in names if name not in ("", "part", "data", "day")), "data")
