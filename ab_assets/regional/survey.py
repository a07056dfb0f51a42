"""Bringing a region's catalog up to date with its data folder: each new or changed file is read, once."""

import shutil
import time
import uuid
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

from ab_assets.config.calendar import now
from ab_assets.config.regions import RegionConfig
from ab_assets.fingerprints import fingerprint
from ab_assets.progress import track
from ab_assets.regional.engines import CORES, open_engine
from ab_assets.regional.files import DataFile, DataFolder
from ab_assets.regional.reader.plan import TablePlan
from ab_assets.regional.store.catalog import Catalog, Contents, Entry, Failure
from ab_assets.regional.store.facts import copy_without
from ab_assets.regional.store.forgotten import Forgotten
from ab_assets.regional.store.succession import Succession

_SAVE_EVERY_SECONDS = 20  # so that a killed backfill keeps most of its work
_COST_OF_A_FILE, _SMALLEST_BUNDLE, _LARGEST_BUNDLE = 10**6, 2 * 10**7, 10**8  # in bytes


@dataclass(frozen=True)
class Unread:
    plan: TablePlan
    name: str
    file: DataFile

    @property
    def attempt(self) -> str:
        return fingerprint(self.file.version, [column.id for column in self.plan.columns])


def _bundles(sizes: list[int], workers: int) -> list[slice]:
    """Runs of files, each small enough that the workers finish at about the same time."""
    costs = [size + _COST_OF_A_FILE for size in sizes]
    limit = min(max(sum(costs) / (4 * workers), _SMALLEST_BUNDLE), _LARGEST_BUNDLE)
    bundles, first, cost = [], 0, 0
    for place, more in enumerate(costs, 1):
        cost += more
        if cost >= limit or place == len(costs):
            bundles.append(slice(first, place))
            first, cost = place, 0
    return bundles


class Survey:
    def __init__(self, data: DataFolder, catalog: Catalog, plans: dict[str, TablePlan], forgotten: Forgotten) -> None:
        self.data, self.catalog, self.plans, self.forgotten = data, catalog, plans, forgotten
        self._began = now()
        self.files = {table: data.files(plan) for table, plan in plans.items()}
        self.successions = {name: Succession(catalog, plan, data, self.files[name]) for name, plan in plans.items()}
        self._adopted = [name for succession in self.successions.values() for name in succession.adopt()]
        for table in plans:
            catalog.failures.setdefault(table, {})

    def unread(self, *, retry: bool = False) -> list[Unread]:
        """With `retry`, also the files that failed before and have not changed since."""
        files = (Unread(self.plans[table], *file) for table, found in self.files.items() for file in found.items())
        return [file for file in files if self._is_unread(file, retry)]

    def _is_unread(self, file: Unread, retry: bool) -> bool:
        if failure := self.catalog.failures[file.plan.name].get(file.name):
            return retry or failure.attempt != file.attempt
        entry = self.catalog.entries[file.plan.name].get(file.name)
        if (
            not entry
            or entry.version != file.file.version
            or entry.facts_size != self.catalog.size_on_disk(entry.facts)
        ):
            return True
        tried = {*entry.contents.columns, *(() if retry else entry.contents.faults)}
        return any(column.id not in tried for column in file.plan.columns)

    def _unsettled(self, table: str) -> list[str]:
        """Read by a run that was killed before it had dealt with the files that they may replace."""
        return [name for name, entry in self.catalog.entries[table].items() if entry.new and name in self.files[table]]

    def _unscrubbed(self) -> list[Entry]:
        entries = (entry for table in self.catalog.entries.values() for entry in table.values())
        return [entry for entry in entries if entry.forgotten != self.forgotten.version and entry.facts_size]

    def changes(self, *, retry: bool = False) -> list[str]:
        """A name for each thing that `update` has to do."""
        failed = self.catalog.failures
        settled = [table for table in self.plans if not failed[table]]  # the others wait for their files to be mended
        return [
            *(file.attempt for file in self.unread(retry=retry)),
            *(f"{table}/{name}" for table in settled for name in self.successions[table].vanished()),
            *self._adopted,
            *(f"{table}/{name}" for table in settled for name in self._unsettled(table)),
            *(f"{table}/{name}" for table in self.plans for name in failed[table] if name not in self.files[table]),
            *(entry.facts for entry in self._unscrubbed()),
        ]

    def update(self, region: str, config: RegionConfig, memory: int, *, retry: bool) -> None:
        from ab_assets.regional.store.raw_tables import write_raw_tables

        shutil.rmtree(self.catalog.store / "scratch", ignore_errors=True)
        if unread := self.unread(retry=retry):
            self._read(region, unread, config, memory)
        for table in self.plans:
            failures = self.catalog.failures[table]
            self.catalog.failures[table] = {name: failures[name] for name in failures if name in self.files[table]}
            if not self.catalog.failures[table]:  # else the unreadable file may be the replacement
                for name, reason in self.successions[table].settle(region).items():
                    attempt = Unread(self.plans[table], name, self.files[table][name]).attempt
                    self.catalog.failures[table][name] = Failure(attempt, reason)
        self._adopted = []
        for entry in self._unscrubbed():
            self._scrub(entry)
        write_raw_tables(self.catalog, self.plans)
        self.catalog.save()
        self.catalog.sweep()

    def look(self, memory: int) -> None:
        """Learns the days of unread files, in memory alone."""
        from ab_assets.regional.reader.connection import Allowance
        from ab_assets.regional.reader.job import ReadJob, read_files

        for succession in self.successions.values():
            succession.apply(succession.aged_out())
        unread, allowance = self.unread(), Allowance(None, CORES, memory)
        jobs = [ReadJob(file.plan, file.file.path, file.name, None, allowance) for file in unread]
        for file, result in zip(unread, read_files(jobs) if jobs else (), strict=True):
            self._record(file, "unwritten", result)

    def _read(self, region: str, unread: list[Unread], config: RegionConfig, memory: int) -> None:
        from ab_assets.regional.reader.connection import Allowance
        from ab_assets.regional.reader.job import ReadJob, read_files

        scratch = self.catalog.store / "scratch"
        with open_engine(config, scratch, memory) as engine:
            bundles = _bundles([file.file.size for file in unread], engine.workers)
            at_once = min(engine.workers, CORES, len(bundles))
            allowance = Allowance(scratch, CORES // at_once, memory // (2 * at_once))
            folders = [self._new_folder() for _ in unread]
            jobs = [
                ReadJob(file.plan, file.file.path, file.name, folder, allowance, self.forgotten.keys)
                for file, folder in zip(unread, folders, strict=True)
            ]
            saved = time.monotonic()
            read = chain.from_iterable(engine.map(read_files, [jobs[bundle] for bundle in bundles]))
            results = track(read, len(jobs), f"{region}: reading files")
            for result, file, folder in zip(results, unread, folders, strict=True):
                self._record(file, folder.name, result)
                if time.monotonic() - saved > _SAVE_EVERY_SECONDS:
                    self.catalog.save()
                    saved = time.monotonic()

    def _new_folder(self) -> Path:
        return self.catalog.facts_folder / uuid.uuid4().hex

    def _record(self, file: Unread, facts: str, result: Contents | str) -> None:
        table = file.plan.name
        if isinstance(result, str):
            self.catalog.failures[table][file.name] = Failure(file.attempt, result)
            return
        self.catalog.failures[table].pop(file.name, None)
        versions = (file.file.version, file.file.modified, file.plan.meaning, self.forgotten.version)
        entry = Entry(*versions, facts, self.catalog.size_on_disk(facts), result, self._began)
        self.successions[table].put(file.name, entry)

    def _scrub(self, entry: Entry) -> None:
        folder = self._new_folder()
        blocks = copy_without(
            self.catalog.facts_folder / entry.facts, folder, entry.contents.blocks, self.forgotten.keys
        )
        entry.contents = replace(entry.contents, blocks=blocks)
        entry.facts, entry.facts_size = folder.name, self.catalog.size_on_disk(folder.name)
        entry.forgotten = self.forgotten.version
