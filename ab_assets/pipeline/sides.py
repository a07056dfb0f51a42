"""What a run or a sensor works on: some regions, perhaps the merge, and some of their days."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from datetime import date

from ab_assets.config.models import GLOBAL
from ab_assets.host import Host
from ab_assets.pipeline.graph import AssetPath
from ab_assets.regional.region import Region
from ab_assets.regional.regions import open_region
from ab_assets.scorecard.merge import Merge


@dataclass(frozen=True)
class Bounds:
    """A backfill keeps to some days, and perhaps to one experiment."""

    first: date = date.min
    last: date = date.max
    experiment: str | None = None

    def days(self, days: Iterable[date]) -> list[date]:
        return sorted({day for day in days if self.first <= day <= self.last})

    def needed(self, days: Iterable[date]) -> list[date]:
        """Those whose parcels it needs: a day's thresholds depend on the days before it."""
        return sorted({day for day in days if day <= self.last})

    def experiments(self, names: Iterable[str]) -> list[str]:
        return [name for name in names if self.experiment in (None, name)]


@dataclass
class Sides:
    """Each side's state is read when it is first asked for, and again when work on it begins."""

    host: Host
    regions: dict[str, Region]
    merge: Merge | None
    bounds: Bounds = field(default_factory=Bounds)
    errors: dict[AssetPath, str] = field(default_factory=dict)  # of the assets whose work failed

    @classmethod
    def open(cls, host: Host, scopes: Collection[str] | None = None, bounds: Bounds | None = None) -> "Sides":
        """All that the host may touch, or those scopes of it."""
        regions = {name: open_region(host, name) for name in host.local_regions if scopes is None or name in scopes}
        merges = host.merges and (scopes is None or GLOBAL in scopes)
        return cls(host, regions, Merge(host) if merges else None, bounds or Bounds())

    def within(self, scopes: Collection[str]) -> "Sides":
        regions = {name: region for name, region in self.regions.items() if name in scopes}
        return replace(self, regions=regions, merge=self.merge if GLOBAL in scopes else None)
