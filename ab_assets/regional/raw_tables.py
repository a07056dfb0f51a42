"""A region's raw tables: their files as they are now, the store's catalog of them, and the ingest between the two."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from copy import deepcopy
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from ab_assets.config.calendar import Calendar, now
from ab_assets.errors import InputError
from ab_assets.fingerprints import fingerprint
from ab_assets.host import Host
from ab_assets.regional.arrival import Steadiness
from ab_assets.regional.engines import Engine, Threads, open_engine
from ab_assets.regional.inputs import Inputs
from ab_assets.regional.listing import Listing
from ab_assets.regional.reader.plan import TablePlan, plan_tables
from ab_assets.regional.sources.region_sources import Sources
from ab_assets.regional.sources.source import FetchError
from ab_assets.regional.store.catalog import Catalog
from ab_assets.regional.store.expiry import expire, has_expiries
from ab_assets.regional.store.facts import DamagedFactsError, Facts
from ab_assets.regional.store.snapshot import DATABASE, Snapshot, database_stamp
from ab_assets.regional.store.summary import StoreSummary
from ab_assets.regional.tables import Table

if TYPE_CHECKING:  # it imports DuckDB, which a run with nothing to do does not need
    from ab_assets.regional.ingest import Ingest


class LostStoreError(InputError):
    """The store lacks archived days or forgotten units that it is known to have had."""


@dataclass(frozen=True)
class Counted:
    """The rows that count under one catalog."""

    catalog: Catalog
    tables: dict[str, Table]
    inputs: dict[str, Inputs]  # by experiment


class RawTables:
    """Lists the files and loads the catalog once, when first needed. A new one sees later changes."""

    def __init__(
        self, host: Host, region: str, last_summary: Callable[[], StoreSummary], trial: Path | None = None
    ) -> None:
        self.host, self.region, self._last_summary, self._trial = host, region, last_summary, trial
        self.store = host.layout.store(region)
        self.facts = Facts(self.store / "facts", Calendar(host.config.timezone))
        self._counted: Counted | None = None

    @cached_property
    def plans(self) -> dict[str, TablePlan]:
        return plan_tables(self.host.config, self.host.experiments_in(self.region).values())

    @cached_property
    def sources(self) -> Sources:
        return Sources(self.host, self.region, self.plans, lambda name: self.spans[name], self._doubtful, self._trial)

    def _doubtful(self, name: str, days: list[date]) -> set[date]:
        """Those of a table's days that are thin or held."""
        table = self.counted.tables[name]
        steadiness = Steadiness(table, now())
        return {day for day in days if steadiness.lacks(day) or (day in table.days and table.days[day].hold)}

    @cached_property
    def listings(self) -> dict[str, Listing]:
        return {name: Listing.take(plan, self.sources.of) for name, plan in self.plans.items()}

    def _update(self, tables: Collection[str]) -> set[str]:
        """Asks the servers of those tables. Returns them, with the others that must be read with them."""
        if self.sources.are_remote:
            vars(self).pop("listings", None)
        return self.sources.update(tables)

    def news(self, instant: int, *, at_once: bool) -> dict[str, str]:
        """The tables whose servers a run should ask, each with a fingerprint of why."""
        plans = () if self.store_problem else self.plans.items()
        news = {name: self.sources.news(plan, instant, at_once=at_once) for name, plan in plans}
        return {name: fingerprint(found) for name, found in news.items() if found}

    @cached_property
    def snapshot(self) -> Snapshot:
        return Snapshot.load(self.store)

    @cached_property
    def summary(self) -> StoreSummary:
        """The newest that the region has given of its store."""
        return self._last_summary()

    def count(self, catalog: Catalog) -> Counted:
        tables = {name: Table(plan, catalog, self.facts) for name, plan in self.plans.items()}
        experiments = {
            name: each.in_region(self.region) for name, each in self.host.experiments_in(self.region).items()
        }
        return Counted(catalog, tables, {name: Inputs(each, tables) for name, each in experiments.items()})

    @property
    def counted(self) -> Counted:
        self._counted = self._counted or self.count(self.snapshot.catalog)
        return self._counted

    @property
    def catalog(self) -> Catalog:
        return self._counted.catalog if self._counted else self.snapshot.catalog

    @cached_property
    def spans(self) -> dict[str, list[tuple[date, date]]]:
        """For each table, the days that each experiment reads."""
        inputs = self.counted.inputs.values()
        return {table: list({each.span(table) for each in inputs if table in each.tables}) for table in self.plans}

    def engine(self) -> AbstractContextManager[Engine]:
        return open_engine(self.host.config.regions[self.region], self.store / "scratch", self.host.config.memory)

    @property
    def _is_in_step(self) -> bool:
        """Whether the snapshot is a copy of the DuckDB file that is there."""
        return not self.snapshot.is_format_1 and self.snapshot.database == database_stamp(self.store)

    @property
    def store_problem(self) -> str | None:
        return self._refusal(self.snapshot.catalog) if self._is_in_step else None

    def _refusal(self, catalog: Catalog) -> str | None:
        if not (lacking := self.summary.lacking_in(catalog)):
            return None
        state = "an older copy of this region's store" if catalog.generation else "missing or damaged"
        return (
            f"{self.region}: {self.store / DATABASE} is {state}. It lacks {' and '.join(lacking)}. Nothing was "
            "changed. Restore the newest store, or go on without those: "
            f"`ab-assets accept --region {self.region} --store`."
        )

    def problems(self, table: str) -> list[str]:
        """Why a table's files cannot be compared with the store at all."""
        listing = self.listings[table]
        if problem := self.store_problem or listing.problem:
            return [problem]
        if not listing.is_known:
            return []
        doubt = "others were read before" if listing.has_lost_its_files(self.catalog) else None
        is_in_folder = listing.source is self.sources.folder
        if is_in_folder and not listing.files and (doubt or not listing.record(self.catalog).days):
            stray = self.sources.folder.unclaimed(
                [*self.host.config.tables.values(), *self.host.config.lookups.values()]
            )
            doubt = f"there are files that no table reads, such as {stray}" if stray else doubt
        kind = listing.plan.table.kind
        mend = "Mend the pattern, or send the files." if kind == "files" else "Mend it, or send the rows."
        return [f"`{listing.plan.key}.{kind}`: {listing.absence}, but {doubt}. {mend}"] * bool(doubt)

    def _store_changes(self) -> list[str]:
        """A name for each thing that has happened to the store behind its catalog's back."""
        catalog = self.snapshot.catalog
        if not self._is_in_step or catalog.generation < self.summary.generation:
            return [database_stamp(self.store), str(self.summary.generation)]
        touched = [chunk.name for chunk in catalog.chunks.values() if self.facts.stamp(chunk) != chunk.stamp]
        return touched + ["expiry"] * (not self.host.faults and has_expiries(catalog, self.spans, now()))

    def changes(self, *, retry: bool = False) -> dict[str, str]:
        if self.store_problem:
            return {}
        of_store, catalog = self._store_changes(), self.snapshot.catalog
        changes = {name: of_store + listing.changes(catalog, retry=retry) for name, listing in self.listings.items()}
        return {name: fingerprint(found) for name, found in changes.items() if found}

    def ingest(self, tables: Collection[str] | None, *, retry: bool = False, verify: bool = False) -> bool:
        """Reads and judges what has changed, and says whether anything had. `verify` tests every chunk's checksum."""
        if self.store_problem:
            return False
        tables = self._update(self.plans if tables is None else tables)
        restamped = {name for name, each in self.listings.items() if each.has_new_stamps(self.catalog)}
        due = set(self.plans) if verify else tables & (self.changes(retry=retry).keys() | restamped)
        if not due:
            self.sources.tidy()
            return self.sources.are_remote  # one may have failed, or come back
        try:
            with self.opened(due, retry=retry, verify=verify) as ingest:
                self.judge(ingest, due)
        except DamagedFactsError:
            if verify:
                raise
            self.ingest(None, retry=retry, verify=True)
        except FetchError as error:
            self.sources.recover(error)
            self.ingest(tables, retry=retry, verify=verify)
        except LostStoreError:
            if not self.store_problem:
                raise
        return True

    @contextmanager
    def opened(
        self,
        tables: Collection[str],
        *,
        retry: bool = False,
        verify: bool = False,
        adopt: bool = False,
        saves: bool = True,
    ) -> Iterator[Ingest]:
        """Opens the store, reads those tables' files, and in the end saves what the caller has made of them.

        With `adopt`, a store that lacks archived days or forgotten units is taken as it is.
        """
        from ab_assets.regional.ingest import Ingest
        from ab_assets.regional.store.store import Store

        self._update(tables)
        store = Store(self.store, self.facts, self.host.config.memory)
        with store.opened():
            if (refusal := self._refusal(store.catalog)) and not adopt:
                if not store.is_migrating:  # so that `status` knows too
                    self._use(store.save_snapshot())
                raise LostStoreError(refusal)
            ingest = Ingest(self.region, store, self.engine, saves=saves)
            ingest.lacking = self.summary.lacking_in(store.catalog)
            if store.catalog.generation < self.summary.generation:
                self.summary.catch_up(store.catalog)
            store.repair(every_chunk=verify)
            ingest.read(self._usable(tables, store.catalog), retry=retry)
            yield ingest
            if saves:
                # A new DuckDB file needs the views of all tables.
                shown = self._usable(self.plans if store.needs_new_file else tables, store.catalog)
                plans = [each.plan for each in shown if each.plan.name in store.catalog.tables]
                self._use(store.finish(dict.fromkeys(plans, self.sources.folder.folder)))
        self.sources.tidy()

    def judge(self, ingest: Ingest, tables: Collection[str]) -> None:
        self._expire(ingest.catalog)  # before, so that a day that it empties is judged
        for listing in self._usable(tables, ingest.catalog):
            ingest.judge(listing)
        self._expire(ingest.catalog)  # and after, to start the month of those that were just archived

    def _expire(self, catalog: Catalog) -> None:
        if not self.host.faults:  # an experiment that is left out for a typo still needs its rows
            expire(catalog, self.spans, now())

    def _usable(self, tables: Collection[str], catalog: Catalog) -> list[Listing]:
        return [listing for name, listing in self.listings.items() if name in tables and listing.is_usable(catalog)]

    def _use(self, snapshot: Snapshot) -> None:
        self.snapshot, self._counted = snapshot, None

    def look(self) -> None:
        """Takes account of the files that no run has read yet, in memory alone and by their counts."""
        if not (changes := [name for name in self.changes() if self.sources.can_be_looked_at(self.plans[name])]):
            return
        from ab_assets.regional.ingest import Ingest
        from ab_assets.regional.store import format_1
        from ab_assets.regional.store.store import Store

        store = Store(self.store, replace(self.facts, folder=None), self.host.config.memory)
        is_old = self.snapshot.is_format_1
        store.catalog = format_1.migrated(self.store, store.facts)[0] if is_old else deepcopy(self.snapshot.catalog)
        ingest = Ingest(self.region, store, lambda: nullcontext(Threads(store.memory)), saves=False)
        ingest.read(self._usable(changes, store.catalog))
        self.judge(ingest, changes)
        self._counted = self.count(store.catalog)
