"""Local copies of remote files. The reader opens those, so that every source is read by the same code."""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING

from ab_assets.atomic import replacing
from ab_assets.config.values import fold
from ab_assets.errors import InputError
from ab_assets.regional.sources.source import FetchError, Origin, SourceFile

if TYPE_CHECKING:
    from ab_assets.regional.reader.job import Read, ReadJob

FLEETING = {"compression": "none", "use_dictionary": False, "write_statistics": False}  # for Parquet that is read once
_AT_ONCE = 8  # a small object costs a round trip, and little else


def copy_all(files: Sequence[SourceFile]) -> None:
    """Makes the copies that those files need. Raises `FetchError` at the first that fails."""
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        list(pool.map(_copy, files))


def _copy(file: SourceFile) -> None:
    if not file.origin:
        return
    try:
        if file.origin.copy_to:
            with replacing(file.path) as scratch:
                file.origin.copy_to(scratch)
        file.path.stat()
    except InputError as error:
        raise FetchError(str(error), file.origin.table) from None
    except FileNotFoundError:
        cause = f"{file.origin.location} is listed, but is not there. Restore it, or try again."
        raise FetchError(cause, file.origin.table) from None
    except OSError as error:
        cause = f"Cannot copy {file.origin.location} to {file.path.parent}: {error.strerror}. Mend that."
        raise FetchError(cause, file.origin.table) from None


def fetch_and_read(bundle: Sequence[tuple[SourceFile, ReadJob]]) -> list[Read | InputError]:
    """Reads files, and removes the copies that were made for that. If one cannot be had, none is read."""
    from ab_assets.regional.reader.job import read_files

    files = [file for file, _ in bundle]
    try:
        copy_all([file for file in files if file.origin])
        results = read_files([job for _, job in bundle])
    except FetchError as error:  # returned, since Spark would not pass it on
        return [error] * len(bundle)
    finally:
        for file in files:
            if file.origin and file.origin.copy_to:
                file.path.unlink(missing_ok=True)
    return [
        _traced(result, str(file.path), file.origin) if file.origin else result
        for file, result in zip(files, results, strict=True)
    ]


def _traced(result: Read | InputError, path: str, origin: Origin) -> Read | InputError:
    """Makes what was found in a copy speak of its origin."""
    if isinstance(result, InputError):
        return InputError(str(result).replace(path, origin.location))
    part, declared = result.part, set(map(fold, origin.columns))
    part.faults = {column: fault.replace(path, origin.location) for column, fault in part.faults.items()}
    part.is_copy, part.header = not origin.is_plain, list(origin.columns) or part.header
    # A column that the table has and one of its files lacks is NULL there, whatever that file's days.
    absent = {column: [name for name in names if fold(name) not in declared] for column, names in part.absent.items()}
    part.absent = {column: names for column, names in absent.items() if names}
    return result
