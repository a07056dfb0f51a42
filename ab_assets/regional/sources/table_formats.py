"""Telling the folders of Delta, Iceberg and Hudi tables, whose Parquet files include those of deleted rows."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import PurePosixPath

from ab_assets.errors import InputError

DELTA_LOG = "_delta_log"
_SIGNS = {DELTA_LOG: ("a Delta", ""), "metadata": ("an Iceberg", ".metadata.json"), ".hoodie": ("a Hudi", "")}


def refuse_table_formats(data: PurePosixPath, names: Iterable[str], names_in: Callable[[str], Iterable[str]]) -> None:
    """Raises if one of those files lies in such a table. `names_in` lists a folder, or gives nothing.

    `data` may itself lie in one, as when it is a partition.
    """
    for folder in sorted(set(_folders(data, names))):
        for sign, (kind, mark) in _SIGNS.items():
            if any(mark in name for name in names_in(str(folder / sign))):
                mend = "Export its live rows, or read them with a `query`."
                if sign == DELTA_LOG and folder.is_relative_to(data):
                    mend = f"Write `delta: {folder.relative_to(data)}` in place of `files`."
                elif sign == DELTA_LOG:
                    mend = "Let the region's `data` be the table's folder, and write `delta: .` in place of `files`."
                raise InputError(
                    f"`files` reaches into {folder}, {kind} table, where files stay after their rows are deleted "
                    f"or rewritten. {mend}"
                )


def _folders(data: PurePosixPath, names: Iterable[str]) -> Iterator[PurePosixPath]:
    for parent in {name.rpartition("/")[0] for name in names}:
        yield from (data / parent, *(data / parent).parents)
