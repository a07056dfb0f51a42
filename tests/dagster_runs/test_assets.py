import resource
import shutil
import subprocess
import sys
from pathlib import Path

import dagster as dg
import pytest
from kit import shop, teams
from kit.dagster_home import instance, materialize
from kit.workspaces import cli, result, run, write_config

from ab_assets import InputError, Workspace, build_definitions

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
    assert parents["global/pages"] == {"global/scorecard", "global/posteriors"}
    assert all(spec.description for spec in specs.values())
    first_days = {
        name: spec.partitions_def.get_first_partition_key() for name, spec in specs.items() if spec.partitions_def
    }
    assert first_days == dict.fromkeys(specs.keys() - {"global/pages", "global/results"}, "2026-03-01")
    assert "lift" in [column.name for column in specs["global/results"].metadata["dagster/column_schema"].columns]
    assert all(sensor.default_status == dg.DefaultSensorStatus.RUNNING for sensor in ours.sensors)


def test_run_leaves_true_partitions_metadata_and_checks_in_dagster(tmp_path, regions):
    assignments = regions["eu"]["assignments"]
    regions["eu"]["assignments"] = assignments.assign(variant=assignments.variant.where(assignments.index % 9 > 0, "z"))
    shop.deliver(tmp_path / "eu", regions["eu"])
    shop.deliver(tmp_path / "us-east", regions["us-east"], last=shop.day(2))
    cli(write_config(tmp_path, shop.config(regions, metrics=METRICS)), "run")
    with instance(tmp_path) as dagster:
        failed = [run for run in dagster.get_runs() if run.status != dg.DagsterRunStatus.SUCCESS]
        assert [run.tags["dagster/asset_partition_range_start"] for run in failed] == ["2026-03-04"]  # it is overdue
        assert dagster.get_runs_count() == 2
        made = {key.to_user_string(): dagster.get_materialized_partitions(key) for key in dagster.all_asset_keys()}
        assert made.pop("global/pages") == made.pop("global/results") == set()
        assert len(made) == 16
        assert made == {name: DAYS if name.startswith("eu") else DAYS - {"2026-03-04"} for name in made}

        def metadata(*key):
            return dagster.get_latest_materialization_event(dg.AssetKey(key)).asset_materialization.metadata

        assert metadata("global", "scorecard")["preview"].value.startswith("- **trial: unhealthy**")
        assert "amount" in str(metadata("eu", "raw", "orders")["dagster/column_schema"].value)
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
    views = regions["eu"]["views"]
    shop.deliver(tmp_path / "eu", {"views": views.assign(load_ms=views.load_ms * 2)}, shop.day(1), shop.day(1))
    materialize(tmp_path, "eu/raw/views,eu/statistics,eu/distributions", "2026-03-02...2026-03-02")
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
        return [request.asset_selection for request in tick.run_requests if "ab-assets/fault" not in request.tags]

    reading = [request for _ in range(5) for request in launched() if dg.AssetKey(["eu", "raw", "views"]) in request]
    assert len(reading) == 3
    (tmp_path / "eu/views/2026-03-02.parquet").unlink()
    assert dg.AssetKey(["eu", "raw", "views"]) in launched()[0]


def test_a_restatement_gives_new_data_versions_to_its_days_alone(tmp_path):
    workspace = Workspace(teams.company(tmp_path, teams.config()))

    def versions():
        workspace.run()
        with instance(tmp_path) as dagster:
            return {
                (key.to_user_string(), record.partition_key, record.asset_materialization.tags["dagster/data_version"])
                for key in dagster.all_asset_keys()
                for record in dagster.fetch_materializations(key, limit=100).records
            }

    before = versions()
    teams.deliver(tmp_path, "eu", 0, gain=4, first=shop.day(2), last=shop.day(2))
    later = [f"eu/{name}" for name in ("statistics", "distributions", "scorecard")] + [
        "global/scorecard",
        "global/posteriors",
    ]
    assert {(asset, day) for asset, day, _ in versions() - before} == {
        ("eu/raw/orders", "2026-03-03"),
        *((asset, day) for asset in later for day in teams.DAYS[2:]),
        *((asset, None) for asset in ("global/pages", "global/results")),
    }

    newest = {version for version in versions() if version[1] in teams.DAYS[:2]}
    shutil.rmtree(tmp_path / ".ab/dagster/history")
    assert not workspace.run()
    assert versions() > newest


def test_a_colour_that_the_uis_cache_kept_through_a_wipe_is_taken_away(tmp_path):
    settings = teams.config(["eu"])
    settings["experiments"]["later"] = settings["experiments"]["trial"] | {"start": "2099-01-01", "end": "2099-01-02"}
    workspace, key = Workspace(teams.company(tmp_path, settings)), dg.AssetKey(["eu", "statistics"])
    workspace.run()
    partitions = build_definitions(tmp_path).resolve_assets_def(key).specs_by_key[key].partitions_def

    def colours(dagster):
        found = dagster.get_status_by_partition(key, ["2026-03-04", "2026-03-05"], partitions)
        return [status and status.name for status in found.values()]

    with instance(tmp_path) as dagster:
        colours(dagster)
        cached = dagster.get_asset_records([key])[0].asset_entry.cached_status
        red = partitions.subset_with_partition_keys(["2026-03-05"]).serialize()
        dagster.update_asset_cached_status_data(key, cached._replace(serialized_failed_partition_subset=red))
        assert colours(dagster) == ["MATERIALIZED", "FAILED"]
        workspace.backfill("2026-03-04", "2026-03-04")
        assert colours(dagster) == ["MATERIALIZED", None]


def test_a_teams_own_asset_runs_after_ours(tmp_path):
    seen = []

    @dg.asset(deps=[dg.AssetKey(["global", "scorecard"])])
    def digest():
        seen.append(Workspace(tmp_path).scorecard("trial").to_dict()["verdict"])

    ours = build_definitions(teams.company(tmp_path, teams.config()))
    days = {"dagster/asset_partition_range_start": "2026-03-01", "dagster/asset_partition_range_end": "2026-03-04"}
    assert dg.materialize([*ours.assets, digest], tags=days).success
    assert seen == ["ship"]


@pytest.mark.parametrize("stage", ["new history", "old history"])
def test_a_full_disk_is_an_error_and_the_next_run_is_right(tmp_path, stage):
    """No file may grow past the limit, which only Dagster's databases reach."""
    write_config(tmp_path, teams.config(["eu"]))
    teams.deliver(tmp_path, "eu", 0, last=shop.day(1))
    if stage == "old history":
        Workspace(tmp_path).run()
    teams.deliver(tmp_path, "eu", 0, first=shop.day(2))
    limit = 20_000 if stage == "new history" else 300_000
    done = subprocess.run(
        [sys.executable, "-m", "ab_assets", "run"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
    )
    assert (done.returncode, "Traceback" in done.stderr) == (2, False), done.stderr
    assert "Dagster's storage failed" in done.stderr
    Workspace(tmp_path).run()
    assert Workspace(tmp_path).scorecard("trial").to_dict()["verdict"] == "ship"
    with instance(tmp_path) as dagster:
        assert dagster.get_materialized_partitions(dg.AssetKey(["global", "scorecard"])) == DAYS


def test_a_mistake_in_dagsters_settings_names_the_file(tmp_path):
    settings = teams.company(tmp_path, teams.config()) / ".ab/dagster/dagster.yaml"
    settings.parent.mkdir(parents=True)
    for text in ("storage: {sqlite: {bsae_dir: x}}", "storage: {"):
        settings.write_text(text)
        with pytest.raises(InputError, match=r"dagster.yaml: "):
            Workspace(tmp_path).run()
