"""`ab-assets run`: what is due, as Dagster runs. With nothing to do or report, it never imports Dagster."""

from __future__ import annotations

import logging
from contextlib import ExitStack
from functools import cached_property
from typing import TYPE_CHECKING

from ab_assets import documents
from ab_assets.pipeline.graph import POSTERIORS, AssetPath
from ab_assets.pipeline.marks import picture_of
from ab_assets.pipeline.run import rounds
from ab_assets.pipeline.sides import Sides

if TYPE_CHECKING:
    from ab_assets.assets.local_runs import LocalRuns

log = logging.getLogger(__name__)


def run_due(sides: Sides) -> bool:
    """Materialises all that is due, and brings Dagster's colours into line. Says whether anything was due."""
    with _Command(sides) as command:
        made = False
        for assets in rounds(sides):
            command.materialise(assets)
            made = True
        command.report()
    return made


class _Command(ExitStack):
    def __init__(self, sides: Sides) -> None:
        super().__init__()
        self._sides = sides
        # Inside Dagster's history, so that it goes when that is deleted.
        self._record = sides.host.layout.dagster_home / "history" / f"reported.{sides.host.scope or 'all-scopes'}.json"
        self._reported: dict[str, str] = {}  # by asset, the version of the picture that Dagster was given

    @cached_property
    def _runs(self) -> LocalRuns:
        from ab_assets.assets.local_runs import local_runs

        return self.enter_context(local_runs(self._sides))

    def materialise(self, assets: list[AssetPath]) -> None:
        metrics = (metric for each in self._sides.host.experiments.values() for metric in each.metrics.values())
        if POSTERIORS in assets and any(metric.batch for metric in metrics):
            from ab_assets.bayes import sampler

            sampler.start()  # it loads on another core meanwhile
        log.info("Materialising %s.", ", ".join(dict.fromkeys(path[0] for path in assets)))
        for path, version in self._runs.materialise(assets).items():
            self._reported["/".join(path)] = version

    def report(self) -> None:
        picture, before = picture_of(self._sides), documents.read_if_whole(self._record)
        versions = {"/".join(path): picture.version(path) for path in picture.assets}
        known = before | self._reported
        if doubtful := [path for path in picture.assets if known.get(name := "/".join(path)) != versions[name]]:
            self._runs.correct(picture, doubtful)
        if versions != before:
            documents.write(self._record, versions, durable=False)
