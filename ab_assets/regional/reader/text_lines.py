"""The lines of a text file, read in Python where DuckDB cannot say what is wrong with it."""

import csv
import gzip
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TextIO

from ab_assets.config.tables import FilesConfig
from ab_assets.regional.reader.faults import FileError

LONGEST_LINE = 2_000_000  # DuckDB's own limit
_BLOCK = LONGEST_LINE // 2  # a line that is too long covers a whole one

csv.field_size_limit(max(LONGEST_LINE, csv.field_size_limit()))


def is_gzip(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


@contextmanager
def text_lines(path: Path, table: FilesConfig) -> Iterator[Iterator[str]]:
    """Each line with its ending. One that is too long is refused before it is in memory."""
    encoding = "utf-8-sig" if table.encoding == "utf-8" else table.encoding
    with (
        gzip.open(path, "rt", encoding=encoding, newline="")
        if is_gzip(path)
        else path.open(encoding=encoding, newline="")
    ) as text:
        yield _bounded(text, path)


def _bounded(text: TextIO, path: Path) -> Iterator[str]:
    for number, line in enumerate(iter(partial(text.readline, LONGEST_LINE), ""), 1):
        if len(line) == LONGEST_LINE:
            raise FileError(f"{path}, line {number} is longer than 2 MB, the limit", "Mend or remove it")
        yield line


def records(lines: Iterable[str], delimiter: str, *, strict: bool = False) -> Iterator[tuple[int, list[str]]]:
    """Each CSV row's cells, with the number of its last line."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
    return ((reader.line_num, cells) for cells in reader)


def verify_text(path: Path, table: FilesConfig) -> None:
    """Refuses what DuckDB would pass over in silence: a gzip file with a wrong CRC, and a line that is too long."""
    with gzip.open(path) if is_gzip(path) else path.open("rb") as content:
        blocks = iter(partial(content.read, _BLOCK), b"")
        if any(len(block) == _BLOCK and b"\n" not in block and b"\r" not in block for block in blocks):
            with text_lines(path, table) as lines:
                deque(lines, 0)
