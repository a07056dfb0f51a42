"""The Python interface. The command line is built on it."""

from __future__ import annotations

import logging
import os
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING

from ab_assets.config.calendar import parse_day
from ab_assets.config.models import GLOBAL
from ab_assets.config.names import unknown_name
from ab_assets.errors import InputError, NotReadyError
from ab_assets.host import Host
from ab_assets.report.scorecard import Scorecard
from ab_assets.scorecard import decisions
from ab_assets.scorecard.findings import Tolerances, Validation
from ab_assets.scorecard.merge import Merge
from ab_assets.scorecard.standing import Choice, Decision
from ab_assets.scorecard.standings import standing_of
from ab_assets.scorecard.store import ScorecardStore

if TYPE_CHECKING:
    import dagster

    from ab_assets.documents import Document
    from ab_assets.onboarding.findings import Findings
    from ab_assets.pipeline.sides import Sides
    from ab_assets.report.status import Status

log = logging.getLogger(__name__)

PathLike = str | os.PathLike[str]


class Workspace:
    """A folder with an `ab.yaml`, which is read afresh for each call. Bad config or input raises `InputError`."""

    def __init__(self, path: PathLike | None = None) -> None:
        self._loaded = Host.load(path)
        self.path = self._loaded.path

    def __repr__(self) -> str:
        return f"Workspace({str(self.path)!r})"

    def host(self, scope: str | None = None) -> Host:
        if self._loaded.is_outdated():
            self._loaded = Host.load(self.path)
        return self._loaded.confined_to(scope)

    def check(self) -> Findings:
        """The config against the data that this host may read. Computes and writes nothing."""
        from ab_assets.onboarding.check import check

        return check(self.host())

    def run(self, region: str | None = None) -> bool:
        """Materialises all that is due, or that of one region, or of `"global"`. Says whether anything was."""
        from ab_assets.pipeline.sides import Sides

        return _run(Sides.open(self.host(region)))

    def backfill(
        self, first: date | str, last: date | str, region: str | None = None, experiment: str | None = None
    ) -> bool:
        """Materialises those days again, both ends included."""
        from ab_assets.pipeline.run import invalidate
        from ab_assets.pipeline.sides import Bounds, Sides

        host = self.host(region)
        bounds = Bounds(parse_day(first), parse_day(last), experiment and host.experiment(experiment).name)
        if bounds.first > bounds.last:
            raise InputError(f"The first day, {first}, is after the last, {last}. Swap them.")
        invalidate(Sides.open(host, bounds=bounds))
        return _run(Sides.open(host, bounds=bounds))

    def scorecard(self, experiment: str, day: date | str | None = None, region: str | None = None) -> Scorecard:
        """By default the newest global one, or on a region's own host that region's. May raise `NotReadyError`."""
        host = self.host(region)
        scope = host.scope or GLOBAL
        store = ScorecardStore(host.layout.global_store if scope == GLOBAL else host.layout.store(scope), experiment)
        regions = () if store.decided else host.experiment(experiment).regions
        if scope != GLOBAL and scope not in regions:
            raise InputError(f"In `{experiment}`, {unknown_name('region', scope, regions)}")
        days = store.days()
        wanted = max(days, default=None) if day is None else parse_day(day)
        standing = standing_of(Merge(host), experiment) if scope == GLOBAL else None
        if wanted and (scorecard := Scorecard.open(store, wanted, standing)):
            return scorecard
        waits = " ".join(wait.text for wait in standing.waits if wait.kind != "pending") if standing else ""
        stored = (
            f"There are {days[0]} to {days[-1]}."
            if days
            else waits or "Run `ab-assets run`, and see `ab-assets status`."
        )
        raise NotReadyError(f"`{experiment}` has no {scope} scorecard{f' for {day}' if day else ''} yet. {stored}")

    def status(self) -> Status:
        """Who has which day, who is late, what is held, and each experiment's verdict."""
        from ab_assets.pipeline.sides import Sides
        from ab_assets.pipeline.status import status_of

        return status_of(Sides.open(self.host()), look=True)

    def decide(
        self,
        experiment: str,
        decision: Choice | None = None,
        why: str = "",
        variant: str | None = None,
        *,
        undo: bool = False,
    ) -> Decision | None:
        """Records `ship`, `stop` or `inconclusive`, and freezes the newest scorecard. `undo` reopens the experiment."""
        if undo == (decision is not None):
            raise InputError("Give a decision, which is ship, stop or inconclusive, or else --undo.")
        if decision is None:
            decisions.reopen(self.host(GLOBAL), experiment)
            return None
        return decisions.decide(self.host(GLOBAL), experiment, decision, why, variant)

    def export(self, file: PathLike) -> int:
        """Writes every stored result to a `.parquet`, `.csv` or `.duckdb` file. Returns how many there are."""
        from ab_assets.pipeline.results import export

        return export(self.host(), Path(file))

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
        from ab_assets.regional.erasure import forget
        from ab_assets.regional.regions import open_data_region

        return forget(open_data_region(self.host(), region), Path(file))

    def accept(
        self,
        region: str,
        table: str | None = None,
        first: date | str | None = None,
        last: date | str | None = None,
        *,
        keep: bool = False,
        store: bool = False,
        dry_run: bool = False,
    ) -> list[str]:
        """Takes a region's files as they are for its held days, or for some days of one table. Says what changed.

        With `keep`, stored rows stay as well. With `store`, it adopts an older or damaged store.
        """
        from ab_assets.regional.acceptance import Acceptance, accept

        days = (parse_day(first) if first else None, parse_day(last) if last else None)
        return accept(self.host(), region, Acceptance(table, *days, keep, store, dry_run))

    def keygen(self, region: str, *, rotate: bool = False) -> str:
        """The region's public key. Its private key is made in its store if there is none, or with `rotate`."""
        from ab_assets.regional.audit import keygen
        from ab_assets.regional.regions import open_local_region

        return keygen(open_local_region(self.host(), region), rotate=rotate)

    def audit(self, region: str) -> Document:
        """What has left the region, when, and under which floors: what `audit --format json` prints."""
        from ab_assets.regional.audit import audit
        from ab_assets.regional.regions import open_local_region

        return audit(open_local_region(self.host(), region))


def build_definitions(path: PathLike | None = None) -> dagster.Definitions:
    """A workspace's assets, checks, jobs and sensors, to merge into a Dagster project of your own."""
    from ab_assets.assets.code_location import definitions_of

    return definitions_of(Host.load(path))


def _run(sides: Sides) -> bool:
    from ab_assets.assets.command import run_due
    from ab_assets.pipeline.run import conclude, sum_up

    made = run_due(sides)
    if not made:
        log.info("Nothing is due.")
    sum_up(sides)
    conclude(sides)
    return made
