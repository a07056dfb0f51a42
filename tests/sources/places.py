"""One shop's rows, put in a bucket, in Delta tables or in a database."""

import io
import time
from contextlib import contextmanager
from unittest.mock import patch

import duckdb
import pytest
from deltalake import write_deltalake
from kit import postgres, shop
from kit.workspaces import run, write_config

from ab_assets import Workspace
from ab_assets.errors import InputError
from ab_assets.pipeline.due import due
from ab_assets.pipeline.sides import Sides
from ab_assets.regional.regions import open_region

FEW = {name: shop.METRICS[name] for name in ("revenue", "clicks_per_session")}


def config(kind="files", metrics=FEW, region=None, **top):
    """For one region, `eu`, whose tables all have `files`, `delta` or `query`."""
    settings = shop.config(["eu"], metrics=metrics, **top)
    settings["regions"]["eu"] |= region or {}
    for name, table in tables_of(settings).items():
        if kind != "files":
            del table["files"]
            table[kind] = name if kind == "delta" else f"select * from {name}"
    if kind == "query":
        settings["regions"]["eu"]["database"] = "${EU_DATABASE}"
    return settings


def tables_of(settings):
    return {"assignments": settings["assignments"], **settings["sources"]}


def in_bucket(bucket):
    return {"data": f"s3://{bucket}/ab", "store": "store"}


def local(folder, tables, metrics=FEW, **top):
    """The answer: the same rows as Parquet files in a folder."""
    return run(shop.lay_out(folder / "local", {"eu": tables}, config(metrics=metrics, **top)))


def on_days(tables, first, last):
    return {
        name: table[table[shop.TIMES[name]].dt.date.between(shop.day(first), shop.day(last))]
        for name, table in tables.items()
    }


def put(store, key, frame):
    content = io.BytesIO()
    frame.to_parquet(content, index=False) if key.endswith(".parquet") else frame.to_csv(content, index=False)
    store.put(f"ab/{key}", content.getvalue())


def upload(store, tables, folder=""):
    for name, part in shop.daily_files(tables).items():
        put(store, folder + name, part)


def append(folder, tables, **options):
    for name, table in tables.items():
        write_deltalake(f"{folder}/{name}", table.reset_index(drop=True), mode="append", **options)


def insert(url, tables):
    for name, table in tables.items():
        postgres.insert(url, name, table)


def with_database(folder, url, tables, settings=None):
    insert(url, tables)
    return write_config(folder / "remote", settings or config("query"))


def refused(folder, match):
    with pytest.raises(InputError, match=match) as caught:
        run(folder)
    return str(caught.value)


def region(folder):
    return open_region(Workspace(folder).host(), "eu")


def tick(folder):
    """The tables on whose account a sensor would launch a run."""
    sides = Sides.open(Workspace(folder).host(), ["eu"])
    launches = any(path[1] == "raw" for path in due(sides))
    changed = sorted(sides.regions["eu"].changes())
    assert launches == bool(changed)
    return changed


def cards(folder):
    return [Workspace(folder).scorecard("trial", shop.day(offset)).to_dict() for offset in range(4)]


def view(folder, query):
    with duckdb.connect(region(folder).store / "raw.duckdb", read_only=True) as connection:
        return connection.sql(query).fetchall()


@contextmanager
def later(seconds):
    clock = time.time_ns
    with patch("time.time_ns", lambda: clock() + int(seconds * 10**9)):
        yield
