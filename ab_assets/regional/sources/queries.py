"""Tables with a `query`: which of their days to fetch, and when. Each day's rows stand for one file."""

from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, timedelta
from typing import TYPE_CHECKING

from ab_assets.config.calendar import ONE_DAY, Calendar, days_from, microseconds, now
from ab_assets.config.regions import RegionConfig
from ab_assets.config.tables import FilesConfig, TableConfig
from ab_assets.errors import InputError
from ab_assets.fingerprints import fingerprint
from ab_assets.regional.sources.remote import Entry, RemoteTable, SavedListing, Site
from ab_assets.regional.sources.source import Origin

if TYPE_CHECKING:
    from ab_assets.regional.sources.fetch import Fetch

ALL, UNDATED = "all rows", "rows without a time"  # the pieces that are no day
_BY_DAY, _WHOLE = "by day", "whole"
_LOOKBACK, _LONGEST_TO_RETRY = timedelta(days=3), timedelta(minutes=5)


@dataclass(frozen=True)
class Needs:
    """What a region needs of one query. Each is worked out only when it is asked for."""

    columns: Callable[[], Collection[str]]  # folded names and dotted paths
    spans: Callable[[], Sequence[tuple[date, date]]] | None = None  # the days that experiments read. None: all rows
    doubtful: Callable[[list[date]], set[date]] = lambda days: set()  # those that are thin or held


class QueryRows(RemoteTable):
    """A table or a lookup with a `query`."""

    usual_poll = timedelta(hours=1)

    def __init__(
        self, table: FilesConfig, site: Site, region: str, config: RegionConfig, zone: str, needs: Needs, *more: object
    ) -> None:
        super().__init__(table, site, table.time, table.time_format, zone, *more)
        self._region, self._config, self._needs, self._calendar = region, config, needs, Calendar(zone)
        self._at_hand: set[str] = set()  # the files that this process has fetched

    @property
    def poll(self) -> timedelta:
        return min(super().poll, _LONGEST_TO_RETRY) if self.saved.failure else super().poll

    def _days(self, instant: int) -> list[date]:
        """Those that experiments read, as far as they had begun by then."""
        today, spans = self._calendar.day_of(instant), self._needs.spans() if self._needs.spans else ()
        return sorted({day for first, last in spans for day in days_from(first, min(last, today))})

    def _due_days(self, saved: SavedListing) -> list[date]:
        """A day is settled once it was fetched after both `lookback` and `due` had passed since its end."""
        lookback = self.table.lookback if isinstance(self.table, TableConfig) else None
        wait = microseconds(max(_LOOKBACK if lookback is None else lookback, self._config.due))
        days = self._days(now())
        doubtful = self._needs.doubtful(days) if self.table.time else set()
        return [
            day
            for day in days
            if saved.fetched.get(str(day), 0) < self._calendar.end_of(day) + wait
            or self._name(str(day)) not in saved.entries
            or day in doubtful
        ]

    def _name(self, piece: str) -> str:
        return f"{self.site.key}/{piece}.parquet"

    def _probe(self) -> str:
        """It does not ask the database: to know whether a day has changed is to fetch it."""
        saved = self.saved
        is_settled = saved.version == _BY_DAY and not self._due_days(saved) and self._name(UNDATED) not in saved.entries
        return saved.version if is_settled else ""

    def news(self, since: int, complete: str) -> str | None:
        saved = self.saved
        days = self._days(saved.taken) if saved.version == _BY_DAY and not saved.failure else []
        unasked = [day for day in days if str(day) not in saved.fetched]
        return fingerprint(unasked, saved.taken) if unasked else super().news(since, complete)

    def invalidate(self, first: date, last: date) -> None:
        """Makes those days due to be fetched again."""
        if self.is_listed:
            fetched = {day: at for day, at in self.saved.fetched.items() if not str(first) <= day <= str(last)}
            self._save(replace(self.saved, fetched=fetched))

    def update(self, complete: str) -> None:
        with suppress(ValueError):  # the region reports a `_COMPLETE` that is no date
            if complete != self.saved.complete:  # days that were fetched before they were declared whole
                known = date.fromisoformat(self.saved.complete) + ONE_DAY if self.saved.complete else date.min
                self.invalidate(known, date.fromisoformat(complete))
        super().update(complete)

    def _list(self, before: SavedListing) -> SavedListing:
        is_settled = not before.failure and before.version == _BY_DAY == self._probe()
        return before if is_settled else self._fetch(before, self._due_days(before))

    def prepare(self, unread: Collection[str]) -> None:
        """The store keeps no copy, so a day that is to be read again, as for a new column, is fetched again."""
        lacking = [name for name in unread if name not in self._at_hand or not (self.site.copies / name).exists()]
        if lacking and not self.site.keeps_copies:
            self._save(self._fetch(self.saved, _days_among(self.saved.entries[name] for name in lacking)))

    def _fetch(self, before: SavedListing, days: list[date]) -> SavedListing:
        from ab_assets.regional.sources.database import connected
        from ab_assets.regional.sources.fetch import Fetch

        if not self._config.database:
            raise InputError(f"Its `query` needs `regions.{self._region}.database`. Add that.")
        started, kept = now(), {}
        with connected(self._region, self._config.database, self._config.database_timeout) as session:
            fetch = Fetch(session, self.table, self._needs.columns(), self._calendar, self.site.copies / self.site.key)
            if by_day := bool(self._needs.spans and fetch.clock):
                days = days if before.version == _BY_DAY else self._days(started)
                pieces = fetch.days(days)
                if more := self._further_days(fetch, before, days, _days_among(pieces.values())):
                    pieces, days = pieces | fetch.days(more), days + more
                others = set(_days_among(before.entries.values())).difference(days)
                kept = {self._name(str(day)): before.entries[self._name(str(day))] for day in others}
            else:
                pieces = fetch.whole()
        entries = {self._name(piece): entry for piece, entry in pieces.items()}
        self._at_hand |= entries.keys()
        # A day keeps the time at which it got its rows.
        kept |= {
            name: old for name, old in before.entries.items() if name in entries and entries[name].stamp == old.stamp
        }
        fetched = before.fetched | dict.fromkeys(map(str, days), started) if by_day else {}
        version = _BY_DAY if by_day else _WHOLE
        return replace(before, version=version, entries=entries | kept, columns=fetch.header, fetched=fetched)

    def _further_days(self, fetch: "Fetch", before: SavedListing, asked: list[date], found: list[date]) -> list[date]:
        had, more = _days_among(before.entries.values()), []
        # When rows come again after a pause, the day on which they had stopped may have been cut short.
        if had and found and had[-1] < found[-1] and had[-1] not in asked:
            rows = int(before.entries[self._name(str(had[-1]))].version)
            more += [had[-1]] * (fetch.count(had[-1]) != rows)
        # A small table has a day once it has a row on or after it, and that may be after every experiment's end.
        if (needed := self._days(now())) and max([date.min, *found, *set(had).difference(asked)]) < needed[-1]:
            more += fetch.first_among(days_from(needed[-1] + ONE_DAY, self._calendar.day_of(now())))
        return more

    def _origin(self, name: str, entry: Entry) -> Origin:
        rows = f"rows of {entry.key}" if _days_among([entry]) else entry.key
        return Origin(self.site.key, f"`{self.site.key}.query` ({rows})", False, tuple(self.saved.columns))

    def absence(self, table: FilesConfig) -> str:
        return "its query gives no rows for the experiments' days"


def _days_among(entries: Iterable[Entry]) -> list[date]:
    return sorted(date.fromisoformat(entry.key) for entry in entries if entry.key[:1].isdigit())
