from collections.abc import Collection, Mapping
from pathlib import Path

from ab_assets.digests import folder_name
from ab_assets.scorecard.store import ScorecardStore


def page_path(folder: Path, experiment: str) -> Path:
    return folder / "experiments" / f"{folder_name(experiment)}.html"


def write_pages(folder: Path, stores: Mapping[str, ScorecardStore], changed: Collection[str]) -> None:
    pass
