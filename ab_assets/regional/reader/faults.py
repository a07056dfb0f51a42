"""What can be wrong with a data file, in words that never quote its rows."""

import csv
import re
import zlib
from pathlib import Path

import duckdb

from ab_assets.errors import InputError

UNREADABLE = (duckdb.Error, OSError, EOFError, UnicodeError, csv.Error, zlib.error)


class FileError(InputError):
    """A fault in a data file. `mend` changes the file; `key_mend` is a key on its table that would do instead."""

    def __init__(self, cause: str, mend: str, key_mend: str = "") -> None:
        super().__init__(cause, mend, key_mend)
        self.cause, self.mend, self.key_mend = cause, mend, key_mend

    def __str__(self) -> str:
        return f"{self.cause}. {self.mend}{f', or {self.key_mend}' if self.key_mend else ''}."


def unreadable(path: Path, error: Exception) -> FileError:
    """Rewords one of `UNREADABLE`. DuckDB's errors quote values and whole lines, so only a line number is kept."""
    line = re.search(r"CSV Error on Line: (\d+)", str(error))
    place = f"{path}, line {line[1]}" if line else str(path)
    if isinstance(error, UnicodeError) or re.search(r"Invalid unicode|not \S+ encoded", str(error)):
        by_key = "set `encoding` on the table to utf-16 or latin-1"
        return FileError(f"{place} is not in the expected encoding", "Save it as UTF-8", by_key)
    if isinstance(error, duckdb.OutOfMemoryException):
        return FileError(f"{place} needs more memory than is allowed", "Split the file", "raise `memory`")
    if isinstance(error, OSError) and error.strerror:
        return FileError(f"{place} cannot be read or stored: {error.strerror}", "Mend that, and try again")
    if line:
        return FileError(f"{place}: this row is too long or cannot be parsed", "Mend or remove it")
    return FileError(f"{place} is damaged, still being copied, or not what its extension says", "Copy it again")


def binding_error(error: duckdb.Error) -> str:
    """What DuckDB says of SQL that does not fit its columns. That is before any row is read, so it quotes none."""
    return " ".join(re.split(r"\nLINE |\n\s*Candidate", str(error))[0].split())
