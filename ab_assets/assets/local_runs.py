"""Dagster runs inside this process, which Dagster's UI shows like any other."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress

import dagster as dg

from ab_assets.assets.colours import View
from ab_assets.assets.dead_runs import fail_dead_runs, this_process
from ab_assets.assets.home import open_home
from ab_assets.assets.partitions import asset_key
from ab_assets.assets.step import assets_of
from ab_assets.assets.tags import ASSET_JOB, PROCESS_TAG, SCOPE_TAG, Request
from ab_assets.pipeline.graph import AssetPath
from ab_assets.pipeline.marks import Picture
from ab_assets.pipeline.sides import Sides

_QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


class LocalRuns:
    def __init__(self, instance: dg.DagsterInstance, sides: Sides) -> None:
        self._instance, self._sides = instance, sides
        self._pictures: list[Picture] = []
        self._assets = assets_of(sides.host, sides, self._pictures.append)

    def materialise(self, assets: list[AssetPath]) -> dict[AssetPath, str]:
        """Returns the version of what was reported of each, which is empty where days may need to turn red."""
        self._execute(Request(tuple(assets), ""))
        picture = self._pictures.pop()
        return {
            path: "" if path in self._sides.errors or picture.lacks_days(path) else picture.version(path)
            for path in assets
        }

    def correct(self, picture: Picture, assets: Collection[AssetPath]) -> None:
        """Makes Dagster show those assets as they are."""
        done, assets = set[str](), [path for path in assets if path not in self._sides.errors]
        while requests := [
            r for r in View(self._instance, self._sides.host).requests(picture, assets) if r.key not in done
        ]:
            for request in requests:
                done.add(request.key)
                self._execute(request)

    def _execute(self, request: Request) -> None:
        job = dg.define_asset_job(ASSET_JOB, dg.AssetSelection.assets(*map(asset_key, request.assets)))
        tags = request.tags | {SCOPE_TAG: self._sides.host.scope or "*", PROCESS_TAG: this_process()}
        with suppress(dg.Failure):  # what failed is in `sides.errors` and the stores, from which `run` reports it
            definitions = dg.Definitions(assets=[self._assets], jobs=[job])
            definitions.resolve_job_def(ASSET_JOB).execute_in_process(_QUIET, self._instance, tags=tags)


@contextmanager
def local_runs(sides: Sides) -> Iterator[LocalRuns]:
    with open_home(sides.host.layout.dagster_home) as instance:
        fail_dead_runs(instance)
        yield LocalRuns(instance, sides)
