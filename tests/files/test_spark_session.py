"""`engine: spark` in a program that has a Spark session of its own."""

import sys

import joined_shop
import pytest
from kit.workspaces import run, write_config
from saved_files import CLEAN, EXPECTED, config, refusal, save, values


@pytest.fixture(scope="module")
def session(tmp_path_factory):
    from pyspark.sql import SparkSession

    settings = {
        "spark.ui.enabled": "false",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("warehouse")),
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        with SparkSession.builder.master("local[1]").config(map=settings).getOrCreate() as session:
            yield session


def on_spark(settings, **keys):
    return settings | {"regions": {"all": {"data": ".", "engine": "spark", **keys}}}


def test_the_session_does_the_work_and_is_left_running(tmp_path, session):
    save(tmp_path, CLEAN)
    session.sparkContext.setJobGroup("theirs", "")
    assert values(tmp_path, on_spark(config())) == EXPECTED
    assert session.sparkContext.statusTracker().getJobIdsForGroup("theirs")
    assert session.sparkContext.parallelize([1, 2], 1).sum() == 3


def test_rows_never_go_to_another_cluster_than_the_region_names(tmp_path, session):
    save(tmp_path, CLEAN)
    assert "has a Spark session on local[1]" in refusal(tmp_path, on_spark(config(), spark={"master": "local[3]"}))


def test_executors_join_lookups_as_pandas_does(tmp_path, session):
    joined_shop.lay_out(tmp_path, data := joined_shop.tables())
    settings = joined_shop.settings(shards=2, regions={"eu": {"data": "eu", "engine": "spark"}})
    joined_shop.assert_agrees(run(write_config(tmp_path, settings)).scorecard("test"), data)
