"""`run` and `backfill`: plan, have it materialised, and plan again until nothing is due."""

import logging
from collections.abc import Callable
from dataclasses import replace
from typing import Protocol

from ab_assets.errors import InputError
from ab_assets.host import Host
from ab_assets.pipeline.steps import EVERYTHING, Bounds, Step, plan_merge, plan_region
from ab_assets.pipeline.work import refresh_merge, refresh_region
from ab_assets.regional.region import Region
from ab_assets.regional.regions import open_region
from ab_assets.scorecard.merge import Merge
from ab_assets.scorecard.store import ScorecardStore

log = logging.getLogger(__name__)

Materialise = Callable[[Step, Bounds], list[str]]  # returns the messages of what failed


class Launcher(Protocol):
    def prepare(self) -> object:
        """Says that there will be work."""

    def materialise(self, step: Step, bounds: Bounds) -> list[str]: ...


class Run:
    def __init__(self, host: Host, launcher: Launcher, bounds: Bounds = EVERYTHING) -> None:
        self.host, self.bounds, self._launcher = host, bounds, launcher
        self.regions = [open_region(host, name) for name in host.local_regions]
        self.merge = Merge(host) if host.merges else None
        self.problems: list[str] = []
        self._tried: set[str] = set()
        self._broken: set[str] = set()

    def invalidate(self) -> None:
        """Makes the days within the bounds due again."""
        stores = []
        for region in filter(lambda region: region.present, self.regions):
            with region.working():
                for name in self.bounds.experiments(region.experiments):
                    outbox = region.states[name].outbox
                    outbox.invalidate(sorted(self.bounds.days(outbox.records)))
                    stores.append(ScorecardStore(region.store, name))
        for store in stores:
            store.invalidate(self.bounds.days(store.days()))
        if self.merge:
            with self.merge.working():
                for name in self.bounds.experiments(self.host.experiments):
                    store = self.merge.states[name].store
                    store.invalidate(self.bounds.days(store.days()))

    def carry_out(self) -> bool:
        """Whether anything was due. Raises at the end, so that one fault does not stop the rest."""
        first = True
        # The merge may ask regions for distributions that have expired, so one round is not always enough.
        while self._round(retry=first):
            first = False
        notices = [notice for region in self.regions if region.name not in self._broken for notice in region.notices()]
        for notice in notices + (self.merge.notices() if self.merge else []):
            log.warning("%s", notice)
        problems = [*self.problems, *self._known_problems()]
        if problems:
            raise InputError("\n".join(dict.fromkeys(problems)))
        return bool(self._tried)

    def _round(self, *, retry: bool) -> bool:
        steps = [step for region in self.regions for step in self._plan(region, retry)]
        done = self._do(steps)
        if self.merge:
            with self.merge.working():
                asked = refresh_merge(self.merge)
                steps = plan_merge(self.merge, self.bounds)
            done |= self._do(steps) or asked
        return done

    def _plan(self, region: Region, retry: bool) -> list[Step]:
        if not region.present or region.name in self._broken:
            return []
        try:
            with region.working():
                if region.changes():
                    self._launcher.prepare()
                refresh_region(region, retry=retry)
                return plan_region(region, self.bounds)
        except (InputError, OSError) as error:
            self.problems.append(f"{region.name}: {error}")
            self._broken.add(region.name)
            return []

    def _do(self, steps: list[Step]) -> bool:
        """Steps over the same days share one Dagster run."""
        joined: dict[object, Step] = {}
        for step in steps:
            if step.fingerprint not in self._tried:
                self._tried.add(step.fingerprint)
                other = joined.get((step.first, step.last))
                joined[step.first, step.last] = replace(step, assets=(other.assets if other else ()) + step.assets)
        for step in joined.values():
            self.problems += self._launcher.materialise(step, self.bounds)
        return bool(joined)

    def _known_problems(self) -> list[str]:
        regions: list[Region] = [r for r in self.regions if r.present and r.name not in self._broken]
        problems, stuck = [], set()
        for region in regions:
            for name in self.bounds.experiments(region.states):
                problems += region.states[name].problems
                stuck |= {name} if region.states[name].problems else set()
        if self.merge:  # what a stuck region leaves the merge to complain of adds nothing
            names = set(self.bounds.experiments(self.merge.states)) - stuck
            problems += [problem for name in sorted(names) for problem in self.merge.states[name].problems]
        return problems
