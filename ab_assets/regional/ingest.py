"""Bringing a catalog up to date with a region's files: each new content is read once, and its days are judged."""

import logging
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from ab_assets.config.calendar import now
from ab_assets.errors import InputError
from ab_assets.fingerprints import fingerprint
from ab_assets.progress import track
from ab_assets.regional.engines import CORES, Engine
from ab_assets.regional.listing import Listing
from ab_assets.regional.reader.connection import Allowance
from ab_assets.regional.reader.ids import Ids
from ab_assets.regional.reader.job import Read, ReadJob
from ab_assets.regional.reader.plan import WHOLE_ROW
from ab_assets.regional.reader.table_lookups import TableLookups
from ab_assets.regional.sources.copies import fetch_and_read
from ab_assets.regional.sources.source import FetchError
from ab_assets.regional.store.catalog import UNDATED, Chunk, Day, FileRecord, TableRecord, days_text
from ab_assets.regional.store.rules import Rules, WholeRowsNeededError
from ab_assets.regional.store.store import Store

log = logging.getLogger(__name__)
_SAVE_EVERY_SECONDS = 20  # so that a killed backfill keeps most of its work
_COST_OF_A_FILE, _SMALLEST_BUNDLE, _LARGEST_BUNDLE = 10**6, 2 * 10**7, 10**8  # in bytes

Decision = Callable[[Rules, str, Day, list[Chunk]], Day]


class _Unread(NamedTuple):
    listing: Listing
    name: str
    content: str


class Ingest:
    """Changes an open store's catalog in memory. Without `saves`, nothing of that reaches the DuckDB file."""

    def __init__(
        self, region: str, store: Store, engine: Callable[[], AbstractContextManager[Engine]], *, saves: bool
    ) -> None:
        self.region, self.store, self.catalog = region, store, store.catalog
        self.lacking: list[str] = []  # what the store was found to have lost
        self._engine, self._saves = engine, saves
        self._lookups: dict[str, TableLookups] = {}  # by table

    def read(self, listings: Sequence[Listing], *, retry: bool = False) -> None:
        """Records the files as they are now. The days go on counting their earlier rows until they are judged."""
        for listing in listings:
            if listing.lookups and listing.unread(self.catalog, retry=retry):
                parts = self.catalog.parts_of(self._record(listing)).values()
                self._lookups_of(listing).spare(listing.plan, [(part, self.catalog.chunks_of(part)) for part in parts])
            listing.prepare(self.catalog, retry=retry)
        unread = [(listing, name) for listing in listings for name in listing.unread(self.catalog, retry=retry)]
        with ThreadPoolExecutor(CORES) as pool:
            files = list(pool.map(lambda file: _Unread(file[0], file[1], file[0].content(file[1])), unread))
        read: dict[tuple[str, str], str] = {}
        for listing in listings:
            record = self._record(listing)
            for known in record.files.values():
                part = self.catalog.parts.get(known.part or "")
                if known.part and part and listing.is_served_by(part, self.catalog, retry=retry):
                    read[listing.plan.name, part.content] = known.part
            record.files = {name: record.files.get(name, FileRecord()) for name in listing.files}
        self._read(files, read)
        for listing in listings:
            for name, known in self._record(listing).files.items():
                file = listing.files[name]
                known.stamp, known.size, known.modified = file.stamp, file.size, file.modified
                known.location = file.location

    def _lookups_of(self, listing: Listing) -> TableLookups:
        if (name := listing.plan.name) not in self._lookups:
            allowance = Allowance(self._scratch, CORES, self.store.memory // 2)
            self._lookups[name] = TableLookups.read(listing.plan, listing.lookups, allowance)
            self._record(listing).lookups = self._lookups[name].views
        return self._lookups[name]

    @property
    def _scratch(self) -> Path | None:
        return self.store.facts.folder and self.store.folder / "scratch"

    def _record(self, listing: Listing) -> TableRecord:
        name, places = listing.plan.name, list(listing.plan.table.places)
        if name not in self.catalog.tables or self.catalog.tables[name].unused_since:
            self.catalog.take_up(name, places, listing.files)
        self.catalog.tables[name].patterns = places
        return self.catalog.tables[name]

    def _read(self, files: list[_Unread], read: dict[tuple[str, str], str]) -> None:
        """Reads one file of each content that is not yet `read`, and gives the others its part."""
        twins: dict[tuple[str, str], list[_Unread]] = {}
        for file in files:
            if part := read.get((file.listing.plan.name, file.content)):
                self._note(file, part)
            else:
                twins.setdefault((file.listing.plan.name, file.content), []).append(file)
        before = [self._known(file) for file in files]
        saved = time.monotonic()
        for (part, result), same in zip(
            self._results([same[0] for same in twins.values()]), twins.values(), strict=True
        ):
            if isinstance(result, Read):
                self.catalog.parts[part], result.part.chunks = result.part, self.catalog.add(result.chunks)
            for file in same:
                self._note(file, part if isinstance(result, Read) else result)
            if self._saves and isinstance(result, Read):
                self.store.sync_soon(result.chunks)
                if time.monotonic() - saved > _SAVE_EVERY_SECONDS:
                    self.store.save({})
                    saved = time.monotonic()
        self._take_back_unfinished(files, before)

    def _results(self, files: list[_Unread]) -> Iterator[tuple[str, Read | InputError]]:
        if not files:
            return
        with self._engine() as engine:
            bundles = _bundles([file.listing.files[file.name].size for file in files], engine.workers)
            at_once = min(engine.workers, CORES, len(bundles))
            allowance = Allowance(self._scratch, CORES // at_once, self.store.memory // (2 * at_once))
            shared = (self.store.facts, allowance, Ids(self.store.keys["format_1_units"]), self.store.keys["forgotten"])
            jobs = [
                ReadJob(
                    listing.plan,
                    listing.files[name].path,
                    name,
                    content,
                    uuid.uuid4().hex,
                    *shared,
                    self._lookups_of(listing),
                )
                for listing, name, content in files
            ]
            pairs = [(file.listing.files[file.name], job) for file, job in zip(files, jobs, strict=True)]
            results = chain.from_iterable(engine.map(fetch_and_read, [pairs[bundle] for bundle in bundles]))
            for result, job in zip(track(results, len(jobs), f"{self.region}: reading files"), jobs, strict=True):
                if isinstance(result, FetchError):
                    raise result
                yield job.part, result

    def _known(self, file: _Unread) -> FileRecord:
        return self.catalog.tables[file.listing.plan.name].files[file.name]

    def _note(self, file: _Unread, outcome: str | InputError) -> None:
        found = file.listing.files[file.name]
        noted = FileRecord(found.stamp, found.size, found.modified, file.content, location=found.location)
        if isinstance(outcome, InputError):
            noted.part, noted.failure, noted.attempt = self._known(file).part, str(outcome), file.listing.attempt
        else:
            noted.part = outcome
        self.catalog.tables[file.listing.plan.name].files[file.name] = noted

    def _take_back_unfinished(self, files: list[_Unread], before: list[FileRecord]) -> None:
        """A file that changed while it was read keeps its earlier rows, if it had any."""
        changing = {
            (table, name)
            for table, listing in {file.listing.plan.name: file.listing for file in files}.items()
            for name in listing.source.still_changing(
                {file.name: listing.files[file.name] for file in files if file.listing.plan.name == table}
            )
        }
        for file, earlier in zip(files, before, strict=True):
            if (file.listing.plan.name, file.name) in changing:
                known = self._known(file)
                part = None if known.failure else self.catalog.parts.get(known.part or "")
                first_day = min((chunk.day for chunk in self.catalog.chunks_of(part)), default=UNDATED) if part else ""
                known.part, known.failure = earlier.part if earlier.part in self.catalog.parts else None, None
                known.changing_from = first_day

    def judge(self, listing: Listing) -> None:
        """Decides each day of a table whose files or rules have changed."""
        record = self._record(listing)
        before = dict(record.days)
        found = self._chunks_by_day(record)
        due = [key for key in {*found, *before} if before.get(key, Day()).judged != _judgement(listing, found, key)]
        self.decide(listing, due, Rules.judge if self.store.facts.folder else Rules.foresee)
        record.judged = listing.judgement(record)
        archived = [key for key, day in record.days.items() if day.archived and not before.get(key, day).archived]
        if archived and self._saves:
            log.info(
                "%s: archived %s of `%s`. Those rows go on counting.",
                self.region,
                days_text(archived),
                listing.plan.name,
            )

    def decide(self, listing: Listing, days: Sequence[str], decision: Decision) -> None:
        """Sets those days to what `decision` makes of them and their files."""
        record = self._record(listing)
        found, rules = self._chunks_by_day(record), Rules(listing.plan, self.catalog, self.store.facts, now())
        modified = {file.part: file.modified for file in record.files.values()}
        undecided: dict[str, set[str]] = {}
        for key in sorted(days):
            try:
                day = decision(rules, key, record.days.get(key, Day()), found.get(key, []))
            except WholeRowsNeededError as error:
                undecided[key] = error.parts
                continue
            last_written = max((modified[chunk.part] for chunk in found.get(key, ())), default=day.modified)
            record.days[key] = replace(day, judged=_judgement(listing, found, key), modified=last_written)
            if not (day.peak or day.kept or day.accepted_thin):
                del record.days[key]
        if undecided and self._read_whole_rows(listing, set().union(*undecided.values())):
            self.decide(listing, list(undecided), decision)
            self.judge(listing)  # the other days of those files

    def _read_whole_rows(self, listing: Listing, parts: set[str]) -> bool:
        """Reads those parts' files again, with a hash of all their columns. Says whether that went well."""
        record = self._record(listing)
        wider = replace(listing, plan=replace(listing.plan, columns=(*listing.plan.columns, WHOLE_ROW)))
        files = [_Unread(wider, name, file.content) for name, file in record.files.items() if file.part in parts]
        self._read(files, {})
        for file in files:
            known = self._known(file)
            part = self.catalog.parts.get(known.part or "")
            known.attempt = listing.attempt
            if part and WHOLE_ROW.id not in part.columns and known.changing_from is None:
                known.failure = known.failure or part.faults.get(WHOLE_ROW.id)
        return not any(self._known(file).failure or self._known(file).changing_from is not None for file in files)

    def _chunks_by_day(self, record: TableRecord) -> dict[str, list[Chunk]]:
        found: dict[str, list[Chunk]] = {}
        for part in self.catalog.parts_of(record).values():
            for chunk in self.catalog.chunks_of(part):
                if not chunk.damaged:
                    found.setdefault(chunk.day, []).append(chunk)
        return found


def _judgement(listing: Listing, found: dict[str, list[Chunk]], day: str) -> str:
    return fingerprint(listing.rules, sorted(chunk.name for chunk in found.get(day, ())))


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
