"""Rules for the keys that say where rows are: a region's bucket and database, and a table's place in them."""

import re
from collections.abc import Iterator

from ab_assets.config.models import ASSIGNMENTS, Config
from ab_assets.config.names import Problem
from ab_assets.config.tables import FilesConfig, TableConfig
from ab_assets.config.yaml_tree import KeyPath


def source_problems(config: Config) -> Iterator[Problem]:
    yield from _regions(config)
    tables: dict[KeyPath, FilesConfig] = {(ASSIGNMENTS,): config.assignments} if config.assignments else {}
    tables |= {("sources", name): table for name, table in config.sources.items()}
    tables |= {("lookups", name): lookup for name, lookup in config.lookups.items()}
    for key, table in tables.items():
        given = [name for name in ("files", "delta", "query") if getattr(table, name)]
        if len(given) != 1:
            yield (*key, (given or ["files"])[-1]), "exactly one of `files`, `delta` and `query` is required."
        if table.query and not any(region.database for region in config.regions.values()):
            yield (*key, "query"), "this needs a `database` on the region. Add it, such as `database: ${EU_DATABASE}`."
        if isinstance(table, TableConfig) and table.lookback is not None and not (table.query and table.time):
            yield (*key, "lookback"), "this is for a table with `query` and `time`. Remove it."


def _regions(config: Config) -> Iterator[Problem]:
    buckets = {name: f"{region.bucket}/" for name, region in config.regions.items() if region.bucket}
    exchange = f"{config.exchange.rstrip('/')}/"
    for name, region in config.regions.items():
        key = ("regions", name)
        if region.storage and not region.bucket:
            yield (*key, "storage"), "these settings are for `data` that is a URL. Write s3://bucket/prefix there."
        if region.storage and bool(region.storage.access_key_id) != bool(region.storage.secret_access_key):
            yield (*key, "storage"), "give both `access_key_id` and `secret_access_key`, or neither."
        if name not in buckets:
            continue
        if not re.fullmatch(r"s3://[\w.-]+(/[^/*$]+)*/", buckets[name]):
            yield (*key, "data"), "write a folder, or s3://bucket/prefix. Another server's URL goes in `storage`."
        elif not region.store or "://" in region.store:
            yield (*key, "store"), "with `data` in a bucket, this must name a local folder in the region."
        elif buckets[name].startswith(exchange) or exchange.startswith(buckets[name]):
            yield (*key, "data"), "this overlaps the exchange, which is shared with the merge. Move one of them."
        for other, url in buckets.items():
            is_same_server = config.regions[other].storage == region.storage
            if other != name and is_same_server and buckets[name].startswith(url):
                yield (*key, "data"), f"this lies inside the data of `{other}`. Give each region its own prefix."
