"""A parcel as bytes: statistics, which stay in the exchange, and distributions, which expire."""

from dataclasses import dataclass

import orjson

from ab_assets.fingerprints import checksum


@dataclass(frozen=True)
class ParcelFiles:
    statistics: bytes
    distributions: bytes | None

    @property
    def id(self) -> str:
        """The statistics hold the checksum of the distributions, so this vouches for both."""
        return checksum(self.statistics)


def distributions_named_in(statistics: bytes) -> tuple[str | None, int]:
    """The checksum of the distributions, if there are any, and the format. Decoding finds any fault."""
    try:
        written = orjson.loads(statistics)
        return written.get("distributions"), int(written["format"])
    except (AttributeError, KeyError, TypeError, ValueError):
        return None, 0
