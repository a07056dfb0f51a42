"""A folder with one document for each day, and an index that says what each was made from."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from datetime import date
from pathlib import Path
from typing import TypedDict

from ab_assets import documents
from ab_assets.documents import DamagedError, Document
from ab_assets.scorecard.stamps import Stamp, stamp_of, verified


class Entry(TypedDict, total=False):
    """One day in the index."""

    version: str  # of the inputs
    stamp: Stamp
    summary: Document  # what is often asked of the document, so that it need not be opened
    parcels: dict[str, str]  # a global scorecard's, by region
    at: int  # when it was merged
    posteriors: bool  # whether it has any to fit


class DayFiles:
    """Readers need no lock. A day that the index does not vouch for is to be made again."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._written: dict[date, Entry] = {}

    def path(self, day: date) -> Path:
        return self.folder / f"{day}.json"

    def days(self) -> list[date]:
        return sorted(date.fromisoformat(path.stem) for path in self.folder.glob("????-??-??.json"))

    def read(self, day: date) -> Document:
        """Empty if there is none."""
        try:
            return documents.read(self.path(day))
        except DamagedError:
            raise DamagedError(
                f"{self.path(day)} is damaged. `ab-assets run` makes it again, or else "
                f"`ab-assets backfill --from {day} --to {day}`."
            ) from None

    def read_whole(self, day: date) -> Document:
        """Empty also if it is damaged."""
        try:
            return self.read(day)
        except DamagedError:
            return {}

    def write(self, day: date, stored: Document) -> None:
        """Call it inside `rewriting`."""
        documents.write(self.path(day), stored, durable=False)
        self._written[day] = Entry(stamp=stamp_of(self.path(day)))

    def index(self) -> dict[date, Entry]:
        """The days whose files are as they were written, oldest first."""
        index = {}
        for text, entry in sorted(documents.read_if_whole(self.folder / "index.json").get("days", {}).items()):
            day = date.fromisoformat(text)
            if "stamp" in entry:
                stamp = verified(self.path(day), entry["stamp"])
            else:  # format 1, whose versions were reckoned in another way
                entry["version"] = ""
                stamp = stamp_of(self.path(day)) if self.read_whole(day) else None
            if stamp:
                index[day] = entry | {"stamp": stamp}
        return index

    def _write_index(self, index: dict[date, Entry]) -> None:
        documents.write(self.folder / "index.json", {"days": index}, durable=False)

    def invalidate(self, days: Collection[date]) -> dict[date, Entry]:
        """Takes those days off the index, and returns the rest."""
        index = self.index()
        kept = {day: entry for day, entry in index.items() if day not in days}
        if kept != index:
            self._write_index(kept)
        return kept

    @contextmanager
    def rewriting(self, days: Collection[date]) -> Iterator[dict[date, Entry]]:
        """The index, to add to. Those days are off it meanwhile, so that a kill cannot leave it vouching for them."""
        before = self.invalidate(days)
        index = dict(before)
        try:
            yield index
        finally:
            for day in index.keys() & self._written.keys():
                index[day] = index[day] | self._written.pop(day)
            if index != before:
                self._write_index(index)

    def withdraw(self, days: Collection[date]) -> None:
        if days:
            self.invalidate(days)
        for day in days:
            self.path(day).unlink(missing_ok=True)
