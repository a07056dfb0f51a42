"""Small files that are wanted whole: batches for `fit`, summaries, lists of ids."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ab_assets.config.tables import FilesConfig
from ab_assets.config.values import fold
from ab_assets.errors import InputError
from ab_assets.regional.reader.column_types import typed
from ab_assets.regional.reader.connection import Allowance, Connection, sandbox
from ab_assets.regional.reader.faults import UNREADABLE, FileError, unreadable
from ab_assets.regional.reader.formats import open_file
from ab_assets.regional.reader.open_files import ROW, OpenFile
from ab_assets.regional.reader.sql import as_text, identifier
from ab_assets.regional.reader.times import instant_sql


@dataclass(frozen=True)
class SmallTable:
    file: OpenFile
    columns: dict[str, list[Any]]  # by the names asked for


@contextmanager
def opened(path: Path, names: Collection[str] | None, **options: object) -> Iterator[tuple[Connection, OpenFile]]:
    """Opens a file with those keys of a table, for work whose errors go to the person who named it."""
    table = FilesConfig.model_validate({"files": "*", **options})
    if not path.is_file():
        raise InputError(f"There is no file {path}. Check its name.")
    try:
        with sandbox([path.absolute()], "UTC", Allowance(None, memory=4 * 10**9)) as connection:
            wanted = None if names is None else {fold(name) for name in names}
            yield connection, open_file(connection, path.absolute(), table, wanted)
    except UNREADABLE as error:
        raise unreadable(path, error) from None


@contextmanager
def opened_as_it_is(
    path: Path, names: Collection[str], time: str | None = None
) -> Iterator[tuple[Connection, OpenFile]]:
    """Opens a file that is no table in `ab.yaml`. Its errors suggest no key, since none can say how to read it."""
    try:
        with opened(path, names, time=time) as found:
            yield found
    except FileError as error:
        raise FileError(error.cause, error.mend) from None


def read_small_table(
    path: Path,
    texts: Collection[str],
    numbers: Collection[str],
    *,
    time: str | None = None,
    optional: Collection[str] = (),
) -> SmallTable:
    """Texts are trimmed, numbers are floats, and the time is an instant in UTC. An empty cell is None."""
    names = [*texts, *numbers, *filter(None, [time])]
    with opened_as_it_is(path, names, time) as (connection, file):
        outputs = []
        for name in names:
            if fold(name) not in file.types and name not in optional:
                raise InputError(f"{path} has no column `{name}`.{file.column_hint(name)}")
            if name in texts:
                outputs.append(as_text(identifier(fold(name)), file.types[fold(name)]))
            elif name == time:
                outputs.append(instant_sql(connection, file, "UTC"))
            elif (number := typed(connection, file, fold(name), "UTC")).not_a_number:
                raise number.not_a_number
            else:
                outputs.append(f"{number.sql}::double")
        rows = connection.sql(f"select {', '.join(outputs)} from {file.rows} order by {ROW}").fetchall()
    return SmallTable(file, {name: [row[place] for row in rows] for place, name in enumerate(names)})
