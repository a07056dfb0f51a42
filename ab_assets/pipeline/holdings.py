"""What each region has, as far as this host can tell: from its store where that is here, or else its manifest."""

from dataclasses import dataclass

from ab_assets.boundary.exchange import Exchange
from ab_assets.errors import InputError
from ab_assets.host import Host
from ab_assets.pipeline.sides import Sides
from ab_assets.regional.region import Region
from ab_assets.scorecard.manifests import Manifest, read_manifest
from ab_assets.scorecard.standing import Wait
from ab_assets.scorecard.store import ScorecardStore
from ab_assets.scorecard.waits import Progress


@dataclass(frozen=True)
class Holding:
    through: str | None
    arrivals: dict[str, int]  # when each day came
    progress: dict[str, Progress]  # by experiment
    problems: list[str]
    notices: list[str]
    at_hand: Region | None = None  # the region, if this was read from its store

    @property
    def late(self) -> list[Wait]:
        """One for each reason, with the first day that it holds up."""
        waits = [(wait, each.waiting) for each in self.progress.values() for wait in each.waits if wait.kind == "late"]
        return list({reason: wait for wait, reason in sorted(waits, key=lambda pair: -(pair[0].since or 0))}.values())

    @property
    def waiting(self) -> list[str]:
        late = [wait.text for wait in self.late]
        return [*(notice for notice in self.notices if not any(notice in text for text in late)), *late]


def holding_of(sides: Sides, name: str, *, look: bool = False) -> Holding:
    """With `look`, files that no run has read yet count too."""
    region = sides.regions.get(name)
    try:
        if region and region.present:
            if look:
                region.look()
            return _from_store(region)
        problems, notices = [], region.notices() if region else []
    except (InputError, OSError) as error:
        problems, notices = [str(error)], []
    host = sides.host
    manifest = sides.merge.manifests[name] if sides.merge else read_manifest(Exchange.of(host.layout), name, 0)
    return _from_manifest(host, name, manifest, problems, notices)


def _from_store(region: Region) -> Holding:
    progress = {
        name: Progress(region.experiments[name], region.name, state.versions, state.problems, state.waiting, decided)
        for name, state in region.states.items()
        for decided in [_is_decided(region.host, name)]
    }
    through = region.complete_through
    return Holding(
        str(through) if through else None, region.arrivals, progress, region.problems, region.notices(), region
    )


def _from_manifest(host: Host, name: str, manifest: Manifest, problems: list[str], notices: list[str]) -> Holding:
    progress = {
        each.name: Progress.announced(each, name, manifest, _is_decided(host, each.name))
        for each in host.experiments_in(name).values()
    }
    problems = list(dict.fromkeys([*problems, *(problem for each in progress.values() for problem in each.problems)]))
    return Holding(manifest.complete_through, manifest.arrivals, progress, problems, notices)


def _is_decided(host: Host, name: str) -> bool:
    return host.merges and ScorecardStore(host.layout.global_store, name).decision_path.exists()
