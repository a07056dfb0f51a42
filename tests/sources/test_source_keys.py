import places
import pytest
from kit.workspaces import write_config

from ab_assets import Workspace
from ab_assets.errors import InputError

BUCKET = {"data": "s3://lake/eu", "store": "store"}


@pytest.mark.parametrize(
    ("regions", "orders", "message"),
    [
        ({"eu": {"data": "s3://lake/eu"}}, {}, "must name a local folder in the region"),
        ({"eu": BUCKET | {"store": "s3://lake/store"}}, {}, "must name a local folder in the region"),
        ({"eu": BUCKET | {"data": "gs://lake/eu"}}, {}, "write a folder, or s3://bucket/prefix"),
        ({"eu": BUCKET, "de": {"data": "s3://lake/eu/de", "store": "de"}}, {}, "lies inside the data of `eu`"),
        ({"eu": {"data": "eu", "storage": {"region": "eu-west-1"}}}, {}, "for `data` that is a URL"),
        ({"eu": BUCKET | {"storage": {"access_key_id": "${ID}"}}}, {}, "give both"),
        ({"eu": BUCKET}, {"delta": "orders"}, "exactly one of `files`, `delta` and `query`"),
        ({"eu": BUCKET}, {"files": None}, "exactly one of `files`, `delta` and `query`"),
        ({"eu": BUCKET}, {"files": None, "delta": "../orders"}, "one folder inside the region's `data`"),
        ({"eu": BUCKET}, {"files": None, "query": "select 1"}, "needs a `database` on the region"),
        ({"eu": BUCKET}, {"lookback": "1d"}, "for a table with `query` and `time`"),
    ],
)
def test_a_mistake_is_named_with_its_mend(tmp_path, regions, orders, message):
    settings = places.config() | {"regions": regions}
    settings["sources"]["orders"] = {
        key: text for key, text in (settings["sources"]["orders"] | orders).items() if text
    }
    with pytest.raises(InputError, match=message):
        Workspace(write_config(tmp_path, settings)).host()
