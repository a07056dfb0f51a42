"""Separate hosts, held distributions, and parcels that must never be merged."""

import json
import shutil

import pytest
from kit import shop
from kit.workspaces import REPOSITORY, cli, run, write_config, write_table

from ab_assets import InputError, NotReadyError, Workspace, build_definitions
from ab_assets.boundary import exchange
from ab_assets.config import calendar

REGIONS = ("eu", "us")
METRICS = {name: shop.METRICS[name] for name in ("revenue", "load_p90")}


@pytest.fixture
def regions():
    return shop.split(shop.rows(2), REGIONS)


@pytest.fixture
def exported(tmp_path, regions):
    """Both regions have run, and the merge has not."""
    shop.lay_out(tmp_path, regions, shop.config(REGIONS, metrics=METRICS))
    for region in REGIONS:
        run(tmp_path, region)
    return tmp_path


def merged_days(folder):
    return sorted(path.stem[-1] for path in folder.glob(".ab/global/scorecards/trial/2026*"))


def restate(folder, regions, table, column, offset):
    """Doubles a column of one day's rows in `us`."""
    rows = regions["us"][table]
    rows.loc[rows[shop.TIMES[table]].dt.date == shop.day(offset), column] *= 2
    name = f"{table}/{shop.day(offset)}.parquet"
    write_table(folder / "us" / name, shop.daily_files(regions["us"])[name])


def held(folder):
    return len(list(folder.glob(".ab/exchange/*/trial/*.distributions.*")))


def test_three_folders_that_share_only_the_exchange_give_the_one_folder_result(tmp_path, regions):
    settings = shop.config(REGIONS, exchange="../exchange")
    shop.lay_out(tmp_path / "eu_host", {"eu": regions["eu"]}, settings)
    shop.lay_out(tmp_path / "us_host", {"us": regions["us"]}, settings)
    write_config(tmp_path / "merge_host", settings)
    cli(tmp_path / "eu_host", "run", "--region", "eu")
    cli(tmp_path / "us_host", "run", AB_ASSETS_REGION="us")
    cli(tmp_path / "merge_host", "run", "--global")
    together = run(shop.lay_out(tmp_path / "together", regions, shop.config(REGIONS)), posteriors=True)
    assert Workspace(tmp_path / "merge_host").scorecard("trial").to_dict() == together.scorecard("trial").to_dict()
    assert {path.name for path in (tmp_path / "merge_host").iterdir()} == {"ab.yaml", ".ab"}
    assert not (tmp_path / "eu_host/us").exists()
    for host, scope in (("merge_host", "global"), ("us_host", "us")):
        status = json.loads(cli(tmp_path / host, "status", "--format", "json", AB_ASSETS_REGION=scope).stdout)
        assert (
            status["regions"]["us"]["complete_through"]
            == status["experiments"]["trial"]["merged_through"]
            == "2026-03-04"
        )


@pytest.mark.parametrize("scope", ["eu", "global"])
def test_the_region_variable_confines_commands_assets_and_sensors(exported, monkeypatch, scope):
    monkeypatch.setenv("AB_ASSETS_REGION", scope)
    definitions = build_definitions(exported)
    assert {key.path[0] for key in definitions.resolve_asset_graph().materializable_asset_keys} == {scope}
    assert [sensor.name for sensor in definitions.sensors] == [f"{scope}_due"]
    for use in (lambda w: w.run("us"), lambda w: w.scorecard("trial", region="us"), lambda w: w.forget("us", "ids")):
        with pytest.raises(InputError, match="confines this host"):
            use(Workspace(exported))


@pytest.mark.parametrize("part", ["statistics.json", "distributions.parquet"])
def test_a_half_copied_parcel_waits_until_its_region_mends_it(exported, part, caplog):
    path = exported / f".ab/exchange/us/trial/2026-03-03.{part}"
    path.write_bytes(path.read_bytes()[:-200])
    run(exported, "global")
    assert merged_days(exported) == ["1", "2"]
    assert "run --region us" in caplog.text
    run(exported, "us")
    run(exported, "global")
    assert merged_days(exported) == ["1", "2", "3", "4"]


def test_a_duplicate_beside_a_parcel_is_not_added(exported, regions):
    for path in list(exported.glob(".ab/exchange/us/trial/*")):
        shutil.copy(path, path.with_name(f"{path.stem} (copy){path.suffix}"))
    shutil.copytree(exported / ".ab/exchange/us", exported / ".ab/exchange/us2")
    clean = shop.lay_out(exported / "clean", regions, shop.config(REGIONS, metrics=METRICS))
    shop.assert_same_days(run(exported, "global"), run(clean), 4)


def test_one_regions_parcels_under_anothers_name_are_refused(exported):
    shutil.copytree(exported / ".ab/exchange/eu", exported / ".ab/exchange/us", dirs_exist_ok=True)
    with pytest.raises(InputError, match="run --region us"):
        run(exported, "global")
    manifest = exported / ".ab/exchange/us/manifest.json"
    manifest.write_text(manifest.read_text().replace('"region":"eu"', '"region":"us"'))
    with pytest.raises(InputError, match="for another region"):
        run(exported, "global")
    assert merged_days(exported) == []


def test_parcels_of_another_definition_are_refused_and_the_region_named(exported):
    write_config(exported, shop.config(REGIONS, metrics=METRICS | {"revenue": METRICS["revenue"] | {"cap": 5}}))
    run(exported, "eu")
    errors = cli(exported, "run", "--global", status=2).stderr
    assert "metric `revenue`" in errors
    assert "run --region us" in errors
    assert "--region eu" not in errors
    assert merged_days(exported) == []


def test_a_stale_copy_of_a_regions_folder_does_not_undo_a_restatement(exported, regions):
    shutil.copytree(exported / ".ab/exchange/us", exported / "stale")
    restate(exported, regions, "orders", "amount", 1)
    restated = run(exported).scorecard("trial").to_dict()
    shutil.copytree(exported / "stale", exported / ".ab/exchange/us", dirs_exist_ok=True)
    with pytest.raises(InputError, match="older than one that was merged"):
        run(exported, "global")
    assert Workspace(exported).scorecard("trial").to_dict() == restated
    assert run(exported).scorecard("trial").to_dict() == restated


def test_a_later_format_is_refused_by_name(exported):
    manifest = exported / ".ab/exchange/us/manifest.json"
    manifest.write_text(manifest.read_text().replace('"format":2', '"format":3'))
    with pytest.raises(InputError, match="has format 3"):
        run(exported, "global")
    with pytest.raises(NotReadyError):
        Workspace(exported).scorecard("trial")


def test_distributions_are_held_until_the_merge_and_for_hold_after_it(exported, monkeypatch):
    def days_later(days):
        monkeypatch.setattr(exchange, "now", lambda: calendar.now() + int(days * 86400e6))

    days_later(30)
    run(exported, "eu")
    assert held(exported) == 8
    days_later(6.9)
    run(exported)
    assert held(exported) == 8
    days_later(7.1)
    run(exported, "global")
    assert held(exported) == 0
    run(exported)
    assert held(exported) == 0
    assert len(list(exported.glob(".ab/exchange/*/trial/*.statistics.json"))) == 8


def test_the_merge_asks_for_expired_distributions_through_the_exchange(exported, regions):
    settings = shop.config(REGIONS, metrics=METRICS, hold="0")
    before = run(write_config(exported, settings)).scorecard("trial").to_dict()
    assert held(exported) == 0
    restate(exported, regions, "views", "load_ms", 2)
    run(exported, "us")
    assert run(exported, "global").scorecard("trial").to_dict() == before
    run(exported, "eu")
    assert held(exported) == 4
    shop.assert_same_days(run(exported, "global"), run(shop.lay_out(exported / "clean", regions, settings)), 4)
    assert held(exported) == 0


def test_the_distributions_of_a_region_that_left_the_config_expire(exported):
    run(write_config(exported, shop.config(["eu"], metrics=METRICS)))
    assert held(exported) == 8
    run(write_config(exported, shop.config(["eu"], metrics=METRICS, hold="0")))
    assert held(exported) == 0


@pytest.mark.parametrize("wanted_for", ["the exchange", "a new metric", "a regional scorecard"])
def test_a_damaged_parcel_in_the_store_is_made_again_within_the_run(exported, regions, wanted_for):
    metrics = METRICS | ({"exposures": shop.METRICS["exposures"]} if wanted_for == "a new metric" else {})
    for path in exported.glob("eu/.ab/store/parcels/trial/*.parquet"):
        path.write_bytes(path.read_bytes()[:-1])
    shutil.rmtree(exported / {"the exchange": ".ab/exchange/eu/trial"}.get(wanted_for, "eu/.ab/store/scorecards"))
    clean = shop.lay_out(exported / "clean", regions, shop.config(REGIONS, metrics=metrics))
    shop.assert_same_days(run(write_config(exported, shop.config(REGIONS, metrics=metrics))), run(clean), 4)


def test_what_format_1_left_in_the_exchange_is_replaced_under_todays_rules(tmp_path):
    shutil.unpack_archive(REPOSITORY / "tests/operating/stored/format-1.tar.xz", tmp_path, filter="data")
    (folder,) = (path.parent for path in tmp_path.rglob("ab.yaml") if (path.parent / ".ab/exchange").exists())
    old = {path: path.read_bytes() for path in folder.glob(".ab/exchange/*/*/*.json")}
    assert any(path.name.endswith("distributions.json") for path in old)
    run(folder)
    assert not list(folder.glob(".ab/exchange/*/*/*.distributions.json"))
    assert {json.loads(path.read_text())["format"] for path in old if path.name.endswith("statistics.json")} == {2}
