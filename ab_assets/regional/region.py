"""What every kind of region does: know which days it has, keep their parcels, and put them in the exchange."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property

from ab_assets import documents
from ab_assets.atomic import write_bytes
from ab_assets.boundary.exchange import Exchange, Part, is_merged
from ab_assets.config.calendar import now
from ab_assets.documents import Document
from ab_assets.errors import InputError
from ab_assets.fingerprints import folder_name
from ab_assets.host import Host
from ab_assets.locks import locked
from ab_assets.regional.store.outbox import Outbox


@dataclass
class ExperimentState:
    """Where one experiment stands in a region."""

    outbox: Outbox
    through: date | None = None  # how far its tables are complete, which may be past its end
    versions: dict[date, str] = field(default_factory=dict)  # for each of its days that the region has
    problems: list[str] = field(default_factory=list)  # while there are any, all that it has stored stays as it is

    waiting: str | None = None  # why the region lacks the next day, and the mends, where that day is overdue

    @property
    def current(self) -> list[date]:
        records = self.outbox.records
        return [day for day, version in self.versions.items() if day in records and records[day].version == version]

    @property
    def stale(self) -> list[date]:
        return sorted(self.versions.keys() - self.current)


@dataclass(frozen=True)
class TableState:
    """One raw table of a region, as it is counted. It holds counts and names, so it may leave the region."""

    files: int
    rows: dict[date | None, int]  # by day; a table without times has the one day None
    versions: dict[date | None, str]  # each changes with that day's rows
    columns: dict[str, str]  # the type of each column in use
    problems: list[str]  # files that cannot be read, and held days that an experiment reads


class Region(ABC):
    """Its state is read when first needed, and again each time that the lock is taken."""

    def __init__(self, host: Host, name: str) -> None:
        self.host, self.name = host, name
        self.config = host.config.regions[name]
        self.experiments = host.experiments_in(name)
        self.data, self.store = host.layout.data(name), host.layout.store(name)
        self.exchange = Exchange(host.layout.exchange)

    @abstractmethod
    def _states(self) -> dict[str, ExperimentState]: ...

    @abstractmethod
    def _compute(self, wanted: dict[str, list[date]]) -> None:
        """Puts those days' parcels in the outboxes."""

    @abstractmethod
    def _modified(self, day: date) -> int | None:
        """When the last of the day's files was written."""

    def changes(self) -> dict[str, str]:
        """The tables that have something to read, each with a fingerprint of what that is. Writes nothing."""
        return {}

    def table_states(self) -> dict[str, TableState]:
        return {}

    def read(self, tables: Collection[str] | None = None, *, retry: bool = False) -> None:  # noqa: B027
        """Reads the changes of those tables, or of all. With `retry`, also files that failed. Needs the lock."""

    def look(self) -> None:  # noqa: B027
        """Takes account of them without writing anything."""

    def notices(self) -> list[str]:
        return [] if self.present else [f"{self.name}: waiting for its data, which is not in {self.data}."]

    @cached_property
    def states(self) -> dict[str, ExperimentState]:
        return self._states()

    @property
    def present(self) -> bool:
        """Without its data, as on another host, a region must not be taken for one that has lost all its days."""
        return self.data.exists()

    @property
    def irreplaceable(self) -> bool:
        """Whether the store knows something that the files no longer say."""
        return False

    def require_own_store(self) -> None:
        """A new store would quietly restate every day without the rows that aged out, and with forgotten units."""
        if not (self.store / "manifest.json").exists() and self._announced().get("irreplaceable"):
            raise InputError(
                f"{self.store} is not the store that this region had, which held aged-out rows or forgotten units. "
                f"Restore or move that one here. To start afresh, delete {self.exchange.manifest_path(self.name)}."
            )

    def _announced(self) -> Document:
        try:
            return documents.read(self.exchange.manifest_path(self.name))
        except InputError:
            return {}

    def _drop_state(self) -> None:
        """Every cached property is state that another process may have changed."""
        for name in list(self.__dict__):
            if isinstance(getattr(type(self), name, None), cached_property):
                del self.__dict__[name]

    @contextmanager
    def working(self) -> Iterator[None]:
        self.require_own_store()
        with locked(self.store):
            self._drop_state()
            yield

    @property
    def problems(self) -> list[str]:
        return list(dict.fromkeys(problem for state in self.states.values() for problem in state.problems))

    @property
    def sound(self) -> dict[str, ExperimentState]:
        return {name: state for name, state in self.states.items() if not state.problems}

    @property
    def complete_through(self) -> date | None:
        """A table that only finished or future experiments use does not hold the region back."""
        running: list[date | None] = []
        others: list[date | None] = []
        for name, state in self.states.items():
            experiment = self.experiments[name]
            begun = experiment.calendar.start_of(experiment.spec.start) <= now()
            (running if begun and experiment.last_day not in state.versions else others).append(state.through)
        if running:
            return None if None in running else min(filter(None, running))
        return max(filter(None, others), default=None)

    def compute(self, days: Collection[date], experiments: Collection[str]) -> None:
        wanted = {name: [day for day in self.sound[name].stale if day in days] for name in self.sound}
        self._compute({name: stale for name, stale in wanted.items() if stale and name in experiments})

    def unexported(self, name: str, part: Part) -> list[date]:
        """Statistics always stay in the exchange. Distributions are due there until the merge has had them."""
        state, receipts = self.states[name], self.exchange.receipts(name)
        due = []
        for day in state.current:
            record = state.outbox.records[day]
            merged = is_merged(receipts, self.name, day, record.id)
            if part in record.checksums and not (merged and part == "distributions"):
                due += [] if self.exchange.intact(self.name, name, day, part, record.checksums[part]) else [day]
        return due

    def export(self, part: Part, days: Collection[date], experiments: Collection[str]) -> None:
        for name in self.sound.keys() & experiments:
            for day in set(self.unexported(name, part)).intersection(days):
                content = self.states[name].outbox.content(day, part) or b""
                if part == "statistics" and "distributions" not in self.states[name].outbox.records[day].checksums:
                    self.exchange.path(self.name, name, day, "distributions").unlink(missing_ok=True)
                write_bytes(self.exchange.path(self.name, name, day, part), content, durable=False)
        self.publish()

    @cached_property
    def arrivals(self) -> dict[str, int]:
        """When each day first arrived. Sending it again does not make it late."""
        known = documents.read(self.store / "manifest.json").get("arrivals", {})
        days = sorted({day for state in self.states.values() for day in state.versions})
        return {str(day): known.get(str(day)) or self._modified(day) or now() for day in days}

    def publish(self) -> None:
        """Says in the manifest which days the region has, and which parcels stand for them. Clears away all others."""
        before = documents.read(self.store / "manifest.json")
        experiments = {name: entry for name, entry in before.get("experiments", {}).items() if name in self.experiments}
        experiments |= {name: self._listing(name, state) for name, state in self.sound.items()}
        through = self.complete_through
        manifest = {
            "region": self.name,
            "complete_through": through and str(through),
            "arrivals": before.get("arrivals", {}) | self.arrivals,
            "experiments": experiments,
            "irreplaceable": self.irreplaceable,
            "written_at": before.get("written_at", 0),
        }
        # Any repair gets a new time too, since the merge may have seen a later one than a restored store has.
        if manifest != before or manifest != self._announced():
            manifest["written_at"] = max(now(), before.get("written_at", 0) + 1)
            documents.write(self.store / "manifest.json", manifest)
            documents.write(self.exchange.manifest_path(self.name), manifest)
        self._clear_exchange(experiments)

    def _listing(self, name: str, state: ExperimentState) -> Document:
        experiment, records, current = self.experiments[name], state.outbox.records, set(state.current)
        if lost := records.keys() - state.versions.keys():
            state.outbox.records = {day: record for day, record in records.items() if day not in lost}
            state.outbox.save()
        return {
            "definition": experiment.fingerprint,
            "metrics": sorted(experiment.summarised),
            "parcels": {str(day): records[day].id if day in current else None for day in state.versions},
        }

    def _clear_exchange(self, experiments: dict[str, Document]) -> None:
        listed = {folder_name(name): entry["parcels"] for name, entry in experiments.items()}
        for path in (self.exchange.folder / self.name).glob("*/*"):
            if not listed.get(path.parent.name, {}).get(path.name.partition(".")[0]):
                path.unlink(missing_ok=True)
        for name, entry in experiments.items():
            self.exchange.expire(self.experiments[name], self.name, entry["parcels"])
