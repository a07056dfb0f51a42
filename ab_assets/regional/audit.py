"""What `audit` and `keygen` do in a region."""

import logging
from dataclasses import asdict

from ab_assets.documents import Document
from ab_assets.regional.region import Region

log = logging.getLogger(__name__)


def audit(region: Region) -> Document:
    """Every file that has left, oldest first, and whether it is in the exchange now. See docs/boundary.md."""
    storage, exports = region.exchange.storage, region.exporter.log.read()
    present = {storage.location(key): file.size for key, file in storage.files(region.name).items()}
    newest = {export.file: export for export in exports}
    held = {file for file, export in newest.items() if present.get(file) == export.bytes}
    floors, policy = region.rules.floors, region.rules.policy
    return {
        "region": region.name,
        "min_units": floors.min_units,
        "min_segment_units": floors.min_segment_units,
        "policy": policy and policy.model_dump(mode="json", exclude_unset=True),
        "problems": region.rules.problems,
        "exports": [
            asdict(each) | {"in_exchange": each.file in held and each is newest[each.file]} for each in exports
        ],
        "unlogged": sorted(present.keys() - held),
    }


def keygen(region: Region, *, rotate: bool) -> str:
    """The region's newest public key. A key is made if it has none, or with `rotate`."""
    keys = region.exporter.keys
    with region.working():
        had = keys.public_keys()
        if rotate or not had:
            keys.add()
    if had and not rotate:
        log.info("`%s` already has this key. To change it, add --rotate.", region.name)
    else:
        log.info(
            "Run `ab-assets run --region %s`, which signs with it, and put it in `ab.yaml` as regions.%s.public_key.",
            region.name,
            region.name,
        )
    return keys.public_keys()[-1]
