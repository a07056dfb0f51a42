"""Where a CSV's header is, and which line spoils it. DuckDB reads the rows, but cannot say either reliably."""

import csv
from collections.abc import Collection
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from ab_assets.config.tables import FilesConfig
from ab_assets.config.values import fold
from ab_assets.regional.reader.faults import FileError
from ab_assets.regional.reader.text_lines import records, text_lines

_TITLE_LINES = 50


@dataclass(frozen=True)
class Header:
    delimiter: str
    rows_above: int
    last_line: int  # a quoted cell may span lines
    cells: list[str]

    @property
    def names(self) -> list[str]:
        """Without the empty cells that spreadsheets pad rows with."""
        return self.cells[: max((place for place, cell in enumerate(self.cells, 1) if cell.strip()), default=0)]


def find_header(path: Path, table: FilesConfig, names: Collection[str]) -> Header:
    """The first row that names most expected columns, or else has most words."""
    with text_lines(path, table) as text:
        lines = list(islice(text, _TITLE_LINES))

    expected = {*names, *(name.partition(".")[0] for name in names)}

    def likeness(header: Header) -> tuple[int, int]:
        cells = set(map(fold, header.cells))
        return len(cells & expected), sum(cell[:1].isalpha() or cell[:1] == "_" for cell in cells)

    candidates = [
        Header(delimiter, row, *record)
        for delimiter in table.delimiter or ",;\t|"
        for row, record in enumerate(records(lines, delimiter))
    ]
    return max(candidates, key=likeness, default=Header(",", 0, 0, []))


def refuse_bad_records(path: Path, table: FilesConfig, header: Header) -> None:
    width, done = len(header.names), 0
    with text_lines(path, table) as text:
        try:
            for line, cells in records(islice(text, header.last_line, None), header.delimiter, strict=True):
                if "".join(cells[width:]).strip() or (len(cells) < width and "".join(cells).strip()):
                    problem = f"this row does not have the header's {width} cells"
                    break
                done = line
            else:
                return
        except csv.Error:
            problem = "a quote is not closed where its cell ends"
    raise FileError(f"{path}, line {header.last_line + done + 1}: {problem}", "Mend or remove it")


def refuse_stray_returns(path: Path, table: FilesConfig) -> None:
    with text_lines(path, table) as text:
        line = next((number for number, content in enumerate(text, 1) if content.endswith("\r")), None)
    if line:
        raise FileError(f"{path}, line {line} ends in a carriage return with no line feed", "Save it again as CSV")
