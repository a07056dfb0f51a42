"""The Python interface. The command line is built on it."""

from __future__ import annotations

import os
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING

from ab_assets.config.models import GLOBAL
from ab_assets.config.names import unknown_name
from ab_assets.documents import Document
from ab_assets.errors import InputError, NotReadyError
from ab_assets.host import Host
from ab_assets.report.scorecard import Scorecard
from ab_assets.scorecard.findings import Tolerances, Validation
from ab_assets.scorecard.store import ScorecardStore

if TYPE_CHECKING:
    import dagster

    from ab_assets.onboarding.findings import Findings


PathLike = str | os.PathLike[str]


class Workspace:
    """A folder with an `ab.yaml`, which is read afresh for each call. Bad config or input raises `InputError`."""

    def __init__(self, path: PathLike | None = None) -> None:
        self._loaded = Host.load(path)
        self.path = self._loaded.path
        self._content = self.path.read_bytes()

    def __repr__(self) -> str:
        return f"Workspace({str(self.path)!r})"

    def host(self, scope: str | None = None) -> Host:
        if (content := self.path.read_bytes()) != self._content:
            self._loaded, self._content = Host.load(self.path), content
        return self._loaded.confined_to(scope)

    def check(self) -> Findings:
        """The config against the data that this host may read. Computes and writes nothing."""
        from ab_assets.onboarding.check import check

        return check(self.host())

    def run(self, region: str | None = None) -> bool:
        """Materialises all that is due, or that of one region, or of `"global"`. Says whether anything was."""
        from ab_assets.assets.launching import LazyDagster
        from ab_assets.pipeline.run import Run

        host = self.host(region)
        with LazyDagster(host) as launcher:
            return Run(host, launcher).carry_out()

    def backfill(
        self, first: date | str, last: date | str, region: str | None = None, experiment: str | None = None
    ) -> bool:
        """Materialises those days again, both ends included."""
        from ab_assets.assets.launching import LazyDagster
        from ab_assets.pipeline.run import Run
        from ab_assets.pipeline.steps import Bounds

        host = self.host(region)
        bounds = Bounds(_day(first), _day(last), experiment and host.experiment(experiment).name)
        if bounds.first > bounds.last:
            raise InputError(f"The first day, {first}, is after the last, {last}. Swap them.")
        with LazyDagster(host) as launcher:
            run = Run(host, launcher, bounds)
            run.invalidate()
            return run.carry_out()

    def scorecard(self, experiment: str, day: date | str | None = None, region: str | None = None) -> Scorecard:
        """By default the newest global one, or on a region's own host that region's. May raise `NotReadyError`."""
        host = self.host(region)
        regions, scope = host.experiment(experiment).regions, host.scope or GLOBAL
        if scope != GLOBAL and scope not in regions:
            raise InputError(f"In `{experiment}`, {unknown_name('region', scope, regions)}")
        folder = host.layout.global_store if scope == GLOBAL else host.layout.store(scope)
        store = ScorecardStore(folder, experiment)
        days = store.days()
        wanted = max(days, default=None) if day is None else _day(day)
        if wanted and (scorecard := Scorecard.open(store, wanted)):
            return scorecard
        stored = f"There are {days[0]} to {days[-1]}." if days else "Run `ab-assets run`, and see `ab-assets status`."
        raise NotReadyError(f"`{experiment}` has no {scope} scorecard{f' for {day}' if day else ''} yet. {stored}")

    def status(self) -> Document:
        from ab_assets.pipeline.status import status_of

        return status_of(self.host())

    def verify(
        self,
        experiment: str,
        against: PathLike | None = None,
        region_column: str | None = None,
        tolerances: Tolerances | None = None,
    ) -> Validation:
        """Internal validation, or with `against` and `region_column` external."""
        from ab_assets.validation.external import verify_external
        from ab_assets.validation.internal import verify_internal

        if against is None and region_column is None:
            return verify_internal(self.host(), experiment)
        if against is None or region_column is None:
            raise InputError("External validation needs both the copy (--against) and its --region-column.")
        return verify_external(self.host(GLOBAL), experiment, Path(against), region_column, tolerances or Tolerances())

    def forget(self, region: str, file: PathLike) -> tuple[int, int]:
        """How many ids the file lists, and how many the store held. The next run restates the scorecards."""
        from ab_assets.regional.data_region import DataRegion
        from ab_assets.regional.erasure import forget

        host = self.host(region)
        if region == GLOBAL or not host.config.regions[region].data:
            raise InputError(f"`{region}` holds no ids. Name a region that has `data`.")
        if not host.layout.data(region).exists():
            raise InputError(f"The data of `{region}` is not here. Run this on its own host.")
        return forget(DataRegion(host, region), Path(file))


def build_definitions(path: PathLike | None = None) -> dagster.Definitions:
    """A workspace's assets, checks, jobs and sensors, to merge into a Dagster project of your own."""
    from ab_assets.assets.building import definitions_of

    return definitions_of(Host.load(path))


def _day(day: date | str) -> date:
    try:
        return date.fromisoformat(str(day)[:10] if isinstance(day, date) else day)
    except ValueError:
        raise InputError(f"`{day}` is not a day. Write it as year-month-day, such as 2026-03-14.") from None
