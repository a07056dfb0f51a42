"""Opening a region, whatever its kind."""

from ab_assets.config.models import GLOBAL
from ab_assets.errors import InputError
from ab_assets.host import Host
from ab_assets.regional.data_region import DataRegion
from ab_assets.regional.region import Region
from ab_assets.regional.summaries_region import SummariesRegion


def open_region(host: Host, name: str) -> Region:
    return SummariesRegion(host, name) if host.config.regions[name].summaries else DataRegion(host, name)


def open_data_region(host: Host, name: str) -> DataRegion:
    """A region whose rows are on this host. Raises `InputError` for any other."""
    host = host.confined_to(name)
    if name == GLOBAL or not host.config.regions[name].holds_rows:
        raise InputError(f"`{name}` holds no rows. Name a region that has `data`.")
    region = DataRegion(host, name)
    if not region.is_here:
        raise InputError(f"The data of `{name}` is not here. Run this on its own host.")
    return region


def open_local_region(host: Host, name: str) -> Region:
    """A region of either kind whose store belongs on this host, even before any data has come."""
    if name == GLOBAL:
        raise InputError("`global` is the merge. Name a region.")
    if name not in host.local_regions:
        host.confined_to(name)  # raises, and says why
    if not host.layout.data(name).exists() and not host.config.regions[name].store:
        raise InputError(
            f"The data of `{name}` is not here. Run this on its own host, or make {host.layout.data(name)}."
        )
    return open_region(host, name)
