"""What every kind of region does: know which days it has, keep their parcels, and put them in the exchange."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import date
from operator import methodcaller
from typing import TypeVar

from ab_assets import documents
from ab_assets.boundary.exchange import Exchange, Part
from ab_assets.boundary.parcel import Parcel
from ab_assets.config.calendar import now
from ab_assets.documents import Document
from ab_assets.fingerprints import fingerprint
from ab_assets.host import Host
from ab_assets.locks import locked
from ab_assets.regional.export_rules import Rules, read_rules
from ab_assets.regional.exporter import Exporter, read_announced
from ab_assets.regional.store.outbox import Outbox

_Read = TypeVar("_Read")


@dataclass
class ExperimentState:
    """Where one experiment stands in a region."""

    outbox: Outbox
    through: date | None = None  # how far its tables are complete, which may be past its end
    versions: dict[date, str] = field(default_factory=dict)  # for each of its days that the region has
    problems: list[str] = field(default_factory=list)  # while there are any, all that it has stored stays as it is
    faults: list[str] = field(default_factory=list)  # of metrics that are only shown; it goes on without those
    paused: bool = False  # a file is still being written, so for now nothing is made or withdrawn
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
    held: list[date | None]  # those days


class Region(ABC):
    """One region on this host. Its state is read when first needed, and again each time that the lock is taken."""

    def __init__(self, host: Host, name: str) -> None:
        self.host, self.name = host, name
        self.config = host.config.regions[name]
        self.experiments = {key: each.in_region(name) for key, each in host.experiments_in(name).items()}
        self.data, self.store = host.layout.data(name), host.layout.store(name)
        self.exchange = Exchange.of(host.layout)
        self.exporter = Exporter(self.exchange, name, self.store)
        self._known_states: dict[str, ExperimentState] | None = None
        self._known_rules: Rules | None = None
        self._known_arrivals: dict[str, int] | None = None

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

    def ask_at_once(self) -> None:  # noqa: B027
        """Makes `changes` ask the region's servers, however lately a run has."""

    def fetch_again(self, first: date, last: date) -> None:  # noqa: B027
        """Makes those days of its queries due to be fetched. Needs the lock."""

    def look(self) -> None:  # noqa: B027
        """Takes account of them without writing anything."""

    def notices(self) -> list[str]:
        """What the region is waiting for. None of it is an error."""
        if not self.present:
            return [
                f"{self.name}: waiting for its data, which is not in {self.store if self.config.bucket else self.data}."
            ]
        return list(dict.fromkeys(state.waiting for state in self.states.values() if state.waiting))

    @property
    def states(self) -> dict[str, ExperimentState]:
        if self._known_states is None:
            self._known_states = self._states()
            for name, state in self._known_states.items():
                state.problems = [*self.rules.problems_of(self.experiments[name]), *state.problems]
        return self._known_states

    @property
    def rules(self) -> Rules:
        """What may leave. It is read once with the states, so that parcels are made under the policy that passed."""
        if self._known_rules is None:
            self._known_rules = read_rules(
                self.host.config, self.data if self.config.holds_rows else None, self.exporter
            )
        return self._known_rules

    @property
    def present(self) -> bool:
        """Without its data, as on another host, a region must not be taken for one that has lost all its days."""
        return self.data.exists()

    @property
    def store_problem(self) -> str | None:
        """Why the store must not be used or announced, as when it is an older backup."""
        return None

    def _store_summary(self) -> Document:
        """What the manifest says of the store."""
        return {}

    def _announced(self) -> Document:
        """The manifest in the exchange. One that the region did not sign counts only if the store knows of none."""
        content = self.exporter.announced()
        return read_announced(content) if self.exporter.is_own(content) or not self._own_manifest() else {}

    def _own_manifest(self) -> Document:
        return documents.read_if_whole(self.store / "manifest.json")

    def refresh(self) -> None:
        """Drops all that was read from disk, which another process may have changed."""
        self._known_states = self._known_arrivals = self._known_rules = None

    @contextmanager
    def working(self) -> Iterator[None]:
        """Holds the store's lock."""
        with locked(self.store):
            self.refresh()
            yield

    @property
    def problems(self) -> list[str]:
        return list(
            dict.fromkeys(problem for state in self.states.values() for problem in state.problems + state.faults)
        )

    @property
    def sound(self) -> dict[str, ExperimentState]:
        return {name: state for name, state in self.states.items() if not state.problems and not state.paused}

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
        for _ in range(2):  # a day that needed a part of a damaged parcel is left for the second round
            wanted = {name: [day for day in state.stale if day in days] for name, state in self.sound.items()}
            self._compute({name: stale for name, stale in wanted.items() if stale and name in experiments})

    def _mended(self, name: str, day: date, read: Callable[[Outbox], _Read]) -> _Read:
        """Reads from an outbox, making that day's parcel again if it is damaged."""
        try:
            return read(self.states[name].outbox)
        except documents.DamagedError:
            self.compute([day], [name])
            return read(self.states[name].outbox)

    def parcel(self, name: str, day: date) -> Parcel:
        return self._mended(name, day, lambda outbox: outbox.get(day))

    def unexported(self, name: str, part: Part) -> list[date]:
        """The days for which the exchange lacks that part of the parcel, and should have it."""
        return self.exporter.unexported(self.states[name].outbox, self.states[name].current, part)

    def export(self, part: Part, days: Collection[date], experiments: Collection[str]) -> None:
        for name in self.sound.keys() & experiments:
            due = set(self.unexported(name, part)).intersection(days)
            contents = {day: self._mended(name, day, methodcaller("content", day, part)) for day in due}
            self.exporter.send(self.states[name].outbox, contents, part)
        self.publish()

    @property
    def arrivals(self) -> dict[str, int]:
        """When each day first arrived. Sending it again does not make it late."""
        if self._known_arrivals is None:
            known = self._own_manifest().get("arrivals", {})
            days = sorted({day for state in self.states.values() for day in state.versions})
            self._known_arrivals = {str(day): known.get(str(day)) or self._modified(day) or now() for day in days}
        return self._known_arrivals

    def _manifest(self, before: Document) -> Document:
        """Which days the region has, and which parcels stand for them. A stopped experiment stays as it was."""
        # An included file that cannot be read may hold any experiment.
        unread, known = (
            any(key[0] == "include" for key in self.host.faults),
            {*self.experiments, *self.host.faulty_experiments},
        )
        listed = {name: entry for name, entry in before.get("experiments", {}).items() if unread or name in known}
        through = self.complete_through
        return {
            "region": self.name,
            "complete_through": through and str(through),
            "arrivals": before.get("arrivals", {}) | self.arrivals,
            "experiments": listed | {name: self._listing(name, state) for name, state in self.sound.items()},
            "problems": {name: state.problems for name, state in self.states.items() if state.problems},
            "waiting": {name: state.waiting for name, state in self.states.items() if state.waiting},
            "store": self._store_summary(),
            "written_at": before.get("written_at", 0),
        }

    def _next_manifest(self) -> tuple[Document, bool]:
        """The manifest as it should be, and whether the store's copy and the exchange's both are."""
        own, content = self._own_manifest(), self.exporter.announced()
        announced = read_announced(content) if self.exporter.is_own(content) else {}
        # A restored store may not know what was announced last.
        manifest = self._manifest(max(own, announced, key=lambda each: each.get("written_at", 0)))
        return manifest, manifest == own and self.exporter.sealed(manifest) == content

    def unpublished(self) -> str | None:
        """A fingerprint of what `publish` would write or delete, or None if that is nothing."""
        if self.store_problem:
            return None
        manifest, is_published = self._next_manifest()
        listed = manifest["experiments"]
        if (
            is_published
            and not self.exporter.retired_keys()
            and not self._strays(listed)
            and not self._expire(listed, dry_run=True)
        ):
            return None
        return fingerprint(manifest, is_published)

    def publish(self) -> None:
        """Writes the manifest, and clears away the parcels that it does not list."""
        if self.store_problem:
            return
        for state in self.sound.values():
            state.outbox.keep_only(state.versions)
        for path in self.exporter.retired_keys():
            path.unlink()
        manifest, is_published = self._next_manifest()
        if not is_published:  # a repair gets a new time too, since the merge refuses an older one than it has seen
            manifest["written_at"] = max(now(), manifest["written_at"] + 1)
            documents.write(self.store / "manifest.json", manifest)
            self.exporter.announce(manifest, self.rules.floors)
        for key in self._strays(manifest["experiments"]):
            self.exchange.storage.delete(key)
        self._expire(manifest["experiments"], dry_run=False)

    def _listing(self, name: str, state: ExperimentState) -> Document:
        experiment, records, current = self.experiments[name], state.outbox.records, set(state.current)
        return {
            "definition": experiment.fingerprint,
            "metrics": sorted(experiment.summarised),
            "parcels": {str(day): records[day].id if day in current else None for day in state.versions},
        }

    def _strays(self, listed: dict[str, Document]) -> list[str]:
        return self.exporter.strays(listed, {name: state.outbox for name, state in self.states.items()})

    def _expire(self, listed: dict[str, Document], *, dry_run: bool) -> bool:
        known = [
            (self.experiments[name], entry["parcels"]) for name, entry in listed.items() if name in self.experiments
        ]
        expired = [self.exchange.expire(each, self.name, parcels, dry_run=dry_run) for each, parcels in known]
        return any(expired)
