"""Every stored result as one flat table, for BI tools: the `results` asset's files, and `export`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import date
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from ab_assets.atomic import replacing
from ab_assets.errors import InputError
from ab_assets.fingerprints import fingerprint, folder_name
from ab_assets.host import Host
from ab_assets.report import rows
from ab_assets.scorecard.card import Card
from ab_assets.scorecard.merge import Merge
from ab_assets.scorecard.revisions import with_revision
from ab_assets.scorecard.standing import Standing
from ab_assets.scorecard.standings import standings_of
from ab_assets.scorecard.store import ScorecardStore

if TYPE_CHECKING:
    import pyarrow


def column_types() -> dict[str, str]:
    """Arrow's name for the type of each column."""
    return rows.TYPES | {"day": "date32"}


def _regional_stores(host: Host, name: str) -> list[ScorecardStore]:
    return [ScorecardStore(host.layout.store(region), name) for region in host.local_regions]


def result_files(host: Host, standings: Mapping[str, Standing]) -> Iterator[tuple[str, str, Callable[[], bytes]]]:
    """One file for each experiment and merged day, with every scope that this host has."""
    for name, standing in standings.items():
        regional = [(store, store.index()) for store in _regional_stores(host, name)]
        for day in sorted({*standing.versions, *(day for _, index in regional for day in index)}):
            stores = [standing.store] * (day in standing.versions) + [
                store for store, index in regional if day in index
            ]
            checksums = [index[day]["stamp"]["checksum"] for _, index in regional if day in index]
            version = fingerprint(rows.COLUMNS, standing.versions.get(day), checksums)
            yield f"{folder_name(name)}/{day}.parquet", version, partial(_parquet, stores, day)


def _parquet(stores: list[ScorecardStore], day: date) -> bytes:
    import pyarrow
    from pyarrow import parquet

    sink = pyarrow.BufferOutputStream()
    parquet.write_table(_table(_cards(stores, [day])), sink, use_dictionary=False, write_statistics=False)
    return bytes(sink.getvalue())


def _cards(stores: Iterable[ScorecardStore], days: list[date] | None = None) -> Iterator[Card]:
    for store in stores:
        for day in days or store.days():
            if stored := store.read(day):
                yield Card.from_dict(with_revision(stored))


def _table(cards: Iterable[Card]) -> pyarrow.Table:
    import pyarrow

    flat = [row for card in cards for row in rows.rows(card)]
    columns: dict[str, list[object]] = {name: [row[place] for row in flat] for place, name in enumerate(rows.COLUMNS)}
    columns["day"] = [date.fromisoformat(str(day)) for day in columns["day"]]
    return pyarrow.Table.from_pydict(columns, pyarrow.schema(column_types().items()))


def export(host: Host, file: Path) -> int:
    """Writes every result that this host has stored, and returns how many. The suffix says in which format."""
    write = _WRITERS.get(file.suffix.lower())
    if write is None:
        raise InputError(f"{file}: end the name with one of {', '.join(_WRITERS)}.")
    names = list(standings_of(Merge(host))) if host.merges else [*host.experiments, *host.faulty_experiments]
    stores = []
    for name in names:
        stores += [ScorecardStore(host.layout.global_store, name)] * host.merges + _regional_stores(host, name)
    with replacing(file) as scratch:
        return write(scratch, stores)


def _write_csv(path: Path, stores: list[ScorecardStore]) -> int:
    count = 0
    with path.open("w", encoding="utf-8", newline="") as file:
        file.write(",".join(rows.COLUMNS) + "\n")
        for card in _cards(stores):
            file.write(rows.csv_text(card).partition("\n")[2])
            count += len(card.results)
    return count


def _write_parquet(path: Path, stores: list[ScorecardStore]) -> int:
    from pyarrow import parquet

    count = 0
    with parquet.ParquetWriter(path, _table([]).schema) as writer:
        for store in stores:
            if table := _table(_cards([store])):
                writer.write_table(table)
                count += len(table)
    return count


def _write_duckdb(path: Path, stores: list[ScorecardStore]) -> int:
    import duckdb
    import pyarrow

    table = pyarrow.concat_tables([_table([]), *(_table(_cards([store])) for store in stores)])
    try:
        with duckdb.connect(path, config={"storage_compatibility_version": "v1.0.0"}) as database:
            database.from_arrow(table).create("results")
            database.execute("checkpoint")
    except duckdb.Error as error:
        raise InputError(f"Cannot write in {path.parent}: {error}") from None
    return len(table)


_WRITERS = {".parquet": _write_parquet, ".csv": _write_csv, ".duckdb": _write_duckdb}
