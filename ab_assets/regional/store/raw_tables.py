"""The region's own DuckDB file: each table as a typed view over its checked files, for people to query."""

from contextlib import suppress

import duckdb

from ab_assets.atomic import replacing
from ab_assets.regional.reader.plan import TablePlan
from ab_assets.regional.reader.sql import identifier
from ab_assets.regional.store.catalog import Catalog

DATABASE = "raw.duckdb"


def write_raw_tables(catalog: Catalog, plans: dict[str, TablePlan]) -> None:
    """The file is replaced whole, so someone who has it open never blocks a run."""
    with replacing(catalog.store / DATABASE) as scratch, duckdb.connect(scratch) as connection:
        for table in plans:
            entries = catalog.entries[table].items()
            failed = catalog.failures[table]
            views = [e.contents.view for name, e in entries if e.contents.view and not e.aged and name not in failed]
            # A file that has changed since it was read may not bind. The next survey reads it, and makes the view.
            with suppress(duckdb.Error):
                if views:
                    connection.execute(f"create view {identifier(table)} as {_union(views)}")


def _union(views: list[str]) -> str:
    """Balanced, since DuckDB limits how deep a query nests."""
    if len(views) == 1:
        return f"({views[0]})"
    middle = len(views) // 2
    return f"({_union(views[:middle])} union all by name {_union(views[middle:])})"
