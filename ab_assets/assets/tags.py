"""A request for a Dagster run, and the tags that say what the run is for."""

import json
from collections.abc import Mapping
from datetime import date
from typing import NamedTuple

from ab_assets.fingerprints import fingerprint
from ab_assets.pipeline.graph import AssetPath

ASSET_JOB = "scorecards"
SCOPE_TAG = "ab-assets/scope"  # the sensor that launched it, or what `ab-assets run` was confined to
PROCESS_TAG = "ab-assets/process"  # the host's name and the process id
FAULT_TAG = "ab-assets/fault"  # it does no work, and fails so that its days turn red
NEW_ASSETS_TAG = "ab-assets/new-assets"  # those that the sensor's definitions, until reloaded, do not have


class Request(NamedTuple):
    """Without days, a run makes whatever is due: which days a file holds is known only once it is read."""

    assets: tuple[AssetPath, ...]
    reason: str  # a fingerprint, the same for as long as the same thing is to be done
    red_days: tuple[date, date] | None = None  # the first and the last

    @property
    def key(self) -> str:
        return fingerprint(*self)

    @property
    def tags(self) -> dict[str, str]:
        if not self.red_days:
            return {}
        return {
            FAULT_TAG: self.key,
            "dagster/asset_partition_range_start": str(self.red_days[0]),
            "dagster/asset_partition_range_end": str(self.red_days[1]),
        }


def new_assets(tags: Mapping[str, str]) -> list[AssetPath]:
    return [tuple(path) for path in json.loads(tags.get(NEW_ASSETS_TAG, "[]"))]
