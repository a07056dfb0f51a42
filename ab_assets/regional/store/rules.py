"""The rules for rows that change: when a day takes its files' rows, when it is archived, and when it is held.

They never guess why rows went. docs/operating.md states them for operators.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property

import numpy as np

from ab_assets.config.calendar import microseconds
from ab_assets.errors import InputError
from ab_assets.fingerprints import fingerprint
from ab_assets.regional.key_arrays import Places, run_starts
from ab_assets.regional.keys import NO_KEY, scrambled
from ab_assets.regional.reader.plan import WHOLE_ROW, TablePlan
from ab_assets.regional.store.catalog import UNDATED, Catalog, Chunk, Day, Hold, Part
from ab_assets.regional.store.facts import Facts
from ab_assets.regional.store.row_hashes import DayRows, Mask, matched

_REMOVE_THEM = "Remove those rows from the files"


@dataclass
class WholeRowsNeededError(Exception):
    """Rows of these parts look alike in unit and time. Only their other columns can say whether they are copies."""

    parts: set[str]


@dataclass(frozen=True)
class Offer:
    """What the files hold for one day, with each key counted once."""

    chunks: Sequence[Chunk]
    rows: int
    repeats: int = 0  # rows that stand in two files, or share a key and differ
    hold: Hold | None = None


@dataclass(frozen=True)
class Match:
    """How the rows in the files relate to the stored ones."""

    stored: DayRows
    offered: DayRows
    same: tuple[Places, Places]  # on each side
    changed: tuple[Places, Places]
    new: Mask  # of the offered rows

    @property
    def lost(self) -> int:
        return len(self.stored.passes) - len(self.same[0]) - len(self.changed[0])


class Rules:
    """Decides each day of one table, given the chunks that its files hold for that day."""

    def __init__(self, plan: TablePlan, catalog: Catalog, facts: Facts, now: int) -> None:
        self.plan, self.catalog, self.facts, self.now = plan, catalog, facts, now
        self.parts = catalog.parts_of(catalog.tables[plan.name])

    def judge(self, name: str, day: Day, found: Sequence[Chunk]) -> Day:
        """The day as it stands after its files, or the table's settings, have changed."""
        day = self._restored(day, found)
        offer = self._offer(day, found)
        if offer.hold:
            return replace(day, hold=offer.hold)
        if self._is_read_anew(day) and (self._has_its_files(day) or self._has_its_rows(day, found)):
            return self._take(replace(day, peak=0, archived=False), offer)
        if name == UNDATED:
            return self._take(day, offer)
        if self._is_incomplete(day):
            return self._take(day, offer) if offer.rows >= day.rows else self._held_for_loss(day, offer)
        if day.archived or (self._is_past_retention(name, day) and self._loses_rows(day, offer)):
            return self._add_to_archived(replace(day, archived=True, lost_at=None), offer)
        if self._has_lost_too_many(day, offer):
            return self._held_for_loss(day, offer)
        return self._take(day, offer)

    def foresee(self, name: str, day: Day, found: Sequence[Chunk]) -> Day:
        """Like `judge` from counts alone, for chunks that were only described. It cannot see repeated rows."""
        offer = Offer(found, sum(chunk.rows for chunk in found))
        if name != UNDATED and not (self._is_read_anew(day) and self._has_its_files(day)):
            if offer.rows < day.rows and (day.archived or self._is_past_retention(name, day)):
                return day if self._is_incomplete(day) else replace(day, archived=True, hold=None)
            if self._has_lost_too_many(day, offer):
                return self._held_for_loss(day, offer)
        names = self.catalog.add(found)
        return replace(day, chunks=names, rows=offer.rows, peak=offer.rows, version=fingerprint(names), hold=None)

    def accept(self, day: Day, found: Sequence[Chunk], *, keep: bool) -> Day:
        """The day with its files as they are, or with `keep`, with those added to its stored rows."""
        day, offer = self._restored(day, found), self._offer(Day(), found)
        day = replace(day, accepted_repeats=offer.repeats, peak=0, archived=keep and bool(self.plan.table.time))
        if keep and not self._has_this_meaning(day):
            raise InputError(
                f"The stored rows of `{self.plan.name}` were read before an edit to its keys or to `timezone`, so the "
                "files' rows cannot be added to them. Undo the edit, or accept without --keep, which drops them."
            )
        if not keep:
            return self._take(replace(day, accepted_thin=False), offer)
        day = replace(day, chunks=[chunk.name for chunk in self.catalog.chunks_of(day) if not chunk.damaged])
        return self._merge(day, self._match(day, offer))

    def _rows(self, chunks: Sequence[Chunk]) -> DayRows:
        return DayRows(self.facts, chunks, self.plan.unit is not None)

    def _parts(self, chunks: Sequence[Chunk]) -> list[Part]:
        return [self.catalog.parts[chunk.part] for chunk in chunks]

    def _columns(self, chunks: Sequence[Chunk]) -> set[str]:
        """The ids of the columns in use that all these chunks have."""
        had = (part.columns for part in self._parts([chunk for chunk in chunks if chunk.passes]))
        return {column.id for column in self.plan.columns}.intersection(*had)

    def _key(self, chunks: Sequence[Chunk]) -> str | None:
        """The id of the table's key, unless some of these rows were stored before it had one."""
        key = self.plan.key_column
        return key.id if key and key.id in self._columns(chunks) else None

    def _restored(self, day: Day, found: Sequence[Chunk]) -> Day:
        """Puts a chunk that was read again in place of its damaged twin."""
        twins = {chunk.checksum: chunk.name for chunk in found}
        stored = self.catalog.chunks_of(day)
        return replace(day, chunks=[twins.get(c.checksum, c.name) if c.damaged else c.name for c in stored])

    def _is_incomplete(self, day: Day) -> bool:
        return day.incomplete or any(chunk.damaged for chunk in self.catalog.chunks_of(day))

    def _is_format_1(self, day: Day) -> bool:
        return any(part.is_format_1 for part in self._parts(self.catalog.chunks_of(day)))

    def _rows_left(self, day: Day, offer: Offer) -> int:
        """The offer's rows, counted as the stored ones were."""
        return sum(chunk.rows for chunk in offer.chunks if chunk.passes) if self._is_format_1(day) else offer.rows

    def _has_lost_too_many(self, day: Day, offer: Offer) -> bool:
        return day.peak - self._rows_left(day, offer) > self.plan.tolerance * day.peak

    def _has_this_meaning(self, day: Day) -> bool:
        return all(part.meaning == self.plan.meaning for part in self._parts(self.catalog.chunks_of(day)))

    @cached_property
    def _options_by_content(self) -> dict[str, str]:
        return {part.content: part.options for part in self.parts.values()}

    def _is_read_anew(self, day: Day) -> bool:
        """An edit or an upgrade has its files read in another way, so the counts may differ with no row lost."""
        stored = self._parts(self.catalog.chunks_of(day))
        return any(part.options != self._options_by_content.get(part.content, self.plan.options) for part in stored)

    def _has_its_files(self, day: Day) -> bool:
        return all(part.content in self._options_by_content for part in self._parts(self.catalog.chunks_of(day)))

    def _has_its_rows(self, day: Day, found: Sequence[Chunk]) -> bool:
        """Whether other files hold every stored row. An archived day stays so while its values can be compared."""
        if self._is_incomplete(day) or (day.archived and self._has_this_meaning(day)):
            return False
        stored = self._rows(self.catalog.chunks_of(day))
        events = stored.events if self.plan.table.repeats else stored.events[~stored.copies(stored.events)]
        return len(matched(events, self._rows(found).events)[0]) == len(events)

    def _is_past_retention(self, name: str, day: Day) -> bool:
        """As of when the rows went: a bad file that was removed in time must not slip into the archive later."""
        began = self.facts.calendar.start_of(date.fromisoformat(name))
        return self.plan.retention is not None and began + microseconds(self.plan.retention) < (day.lost_at or self.now)

    def _loses_rows(self, day: Day, offer: Offer) -> bool:
        if self._rows_left(day, offer) < day.rows:
            return True
        # New rows may hide a loss from the count.
        if self._has_its_files(day):
            return False
        stored = self.catalog.chunks_of(day)
        key = self._key([*stored, *offer.chunks])
        found, _ = matched(self._rows(stored).identities(key), self._rows(offer.chunks).identities(key))
        return sum(chunk.rows for chunk in stored) - len(found) > self.plan.tolerance * day.rows

    def _held_for_loss(self, day: Day, offer: Offer) -> Day:
        loss = f"has {offer.rows:,} rows in its files, and had {max(day.peak, day.rows):,}"
        mend = "Restore the files. If they are deleted by age, set `retention`"
        if self._is_incomplete(day):
            mend = "The store's copy is damaged or deleted, so restore the files or the store"
        return replace(day, hold=Hold(loss, mend), lost_at=day.lost_at or self.now)

    def _offer(self, day: Day, found: Sequence[Chunk]) -> Offer:
        offer = Offer(found, sum(chunk.rows for chunk in found))
        if self.plan.key_column:
            offer = self._once_for_each_key(found, self.plan.key_column.id)
            return offer if offer.repeats > day.accepted_repeats else replace(offer, hold=None)
        if self.plan.table.repeats or len({chunk.part for chunk in found}) < 2:
            return offer
        # Copies that no metric counts are dropped, so that their going is no loss.
        measured = [chunk for chunk in found if chunk.passes and self.plan.is_measured]
        others = self._rows([chunk for chunk in found if not (chunk.passes and self.plan.is_measured)])
        if others.copies(others.events).any():
            copies = others.copies(scrambled(others.events ^ others.values(self._columns(others.chunks))))
            offer = Offer([*measured, *others.keep(~copies)], offer.rows - int(copies.sum()))
        return self._with_copies_counted(offer, self._rows(measured), day.accepted_repeats)

    def _with_copies_counted(self, offer: Offer, rows: DayRows, accepted: int) -> Offer:
        def are_too_many(copies: Mask) -> bool:
            return bool(copies.sum() - accepted > self.plan.tolerance * (~copies).sum())

        if not are_too_many(rows.copies(rows.events)):
            return replace(offer, repeats=accepted)
        if lacking := {c.part for c in rows.chunks if WHOLE_ROW.id not in self.catalog.parts[c.part].columns}:
            raise WholeRowsNeededError(lacking)
        hashes = rows.column(WHOLE_ROW.id)
        copies = rows.copies(hashes)
        if not are_too_many(copies):
            return replace(offer, repeats=accepted)
        files = self._files(rows, np.flatnonzero(hashes == hashes[copies.argmax()]))
        hold = Hold(
            f"has {copies.sum():,} of {(~copies).sum():,} rows in two files, such as {files}",
            "Remove one of the files, or name the column that identifies a row in `key`. "
            "If equal rows are different events, set `repeats: true`",
        )
        return replace(offer, repeats=int(copies.sum()), hold=hold)

    def _once_for_each_key(self, found: Sequence[Chunk], key: str) -> Offer:
        rows = self._rows(found)
        keys = rows.keys(key)
        has_key, keys = keys != NO_KEY, np.where(rows.passes, keys, ~keys)  # `where` comes first
        ordered = np.sort(keys[has_key])
        shared = np.flatnonzero(has_key & np.isin(keys, ordered[~run_starts(ordered)]))
        if not len(shared):
            return Offer(found, len(keys))
        values = rows.values(self._columns(found))
        order = shared[np.lexsort((values[shared], rows.times[shared].view(np.int64), keys[shared]))]
        is_later = ~run_starts(keys[order])
        kept = np.ones(len(keys), bool)
        kept[order[is_later]] = False
        differing = np.unique(keys[order[is_later & run_starts(values[order])]])
        hold = None
        if len(differing):
            files = self._files(rows, np.flatnonzero(keys == differing[0]))
            cause = f"has {len(differing):,} values of `{self.plan.table.key}` whose rows differ, such as in {files}"
            hold = Hold(cause, "Remove the wrong rows, or name another column in `key`")
        return Offer(rows.keep(kept), int(kept.sum()), len(differing), hold)

    def _files(self, rows: DayRows, places: Places) -> str:
        files = self.catalog.tables[self.plan.name].files
        parts = dict.fromkeys(rows.chunks[first].part for first in rows.parts[places])
        return " and ".join(next(name for name in files if files[name].part == part) for part in list(parts)[:2])

    def _match(self, day: Day, offer: Offer) -> Match:
        stored, offered = self._rows(self.catalog.chunks_of(day)), self._rows(offer.chunks)
        columns = self._columns([*stored.chunks, *offered.chunks])
        key = self._key([*stored.chunks, *offered.chunks])
        old, new = stored.identities(key), offered.identities(key)
        whole = scrambled(new ^ offered.values(columns))
        is_new = np.ones(len(new), bool) if self.plan.table.repeats else ~offered.copies(whole)
        # Equal rows first, since a unit may have several rows at one time.
        rest = np.flatnonzero(is_new)
        in_old, in_new = matched(scrambled(old ^ stored.values(columns)), whole[rest])
        same = in_old, rest[in_new]
        is_new[same[1]] = False
        rest, rest_of_old = np.flatnonzero(is_new), np.delete(np.arange(len(old)), in_old)
        in_old, in_new = matched(old[rest_of_old], new[rest])
        is_new[rest[in_new]] = False
        return Match(stored, offered, same, (rest_of_old[in_old], rest[in_new]), is_new)

    def _add_to_archived(self, day: Day, offer: Offer) -> Day:
        # Rows of another meaning cannot be compared. The experiments that read them ask for their files again.
        if not offer.chunks or not self._has_this_meaning(day):
            return replace(day, hold=None)
        match = self._match(day, offer)
        if changed := len(match.changed[0]):
            cause = f"is archived, and its files give other values to {changed:,} of its rows"
            return replace(day, hold=Hold(cause, _REMOVE_THEM))
        added = int((match.new & match.offered.passes if self._is_format_1(day) else match.new).sum())
        if added > self.plan.tolerance * day.rows:
            cause = f"is archived with {day.rows:,} rows, and its files hold {added:,} others"
            return replace(day, hold=Hold(cause, _REMOVE_THEM))
        return self._merge(day, match)

    def _merge(self, day: Day, match: Match) -> Day:
        """Stored rows stay and new ones are added. Matched ones take the files' values, columns and earlier times."""
        stored, offered, (old, new) = match.stored, match.offered, match.same
        has_more_columns = not match.lost and not self._columns(offered.chunks) <= self._columns(stored.chunks)
        renewed = has_more_columns | (offered.times[new].view(np.int64) < stored.times[old].view(np.int64))
        stays, enters = np.ones(len(stored.passes), bool), match.new.copy()
        stays[old[renewed]] = stays[match.changed[0]] = False
        enters[new[renewed]] = enters[match.changed[1]] = True
        chunks = [*stored.keep(stays), *offered.keep(enters)]
        return self._take(day, Offer(chunks, int(stays.sum() + enters.sum()), day.accepted_repeats))

    def _take(self, day: Day, offer: Offer) -> Day:
        before, after = ([c for c in chunks if c.passes] for chunks in (self.catalog.chunks_of(day), offer.chunks))
        had = {column for part in self._parts(before) for column in part.columns} - {WHOLE_ROW.id}
        narrowed = day.narrowed or any(not had.issubset(part.columns) for part in self._parts(after))
        is_same = not self._is_incomplete(day) and self._are_the_same(before, after, narrowed)
        return replace(
            day,
            chunks=self.catalog.add(offer.chunks),
            rows=offer.rows,
            peak=max(day.peak, offer.rows),
            version=day.version if is_same else version_of(after),
            narrowed=narrowed and is_same,
            hold=None,
            lost_at=None,
            incomplete=False,
            accepted_repeats=min(day.accepted_repeats, offer.repeats),
        )

    def _are_the_same(self, before: list[Chunk], after: list[Chunk], narrowed: bool) -> bool:
        if before == after or sum(chunk.rows for chunk in before) != sum(chunk.rows for chunk in after):
            return before == after
        old, new = (sorted({(p.content, p.options) for p in self._parts(chunks)}) for chunks in (before, after))
        if narrowed and old != new:
            return False
        columns = self._columns([*before, *after])
        sums = {scrambled(r.values(columns, with_keys=True) ^ r.times).sum() for r in map(self._rows, (before, after))}
        return len(sums) == 1


def version_of(chunks: Sequence[Chunk]) -> str:
    return fingerprint(sorted(chunk.checksum for chunk in chunks))
