"""Keeping a table's entries true as files vanish, come back, or are claimed by another table."""

import logging
from collections.abc import Collection
from dataclasses import replace

from ab_assets.regional.files import DataFolder, marked, matches, unmarked
from ab_assets.regional.reader.plan import TablePlan
from ab_assets.regional.store.ageing import has_aged_out, is_sent_again, rivals_aged_rows, shares_days
from ab_assets.regional.store.catalog import Catalog, Entry

log = logging.getLogger(__name__)


class Succession:
    def __init__(self, catalog: Catalog, plan: TablePlan, data: DataFolder, present: Collection[str]) -> None:
        self.catalog, self.plan, self.data, self.present = catalog, plan, data, present
        self.entries = catalog.entries.setdefault(plan.name, {})

    def adopt(self) -> list[str]:
        """Files that are gone, and that this table would match, are known only to the tables that read them."""
        if self.entries:
            return []
        adopted = {}
        for entries in self.catalog.entries.values():
            for name, entry in entries.items():
                wanted = name not in self.present and matches(name, self.plan.table.files)
                if wanted and (name not in adopted or entry.meaning == self.plan.meaning):
                    adopted[name] = replace(entry, unneeded_since=None)
        self.entries.update(adopted)
        return list(adopted)

    @property
    def has_lost_its_files(self) -> bool:
        """The patterns match no file, nor any that was read. That is a slip, so the entries stay as they are."""
        return not self.present and not any(matches(name, self.plan.table.files) for name in self.entries)

    def vanished(self) -> list[str]:
        if self.has_lost_its_files:
            return []
        return [name for name, entry in self.entries.items() if not entry.aged and name not in self.present]

    def put(self, name: str, entry: Entry) -> None:
        before = self.entries.get(name)
        if before and before.aged and entry.contents.blocks and not shares_days(before, entry):
            self.entries[marked(name, before.version)], before = before, None  # only its name is used again
        self.entries[name] = replace(entry, new=before.new, first_read=before.first_read) if before else entry

    def aged_out(self) -> dict[str, bool]:
        """For each file that has vanished. One that is still there, but no longer matched, has not."""
        gone = [entry for name, entry in self.entries.items() if name not in self.present]
        remaining = [entry for name, entry in self.entries.items() if name in self.present]
        return {
            name: not (self.data.folder / name).exists()
            and has_aged_out(self.catalog, self.entries[name], gone, remaining)
            for name in self.vanished()
        }

    def apply(self, aged_out: dict[str, bool]) -> None:
        for name, aged in aged_out.items():
            if aged:
                self.entries[name].aged = True
            else:
                del self.entries[name]

    def settle(self, region: str) -> dict[str, str]:
        """Once every present file is read. Returns the files that cannot be taken in, with the reason."""
        present = {name: entry for name, entry in self.entries.items() if name in self.present}
        aged_before = {name: entry for name, entry in self.entries.items() if entry.aged}
        new = {name: entry for name, entry in present.items() if entry.new}
        touched = {name: old for name, old in aged_before.items() if any(shares_days(old, e) for e in new.values())}
        returned = [name for name, old in touched.items() if is_sent_again(self.catalog, old, [*present.values()])]
        still_aged = [entry for name, entry in touched.items() if name not in returned]
        if rivals := [name for name, entry in new.items() if rivals_aged_rows(self.catalog, entry, still_aged)]:
            return {name: self._rivalry(name) for name in rivals}
        outcomes = self.aged_out() | dict.fromkeys(returned, False)
        self.apply(outcomes)
        for name, aged in outcomes.items():
            outcome = "has aged out. Its rows still count" if aged else "was removed or replaced. Its days are restated"
            log.info("%s: %s %s.", region, unmarked(name), outcome)
        for entry in new.values():
            entry.new = False
        return {}

    def _rivalry(self, name: str) -> str:
        aged = (old for old, entry in self.entries.items() if entry.aged and shares_days(entry, self.entries[name]))
        old = unmarked(next(aged, "an older file"))
        return (
            f"{self.data.folder / name} holds many rows for the time of {old}, which has aged out. If it takes "
            "that file's place, give it that name. If it adds to it, restore that file too. The scorecards are kept."
        )
