"""The source of each table and lookup of one region, and when its servers are asked."""

import shutil
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from datetime import date
from functools import cached_property, partial
from pathlib import Path

from ab_assets.boundary.policy import POLICY_FILE
from ab_assets.config.calendar import Calendar, microseconds
from ab_assets.config.regions import StorageConfig
from ab_assets.config.tables import FilesConfig
from ab_assets.config.values import fold
from ab_assets.host import Host
from ab_assets.regional.reader.plan import TablePlan
from ab_assets.regional.sources.bucket import BucketFiles, DataBucket, Markers
from ab_assets.regional.sources.delta import DeltaFiles
from ab_assets.regional.sources.folder import COMPLETE, DataFolder
from ab_assets.regional.sources.queries import Needs, QueryRows
from ab_assets.regional.sources.remote import RemoteTable, Site
from ab_assets.regional.sources.source import FetchError, Source


class Sources:
    """With `trial`, a folder for listings and for copies of all files, it leaves the store alone."""

    def __init__(
        self,
        host: Host,
        region: str,
        plans: Mapping[str, TablePlan],
        spans: Callable[[str], list[tuple[date, date]]],
        doubtful: Callable[[str, list[date]], set[date]],
        trial: Path | None = None,
    ) -> None:
        self._host, self._region, self._config = host, region, host.config.regions[region]
        self._plans, self._spans, self._doubtful, self.trial = plans, spans, doubtful, trial
        layout, store = host.layout, host.layout.store(region)
        self._home, self._scratch = trial or store / "sources", store / "scratch" / "copies"
        url, storage = self._config.bucket, self._config.storage or StorageConfig.model_validate({})
        self._bucket = DataBucket(url, storage) if url else None
        data = trial / "data" if trial and url else layout.data(region)
        self.folder = DataFolder(data, (store, layout.exchange, layout.global_store, layout.dagster_home))
        self._updated: set[str] = set()
        self._retried: set[str] = set()

    @cached_property
    def _markers(self) -> Markers | None:
        if not self._bucket:
            return None
        tables = self._remote.values()
        names = FilesConfig.model_construct(
            files=(COMPLETE, POLICY_FILE), poll=min((t.poll for t in tables), default=None)
        )
        site = Site(f"regions.{self._region}.data", self._home / "data.json", self.folder.folder, keeps_copies=True)
        return Markers(names, site, self._bucket)

    @cached_property
    def _remote(self) -> dict[str, RemoteTable]:
        """By their keys in `ab.yaml`."""
        found = {}
        for plan in self._plans.values():
            needs = Needs(partial(_columns, plan), partial(self._spans, plan.name), partial(self._doubtful, plan.name))
            found[plan.key] = self._open(plan.key, plan.table, needs, bool(self.trial))
            for name, lookup in plan.lookups.items():
                users = [each for each in self._plans.values() if name in each.lookups]
                uses = [(each.own_options, sorted(column.id for column in each.columns)) for each in users]
                needs = Needs(partial(_lookup_columns, name, users))
                found[f"lookups.{name}"] = self._open(f"lookups.{name}", lookup, needs, True, uses)
        return {key: table for key, table in found.items() if table}

    def _open(self, key: str, table: FilesConfig, needs: Needs, keeps: bool, *uses: object) -> RemoteTable | None:
        site = Site(key, self._home / f"{key}.json", (self._home if keeps else self._scratch) / key, keeps)
        if table.query:
            return QueryRows(table, site, self._region, self._config, self._host.config.timezone, needs, *uses)
        if table.delta:
            return DeltaFiles(table, site, self._bucket or self.folder.folder)
        return BucketFiles(table, site, self._bucket) if self._bucket else None

    def of(self, key: str) -> Source:
        """Until the region's markers are known, its policy is not, so they stand in for every table."""
        if self._markers and (self._markers.saved.failure or not self._markers.is_listed):
            return self._markers
        return self._remote.get(key) or self.folder

    @property
    def are_remote(self) -> bool:
        """Whether some table or lookup is more than files in the region's folder."""
        return bool(self._remote)

    @property
    def need_no_folder(self) -> bool:
        return bool(self._bucket or (self._config.database and all(plan.table.query for plan in self._plans.values())))

    def can_be_looked_at(self, plan: TablePlan) -> bool:
        """Whether its files can be read without asking a server, or writing a copy."""
        return bool(self.trial) or plan.key not in self._remote

    def _used_by(self, plans: Iterable[TablePlan]) -> dict[str, RemoteTable]:
        keys = (key for plan in plans for key in (plan.key, *(f"lookups.{name}" for name in plan.lookups)))
        return {key: self._remote[key] for key in keys if key in self._remote}

    @property
    def _complete(self) -> str:
        with suppress(OSError):
            return (self.folder.folder / COMPLETE).read_text(encoding="utf-8-sig", errors="replace").strip()[:20]
        return ""

    def news(self, plan: TablePlan, instant: int, *, at_once: bool) -> list[str]:
        """A name for each reason to `update` a table, as of that instant. Unless `at_once`, it keeps to `poll`."""
        if not (tables := self._used_by([plan])):
            return []
        # A day must not be taken for whole on the strength of a listing from before it was due.
        calendar, due = Calendar(self._host.config.timezone), self._config.due
        fell_due = calendar.end_of(calendar.last_due(due, instant)) + microseconds(due)

        def since(table: RemoteTable) -> int:
            return instant if at_once else max(instant - microseconds(table.poll), fell_due)

        if self._markers and ((news := self._markers.news(since(self._markers), "")) or self._markers.saved.failure):
            return [news] if news else []
        return [news for table in tables.values() if (news := table.news(since(table), self._complete))]

    def update(self, names: Collection[str]) -> set[str]:
        """Lists those tables anew, once. Returns them, with the others that had to be listed with them."""
        if self._markers and self._markers.site.key not in self._updated:
            self._updated.add(self._markers.site.key)
            self._markers.update("")  # first, since `_COMPLETE` vouches for the files that came before it
        if self._markers and self._markers.saved.failure:
            return set(names)
        complete = self._complete
        behind = {key for key, table in self._remote.items() if table.saved.complete != complete}
        wanted = behind | self._used_by(self._plans[name] for name in names if name in self._plans).keys()
        for key in sorted(wanted - self._updated):
            self._updated.add(key)
            self._remote[key].update(complete)
        return {name for name, plan in self._plans.items() if name in names or wanted & self._used_by([plan]).keys()}

    def recover(self, error: FetchError) -> None:
        """After a file could not be had. It may have been replaced since the listing, so that is taken once more."""
        table = self._remote[error.table]
        if error.table in self._retried or isinstance(table, QueryRows):
            table.fail(error, self._complete)
        else:
            self._retried.add(error.table)
            table.update(self._complete)

    def invalidate(self, first: date, last: date) -> None:
        for table in self._remote.values():
            if isinstance(table, QueryRows):
                table.invalidate(first, last)

    def known_at(self, plans: Iterable[TablePlan], instant: int) -> int:
        """That instant, or an earlier one at which one of those tables was last fetched from a database."""
        tables = (self._remote.get(plan.key) for plan in plans)
        return min([instant, *(t.saved.taken for t in tables if isinstance(t, QueryRows) and t.is_listed)])

    def tidy(self) -> None:
        """Removes the copies that were made for reading, and what was saved of tables that are no longer in use."""
        shutil.rmtree(self._scratch, ignore_errors=True)
        in_use = {*self._remote, *["data"] * bool(self._bucket)}
        for path in () if self._host.faults else self._home.glob("*"):  # a table may be left out for a typo
            if not {path.name, path.name.removesuffix(".json")} & in_use:
                shutil.rmtree(path) if path.is_dir() else path.unlink()


def _columns(plan: TablePlan) -> set[str]:
    from ab_assets.regional.reader.table_lookups import names_in_use

    return names_in_use(plan)


def _lookup_columns(name: str, users: list[TablePlan]) -> set[str]:
    from ab_assets.config.lookups import EARLIER
    from ab_assets.regional.reader.derived import reached
    from ab_assets.regional.reader.plan import Column
    from ab_assets.regional.reader.query import names_in

    lookup, prefix = users[0].lookups[name], f"{fold(name)}."
    used = (each for plan in users for each in _columns(plan) if each.startswith(prefix))
    names = [*(each.removeprefix(prefix).removeprefix(EARLIER) for each in used), *lookup.on.values()]
    return reached(
        [*names, *filter(None, [lookup.time]), *names_in(Column("passes", lookup.where or "true"))], lookup, {}
    )
