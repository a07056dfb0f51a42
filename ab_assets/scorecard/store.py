"""One experiment's stored scorecards: a file for each day, which readers open without a lock."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from datetime import date
from pathlib import Path

from ab_assets import documents
from ab_assets.documents import Document
from ab_assets.fingerprints import folder_name


class ScorecardStore:
    def __init__(self, store: Path, experiment: str) -> None:
        self.folder = store / "scorecards" / folder_name(experiment)

    def days(self) -> list[date]:
        return sorted(date.fromisoformat(path.stem) for path in self.folder.glob("????-??-??.json"))

    def read(self, day: date) -> Document:
        """`scorecard` is what `show` prints, and `sources` says where it came from. Empty if there is none."""
        return documents.read(self.folder / f"{day}.json")

    def write(self, day: date, stored: Document) -> None:
        documents.write(self.folder / f"{day}.json", stored)

    def index(self) -> dict[date, Document]:
        """What each scorecard was made from. One that is not listed is to be made again."""
        listed = documents.read(self.folder / "index.json").get("days", {})
        return {day: listed[str(day)] for day in self.days() if str(day) in listed}

    def _write_index(self, index: dict[date, Document]) -> None:
        documents.write(self.folder / "index.json", {"days": index})

    def invalidate(self, days: Collection[date]) -> dict[date, Document]:
        index = self.index()
        kept = {day: entry for day, entry in index.items() if day not in days}
        if kept != index:
            self._write_index(kept)
        return kept

    @contextmanager
    def rewriting(self, days: Collection[date]) -> Iterator[dict[date, Document]]:
        """The index, to add to. Those days are off it meanwhile, so that a kill cannot leave it vouching for them."""
        index = self.invalidate(days)
        try:
            yield index
        finally:
            self._write_index(index)

    def mark(self, days: Collection[date], **marks: object) -> None:
        self._write_index({day: entry | marks if day in days else entry for day, entry in self.index().items()})

    def withdraw(self, days: Collection[date]) -> None:
        self.invalidate(days)
        for day in days:
            (self.folder / f"{day}.json").unlink(missing_ok=True)
