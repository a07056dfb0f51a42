"""Opening a region, whatever its kind."""

from ab_assets.host import Host
from ab_assets.regional.data_region import DataRegion
from ab_assets.regional.region import Region
from ab_assets.regional.summaries_region import SummariesRegion


def open_region(host: Host, name: str) -> Region:
    return SummariesRegion(host, name) if host.config.regions[name].summaries else DataRegion(host, name)
