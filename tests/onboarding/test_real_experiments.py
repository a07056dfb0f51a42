"""Published experiments, through the command line, against figures computed with pandas and SciPy."""

import json

import pandas as pd
from kit.workspaces import cli, real_data, result, run, write_config, write_table
from pytest import approx


def scorecard(folder, experiment):
    cli(folder, "run")
    return json.loads(cli(folder, "show", experiment, "--format", "json").stdout)


def both(row, figure="value"):
    return row["control"][figure], row["treatment"][figure]


def assert_cookie_cats(card):
    assert card["units"] == {"gate_30": 44_700, "gate_40": 45_489}
    assert card["health"]["sample_ratio"]["p"] == approx(0.00861, abs=5e-6)
    retention, rounds = result(card, "retention_7"), result(card, "sum_gamerounds")
    assert both(retention) == approx((0.190201, 0.182000), abs=5e-7)
    assert (retention["z"], retention["p"]) == approx((-3.16403, 0.00155653), rel=5e-6)
    assert (*both(rounds), rounds["z"]) == approx((52.4563, 51.2988, -0.885437), rel=1e-6)
    assert (both(result(card, "sum_gamerounds_p50")), both(result(card, "sum_gamerounds_p90"))) == (
        (17, 16),
        (135, 134),
    )


def assert_rand(card):
    assert (card["units"]["0"], card["units"]["95"]) == (3255, 824)
    visits = result(card, "mdvis_per_row", "95")
    assert (*both(visits), *both(visits, "se")) == approx((3.123579, 2.111572, 0.070070, 0.120055), abs=5e-7)
    assert both(result(card, "meddol_p90", "95")) == approx((394.446, 231.479), rel=5e-4)


def test_cookie_cats_needs_no_edit(tmp_path):
    cli(tmp_path, "init", real_data("cookie_cats.csv"))
    assert_cookie_cats(scorecard(tmp_path, "cookie_cats"))


def test_cookie_cats_in_two_regions(tmp_path):
    players = pd.read_csv(real_data("cookie_cats.csv"))
    write_table(tmp_path / "eu/players.csv", players[players.userid % 3 == 0])
    write_table(tmp_path / "us/players.parquet", players[players.userid % 3 != 0])
    rounds = {"sum": "sum_gamerounds"}
    config = {
        "unit": "userid",
        "regions": {"eu": {"data": "eu"}, "us": {"data": "us"}},
        "assignments": {"files": "players.*", "variant": "version"},
        "metrics": {
            "retention_7": {"kind": "proportion", "where": "retention_7", "posterior": "none"},
            "sum_gamerounds": {"kind": "mean", **rounds},
            **{f"sum_gamerounds_p{at}": {"kind": "percentile", "at": at, **rounds} for at in (50, 90)},
        },
        "experiments": {"gate": {"start": "2026-03-01", "variants": {"gate_30": 50, "gate_40": 50}}},
    }
    assert_cookie_cats(scorecard(write_config(tmp_path, config), "gate"))


def test_rand_in_its_six_sites(tmp_path):
    for site, years in pd.read_csv(real_data("rand_hie.csv")).groupby("site"):
        write_table(tmp_path / f"site{site}/years.csv", years)
    config = {
        "unit": "zper",
        "regions": {f"site{site}": {"data": f"site{site}"} for site in range(1, 7)},
        "assignments": {"files": "years.csv", "variant": "coins", "where": "coins in (0, 95)"},
        "metrics": {
            "mdvis_per_row": {"kind": "ratio", "sum": "mdvis", "per": {"count": "*"}},
            "meddol_p90": {"kind": "percentile", "at": 90, "each": "meddol"},
        },
        "experiments": {"plans": {"start": "2026-03-01", "variants": {"0": 80, "95": 20}}},
    }
    card = scorecard(write_config(tmp_path, config), "plans")
    assert len(card["regions"]) == 6
    assert_rand(card)


def test_rand_needs_no_edit(tmp_path):
    cli(tmp_path, "init", real_data("rand_hie.csv"))
    assert_rand(run(tmp_path).scorecard("rand_hie").to_dict())


def test_adsmart_is_refused_for_its_dates_then_for_its_last_line_and_then_runs(tmp_path):
    published = real_data("adsmart.csv")
    data, config = tmp_path / "adsmart.csv", tmp_path / "ab.yaml"
    data.symlink_to(published)
    mend = '`time_format: "%m/%d/%Y"` or `time_format: "%d/%m/%Y"`'
    assert mend in cli(tmp_path, "init", "adsmart.csv").stderr
    assert mend in cli(tmp_path, "run", status=2).stderr

    config.write_text(config.read_text().replace("# time_format", "time_format", 1))
    *rows, junk = published.read_text().splitlines()
    refused = cli(tmp_path, "run", status=2).stderr
    assert f"adsmart.csv, line {len(rows) + 1}: " in refused
    assert "remove that line" in refused
    assert junk[8:20] not in refused

    data.unlink()
    data.write_text("\n".join(rows))
    card = scorecard(tmp_path, "adsmart")
    assert (card["day"], card["units"]) == ("2020-07-10", {"control": 4071, "exposed": 4006})
    assert both(result(card, "yes")) == approx((264 / 4071, 308 / 4006))
