from pathlib import Path

import dagster as dg
import pytest
from kit import shop
from kit.dagster_home import instance, materialize
from kit.workspaces import cli, result, run, write_config

from ab_assets import Workspace, build_definitions

METRICS = {name: shop.METRICS[name] for name in ("conversion", "load_p90")}
DAYS = {str(shop.day(offset)) for offset in range(4)}


@pytest.fixture
def regions():
    return shop.split(shop.rows(0), ["eu", "us-east"])


def test_lineage_runs_from_raw_tables_to_posteriors(tmp_path, regions):
    @dg.asset
    def a_teams_own_asset(): ...

    ours = build_definitions(write_config(tmp_path, shop.config(regions, metrics=METRICS)))
    merged = dg.Definitions.merge(ours, dg.Definitions([a_teams_own_asset], executor=dg.multiprocess_executor))
    dg.Definitions.validate_loadable(merged)
    specs = {spec.key.to_user_string(): spec for spec in ours.resolve_all_asset_specs()}
    parents = {name: {dep.asset_key.to_user_string() for dep in spec.deps} for name, spec in specs.items()}
    assert parents["eu/statistics"] == {"eu/raw/assignments", "eu/raw/orders", "eu/raw/views"}
    assert parents["eu/scorecard"] == {"eu/statistics", "eu/distributions"}
    assert parents["global/scorecard"] == {f"{r}/{part}" for r in regions for part in ("statistics", "distributions")}
    assert parents["global/posteriors"] == {"global/scorecard"}
    assert all(
        spec.description and spec.partitions_def.get_first_partition_key() == "2026-03-01" for spec in specs.values()
    )
    assert all(sensor.default_status == dg.DefaultSensorStatus.RUNNING for sensor in ours.sensors)


def test_run_leaves_true_partitions_metadata_and_checks_in_dagster(tmp_path, regions):
    assignments = regions["eu"]["assignments"]
    regions["eu"]["assignments"] = assignments.assign(variant=assignments.variant.where(assignments.index % 9 > 0, "z"))
    shop.deliver(tmp_path / "eu", regions["eu"])
    shop.deliver(tmp_path / "us-east", regions["us-east"], last=shop.day(2))
    cli(write_config(tmp_path, shop.config(regions, metrics=METRICS)), "run")
    with instance(tmp_path) as dagster:
        assert {run.status for run in dagster.get_runs()} == {dg.DagsterRunStatus.SUCCESS}
        made = {key.to_user_string(): dagster.get_materialized_partitions(key) for key in dagster.all_asset_keys()}
        assert len(made) == 16
        assert made == {name: DAYS if name.startswith("eu") else DAYS - {"2026-03-04"} for name in made}

        def metadata(*key):
            return dagster.get_latest_materialization_event(dg.AssetKey(key)).asset_materialization.metadata

        assert "load" in metadata("global", "scorecard")["preview"].value
        assert "<svg" in Path(metadata("global", "scorecard")["page of trial"].value).read_text()
        assert metadata("eu", "arrival")["state"].value == "late"
        assert metadata("eu", "arrival")["delay (hours)"].value > 24

        def passed(asset, name):
            key = dg.AssetCheckKey(dg.AssetKey(["global", asset]), name)
            return dagster.get_latest_asset_check_evaluation_record(key).evaluation.passed

        assert [passed("scorecard", "unknown_variants"), passed("scorecard", "missing_ids")] == [False, True]
        assert passed("posteriors", "sound")
        runs = dagster.get_runs_count()
        assert "Nothing is due" in cli(tmp_path, "run").stderr
        assert dagster.get_runs_count() == runs


def test_dagsters_own_command_materialises_a_range(tmp_path, regions):
    settings = shop.config(regions, metrics=METRICS)
    materialize(shop.lay_out(tmp_path / "w", regions, settings), "*", "2026-03-01...2026-03-04")
    shop.assert_same_days(Workspace(tmp_path / "w"), run(shop.lay_out(tmp_path / "clean", regions, settings)), 4)
    assert result(Workspace(tmp_path / "w").scorecard("trial"), "conversion")["posterior"]["sound"]
    assert not Workspace(tmp_path / "w").run()


def test_a_merge_started_by_hand_refuses_a_day_that_a_restatement_outdated(tmp_path, regions):
    run(shop.lay_out(tmp_path, regions, shop.config(regions, metrics=METRICS)))
    (tmp_path / "eu/views/2026-03-02.parquet").unlink()
    materialize(tmp_path, "eu/statistics,eu/distributions", "2026-03-02...2026-03-02")
    failed = materialize(tmp_path, "global/scorecard", "2026-03-02...2026-03-03", status=1)
    assert "waiting for 2026-03-03 from eu" in failed.stderr
    with instance(tmp_path) as dagster:
        assert dagster.get_materialized_partitions(dg.AssetKey(["global", "scorecard"])) == {"2026-03-02"}


def test_a_sensor_tries_failing_work_three_times_then_waits_for_a_change(tmp_path, regions, monkeypatch):
    monkeypatch.setattr("ab_assets.assets.sensors._PAUSES", (0, 0, 0))
    definitions = build_definitions(shop.lay_out(tmp_path, regions, shop.config(regions, metrics=METRICS)))
    sensor, cursor = definitions.resolve_sensor_def("eu_due"), None

    def launched():
        nonlocal cursor
        with dg.build_sensor_context(dg.DagsterInstance.ephemeral(), cursor, definitions=definitions) as context:
            tick = sensor.evaluate_tick(context)
        cursor = tick.cursor
        return [request.job_name for request in tick.run_requests]

    assert [launched() for _ in range(5)] == [["read_eu"]] * 3 + [[]] * 2
    (tmp_path / "eu/views/2026-03-02.parquet").touch()
    assert launched() == ["read_eu"]
