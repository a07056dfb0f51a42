"""The folder of pages that a run keeps: one for each experiment, and their index."""

from collections.abc import Collection, Mapping
from pathlib import Path

from ab_assets.atomic import write_bytes
from ab_assets.documents import Document
from ab_assets.fingerprints import folder_name
from ab_assets.report.html import index_page, scorecard_page
from ab_assets.scorecard.scorecard import StoredScorecard
from ab_assets.scorecard.store import ScorecardStore

_EXPERIMENTS = "experiments"


def page_path(folder: Path, experiment: str) -> Path:
    return folder / _EXPERIMENTS / f"{folder_name(experiment)}.html"


def write_pages(folder: Path, stores: Mapping[str, ScorecardStore], changed: Collection[str]) -> None:
    """Writes the pages of the changed experiments and any that is missing, then the index, and removes the rest."""
    entries: list[Document] = []
    pending, stale = [], set((folder / _EXPERIMENTS).glob("*.html"))
    for name, store in stores.items():
        days, path = store.days(), page_path(folder, name)
        if not days or not (scorecard := StoredScorecard.open(store, days[-1])):
            pending.append(name)
            continue
        if name in changed or path not in stale:
            write_bytes(path, scorecard_page(scorecard).encode())
        stale.discard(path)
        # Without its results, so that a thousand scorecards need not be held at once.
        entries.append({"card": scorecard.card | {"results": []}, "link": f"{_EXPERIMENTS}/{path.name}"})
    write_bytes(folder / "index.html", index_page(entries, pending).encode())
    for path in stale:
        path.unlink()
