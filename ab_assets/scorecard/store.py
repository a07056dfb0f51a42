"""One experiment's stored scorecards, in a region's store or the merge's."""

from collections.abc import Collection
from contextlib import suppress
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from ab_assets import documents
from ab_assets.config.layout import DECISIONS
from ab_assets.documents import DamagedError, Document
from ab_assets.fingerprints import folder_name
from ab_assets.scorecard.card import upgraded
from ab_assets.scorecard.day_files import DayFiles, Entry
from ab_assets.scorecard.fitted import with_posteriors
from ab_assets.scorecard.revisions import revision_of


class Summary(NamedTuple):
    """What a scorecard comes to."""

    verdict: str
    winner: str | None  # where there are several treatments
    reason: str
    failed_checks: dict[str, str]  # the message of each
    revision: str | None  # the sentence that says that an ended experiment's verdict has changed

    @property
    def headline(self) -> str:
        return f"{self.verdict} {self.winner}" if self.winner else self.verdict


class ScorecardStore(DayFiles):
    """A day's document holds `scorecard`, which is what `show` prints, and `sources`, where it came from."""

    def __init__(self, store: Path, experiment: str) -> None:
        super().__init__(store / "scorecards" / folder_name(experiment))
        self.batches = DayFiles(self.folder / "batches")  # merged counts, until their posteriors are fitted
        self.posteriors = DayFiles(self.folder / "posteriors")
        self.decision_path = store / DECISIONS / f"{folder_name(experiment)}.json"

    @cached_property
    def decided(self) -> Document:
        """The record of its decision, which holds a copy of the scorecard. Empty if it is open."""
        return read_decision(self.decision_path)

    def days(self) -> list[date]:
        frozen = [date.fromisoformat(self.decided["decision"]["day"])] if self.decided else []
        return sorted({*super().days(), *frozen})

    def read(self, day: date) -> Document:
        """With its posteriors. Empty if there is none."""
        if self.decided and self.decided["decision"]["day"] == str(day):
            return dict(self.decided["stored"])
        stored = self.read_unfitted(day)
        if "version" in stored and (fitted := self.posteriors.read(day)).get("version") == stored["version"]:
            with_posteriors(stored["scorecard"], fitted)
        return stored

    def read_unfitted(self, day: date) -> Document:
        """The day's own file, with a scorecard of an older format brought up to today's."""
        stored = super().read(day)
        return stored and stored | {"scorecard": upgraded(stored["scorecard"])}

    def last_published(self, day: date) -> Document:
        """What a new scorecard of that day replaces, for as much as telling a changed verdict needs."""
        with suppress(DamagedError):
            if stored := self.read_unfitted(day):
                return stored
        return dict(documents.read_if_whole(self.folder / "withdrawn.json").get(str(day), {}))

    def write(self, day: date, stored: Document) -> None:
        super().write(day, stored)
        self._written[day]["summary"] = _summary_of(stored)._asdict()

    def summary(self, day: date, entry: Entry | None = None) -> Summary:
        """From the day's entry in the index where that has one, or else from its file."""
        return Summary(**entry["summary"]) if entry and "summary" in entry else _summary_of(self.read(day))

    def withdraw(self, days: Collection[date]) -> None:
        """Deletes those days. The verdict of the last is remembered, in case it comes back as another."""
        if days and (stored := self.last_published(max(days))):
            kept = {key: stored["scorecard"][key] for key in ("day", "verdict", "rule")}
            verdicts = documents.read_if_whole(self.folder / "withdrawn.json")
            verdicts[str(max(days))] = {
                "scorecard": kept,
                "sources": stored["sources"],
                "revision": stored.get("revision"),
            }
            documents.write(self.folder / "withdrawn.json", verdicts)
        super().withdraw(days)
        self.batches.withdraw(days)
        self.posteriors.withdraw(days)


def _summary_of(stored: Document) -> Summary:
    card = stored["scorecard"]
    failed = {name: check["message"] for name, check in card["health"].items() if not check["ok"]}
    revision = revision_of(stored)
    winner = card["winner"] if len(card["units"]) > 2 else None
    return Summary(card["verdict"], winner, card["reason"], failed, revision.sentence if revision else None)


def read_decision(path: Path) -> Document:
    try:
        return documents.read(path)
    except DamagedError:
        raise DamagedError(
            f"{path}, which holds a decision, is damaged. Restore it, or delete it to reopen the experiment."
        ) from None
