import os
import sys

import pytest
from kit import shop
from kit.workspaces import cli, run, write_config

from ab_assets import InputError, Workspace
from ab_assets.regional.regions import open_region
from ab_assets.regional.tally.requests import shards_for


@pytest.fixture(scope="module")
def tables():
    return shop.rows(4, units=1500, text_ids=True)


@pytest.fixture(scope="module")
def unsharded(tmp_path_factory, tables):
    return run(
        shop.lay_out(tmp_path_factory.mktemp("whole"), {"eu": tables}, shop.config(["eu"], shards=1, min_units=5))
    )


@pytest.mark.parametrize(("first", "then"), [(2, 2), (7, 3), (1, 64)])
def test_shards_give_the_unsharded_scorecard_even_when_their_number_changes(tmp_path, tables, unsharded, first, then):
    shop.deliver(tmp_path / "eu", tables, last=shop.day(1))
    run(write_config(tmp_path, shop.config(["eu"], shards=first, min_units=5)))
    shop.deliver(tmp_path / "eu", tables, first=shop.day(2))
    shop.assert_same_days(run(write_config(tmp_path, shop.config(["eu"], shards=then, min_units=5))), unsharded, 4)


def test_auto_takes_more_shards_for_less_memory(tmp_path):
    shop.deliver(tmp_path / "eu", shop.rows(0, units=60_000))
    run(write_config(tmp_path, shop.config(["eu"], metrics={"load_p90": shop.METRICS["load_p90"]})))
    counts = []
    for memory in ("3GB", "64MB"):
        write_config(tmp_path, shop.config(["eu"], metrics={"load_p90": shop.METRICS["load_p90"]}, memory=memory))
        counts.append(shards_for(open_region(Workspace(tmp_path).host(), "eu").inputs["trial"], shop.day(3), 4))
    assert counts[0] == 1 < counts[1]


def test_spark_executors_give_the_unsharded_scorecard_and_keep_scratch_in_the_region(tmp_path, tables, unsharded):
    settings = shop.config(["eu"], shards=3, min_units=5)
    spark = {"master": "local-cluster[2,1,1024]", "settings": {"spark.eventLog.enabled": "true"}}
    spark["settings"] |= {"spark.eventLog.dir": str(tmp_path / "eu/events"), "spark.eventLog.compress": "false"}
    settings["regions"]["eu"] |= {"engine": "spark", "spark": spark}
    shop.lay_out(tmp_path, {"eu": tables}, settings, suffix="csv")
    for folder in ("temp", "eu/events"):
        (tmp_path / folder).mkdir()
    cli(tmp_path, "run", TMPDIR=str(tmp_path / "temp"))
    shop.assert_same_days(Workspace(tmp_path), unsharded, 4)
    events = "".join(path.read_text(errors="replace") for path in (tmp_path / "eu/events").rglob("events*"))
    tasks = [line for line in events.splitlines() if '"SparkListenerTaskEnd"' in line]
    assert len(tasks) == 1 + 3  # one bundle of files, and the shards
    assert not any('"Executor ID":"driver"' in task for task in tasks)
    assert f'"spark.local.dir":"{tmp_path}/eu/.ab/store/scratch' in events
    assert not [path for path in (tmp_path / "temp").rglob("*") if path.is_file()]


def test_without_java_or_pyspark_the_error_says_what_to_install(tmp_path, tables, monkeypatch):
    settings = shop.config(["eu"])
    settings["regions"]["eu"]["engine"] = "spark"
    shop.lay_out(tmp_path, {"eu": tables}, settings)
    monkeypatch.delenv("JAVA_HOME", raising=False)
    monkeypatch.setenv("PATH", os.devnull)
    with pytest.raises(InputError, match="needs Java 17"):
        run(tmp_path)
    monkeypatch.setitem(sys.modules, "pyspark", None)
    with pytest.raises(InputError, match=r"needs PySpark.*\[spark\]"):
        run(tmp_path)
