"""The keys of the units that a region was told to forget. They stay out even while raw files still hold them."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from ab_assets import documents
from ab_assets.fingerprints import checksum
from ab_assets.regional.keys import Keys


@dataclass(frozen=True, eq=False)
class Forgotten:
    keys: Keys

    @cached_property
    def version(self) -> str:
        return checksum(self.keys.tobytes())[:20]


def load_forgotten(store: Path) -> Forgotten:
    return Forgotten(np.array(documents.read(store / "forgotten.json").get("keys", []), np.uint64))


def add_forgotten(store: Path, keys: Keys) -> None:
    documents.write(store / "forgotten.json", {"keys": np.union1d(load_forgotten(store).keys, keys)})
