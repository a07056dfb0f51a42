"""A region's files as they are now, against the catalog: which of them are yet to be read. It writes nothing."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace

from ab_assets.config.calendar import now
from ab_assets.errors import InputError
from ab_assets.fingerprints import fingerprint
from ab_assets.regional.reader.plan import TablePlan
from ab_assets.regional.sources.source import FetchError, LookupFiles, Source, SourceFile
from ab_assets.regional.store.catalog import Catalog, FileRecord, Part, TableRecord

_STILL_WARM = 2 * 10**6  # microseconds since a file was last written


@dataclass
class Listing:
    """One table's files."""

    plan: TablePlan
    source: Source
    files: dict[str, SourceFile]
    problem: str | None = None  # why they cannot be listed
    lookups: dict[str, LookupFiles] = field(default_factory=dict)  # those that it joins
    is_known: bool = True  # False until a run has asked the servers of the table and its lookups

    @classmethod
    def take(cls, plan: TablePlan, source_of: Callable[[str], Source]) -> "Listing":
        """`source_of` takes a key of `ab.yaml`."""
        source, joined = source_of(plan.key), {name: source_of(f"lookups.{name}") for name in plan.lookups}
        if not all(each.is_listed for each in (source, *joined.values())):
            return cls(plan, source, {}, is_known=False)
        try:
            lookups = {name: LookupFiles(each, each.files(plan.lookups[name])) for name, each in joined.items()}
            versions = {name: _lookup_version(name, *each) for name, each in lookups.items()}
            plan = replace(plan, lookup_files=fingerprint(versions)) if lookups else plan
            return cls(plan, source, source.files(plan.table), lookups=lookups)
        except InputError as error:
            return cls(plan, source, {}, str(error))

    @property
    def absence(self) -> str:
        """A clause that says that it has no files."""
        return self.source.absence(self.plan.table) if self.is_known else "no run has fetched it"

    def prepare(self, catalog: Catalog, *, retry: bool) -> None:
        """Has its source get the unread files ready."""
        if any(file.origin for file in self.files.values()):
            try:
                self.source.prepare(self.unread(catalog, retry=retry))
            except InputError as error:
                raise FetchError(str(error), self.plan.key) from None
            self.files = self.source.files(self.plan.table)

    def record(self, catalog: Catalog) -> TableRecord:
        return catalog.tables.get(self.plan.name) or TableRecord()

    def has_lost_its_files(self, catalog: Catalog) -> bool:
        """No file matches, and that is a slip: `files` was edited, or the table has no days that could be held."""
        record = self.record(catalog)
        is_edited = bool(record.patterns) and not set(record.patterns) & set(self.plan.table.places)
        return not self.files and bool(record.days) and (is_edited or not self.plan.table.time)

    def is_usable(self, catalog: Catalog) -> bool:
        return self.is_known and not self.problem and not self.has_lost_its_files(catalog)

    def changes(self, catalog: Catalog, *, retry: bool = False) -> list[str]:
        """A name for each thing that an ingest has to do for this table."""
        if not self.is_usable(catalog):
            return []
        record = self.record(catalog)
        return [
            *(f"{self.files[name].stamp} {self.attempt}" for name in self.unread(catalog, retry=retry)),
            *sorted(record.files.keys() - self.files.keys()),
            *[self.judgement(record)] * (record.judged != self.judgement(record)),
        ]

    def has_new_stamps(self, catalog: Catalog) -> bool:
        """Some file was touched or moved. That changes no row, but noting it spares the next run a checksum."""
        known = {name: (file.stamp, file.location) for name, file in self.record(catalog).files.items()}
        return any(name in known and known[name] != (file.stamp, file.location) for name, file in self.files.items())

    def unread(self, catalog: Catalog, *, retry: bool = False) -> list[str]:
        """With `retry`, also the files that failed before and have not changed since."""
        known = self.record(catalog).files
        return [name for name in self.files if name not in known or self._is_unread(name, known[name], catalog, retry)]

    def _is_unread(self, name: str, known: FileRecord, catalog: Catalog, retry: bool) -> bool:
        file = self.files[name]
        if known.changing_from is not None and not retry and 0 <= now() - file.modified < _STILL_WARM:
            return False  # else a run would go round for as long as the file is being written
        if known.failure:
            return retry or (known.stamp, known.attempt) != (file.stamp, self.attempt)
        if known.changing_from is not None or not known.part:
            return True
        if known.stamp != file.stamp and (known.size != file.size or known.content != self.content(name)):
            return True
        return not self.is_served_by(catalog.parts[known.part], catalog, retry=retry)

    def content(self, name: str) -> str:
        """The same for files that give the same rows. Of a file that cannot be opened, reading will say why."""
        with suppress(OSError):
            return self.plan.content(name, self.source.checksum(self.files[name]))
        return self.files[name].stamp

    def is_served_by(self, part: Part, catalog: Catalog, *, retry: bool) -> bool:
        """Whether that reading of a file has all that the plan asks for."""
        tried = {*part.columns, *(() if retry else part.faults)}
        is_whole = not any(chunk.damaged for chunk in catalog.chunks_of(part))
        return is_whole and part.options == self.plan.options and all(c.id in tried for c in self.plan.columns)

    @property
    def attempt(self) -> str:
        return fingerprint(self.plan.options, [column.id for column in self.plan.columns])

    @property
    def rules(self) -> str:
        """A fingerprint of the settings by which days are judged."""
        return fingerprint(str(self.plan.retention), self.plan.tolerance, self.plan.is_measured, self.plan.options)

    def judgement(self, record: TableRecord) -> str:
        return fingerprint(
            self.rules, self.plan.table.places, sorted(file.part or "" for file in record.files.values())
        )


def _lookup_version(name: str, source: Source, files: dict[str, SourceFile]) -> dict[str, str]:
    if not files:
        raise InputError(f"`lookups.{name}`: it has no file. Mend its pattern, or send the files.")
    try:
        return {str(file.path): source.checksum(file) for file in files.values()}
    except OSError as error:
        raise InputError(f"`lookups.{name}`: cannot read {error.filename}: {error.strerror}. Mend that.") from None
