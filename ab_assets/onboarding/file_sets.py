"""The files given to `init`, as sets that each make one table."""

import glob
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ab_assets.errors import InputError
from ab_assets.regional.files import format_of
from ab_assets.regional.sources.folder import DataFolder

# What tells the files of one table apart: dates, numbers, and the random names that Spark gives its parts.
_SERIAL = re.compile(r"(?<=part-)[^/.]*(\.c\d+)?|\d+([-_.:T]\d+)*")


@dataclass(frozen=True)
class FileSet:
    name: str
    paths: list[Path]
    patterns: list[str]


def data_files(given: Sequence[Path]) -> list[Path]:
    """A folder stands for the data files in it. Links are kept, since they may be why a file lies in the workspace."""
    paths = []
    for path in (Path(os.path.abspath(path)) for path in given):  # noqa: PTH100
        if not path.exists():
            raise InputError(f"There is no file {path}. Check its name.")
        inside = [file.path for file in DataFolder(path, ()).matching("**").values() if format_of(file.path)]
        if path.is_dir() and not inside:
            raise InputError(f"{path} holds no Parquet, CSV, TSV or JSON Lines file. Name the data files.")
        paths += sorted(inside) if path.is_dir() else [path]
    return list(dict.fromkeys(paths))


def data_folder(paths: list[Path], workspace: Path) -> Path:
    if all(path.is_relative_to(workspace) for path in paths):
        return workspace
    return Path(os.path.commonpath([path.parent for path in paths]))


def file_sets(paths: list[Path], folder: Path) -> list[FileSet]:
    alike: dict[str, list[Path]] = {}
    for path in paths:
        alike.setdefault(_SERIAL.sub("*", _exact(path, folder)), []).append(path)
    return [_file_set(pattern, members, folder) for pattern, members in alike.items()]


def _file_set(pattern: str, paths: list[Path], folder: Path) -> FileSet:
    """A pattern takes in later days too, so it is preferred wherever it matches no file that was not given."""
    matched = {file.path for file in DataFolder(folder, ()).matching(pattern).values()}
    is_series = len(paths) > 1 or re.search(r"\d{4}-?\d\d", paths[0].relative_to(folder).as_posix())
    patterns = [pattern] if is_series and matched == set(paths) else [_exact(path, folder) for path in paths]
    return FileSet(_name(pattern, folder), paths, patterns)


def _exact(path: Path, folder: Path) -> str:
    return glob.escape(path.relative_to(folder).as_posix())


def _name(pattern: str, folder: Path) -> str:
    """The nearest part of the path that says what the files hold."""
    *folders, file = pattern.split("/")
    parts = [file.partition(".")[0], *reversed(folders), folder.name]
    names = (re.sub(r"[\W_]+", "_", part, flags=re.ASCII).strip("_").lower() for part in parts if "=" not in part)
    return next((name for name in names if name not in ("", "part", "data", "day")), "data")
