"""What is due and what each asset writes, without Dagster."""

import os
import shutil

import pytest
from kit import shop, teams
from kit.workspaces import cli, result, run, write_config

from ab_assets import InputError, Workspace, bayes
from ab_assets.pipeline.due import due
from ab_assets.pipeline.graph import graph_of
from ab_assets.pipeline.marks import picture_of
from ab_assets.pipeline.sides import Sides
from ab_assets.pipeline.status import findings_of
from ab_assets.pipeline.work import make

SETTINGS = teams.config(hold="0")
SETTINGS["metrics"]["large"] = {"kind": "proportion", "source": "orders", "where": "amount > 22"}


def files(folder):
    return {p.relative_to(folder).as_posix(): p.stat().st_ctime_ns for p in folder.rglob("*") if p.is_file()}


def sides(folder):
    return Sides.open(Workspace(folder).host())


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    return run(teams.company(tmp_path_factory.mktemp("finished"), SETTINGS), posteriors=True)


def test_asking_writes_nothing_and_each_asset_writes_only_what_it_names(tmp_path):
    teams.company(tmp_path, SETTINGS)
    written = {}
    for path in graph_of(Workspace(tmp_path).host()):
        before = files(tmp_path)
        due(sides(tmp_path)), picture_of(sides(tmp_path)), findings_of(sides(tmp_path))
        assert files(tmp_path) == before
        make(sides(tmp_path), [path])
        written["/".join(path)] = {name for name, _ in files(tmp_path).items() - before.items() if "lock" not in name}
    assert not due(sides(tmp_path))
    for asset, places in {
        "eu/raw/orders": ("eu/.ab/store/", ".ab/exchange/eu/manifest", ".ab/exchange/eu/store"),
        "eu/scorecard": ("eu/.ab/store/scorecards/",),
        "global/posteriors": tuple(
            f".ab/global/scorecards/trial/{part}/" for part in ("posteriors", "draws", "batches")
        ),
        "global/pages": (".ab/global/pages",),
        "global/results": (".ab/global/results",),
    }.items():
        assert written[asset]
        assert {name for name in written[asset] if not name.startswith(places)} == set()
    assert result(Workspace(tmp_path).scorecard("trial"), "large")["posterior"]["sound"]
    assert not list(tmp_path.glob(".ab/global/scorecards/trial/batches/2026*"))


def test_statistics_are_not_made_past_files_that_no_raw_asset_has_read(tmp_path):
    run(teams.company(tmp_path, teams.config(["eu"])))
    teams.deliver(tmp_path, "eu", 0, gain=0, first=shop.day(3))
    by_hand, before = sides(tmp_path), files(tmp_path / ".ab/exchange")
    make(by_hand, [("eu", "raw", "assignments"), ("eu", "statistics")])
    assert "`orders` has changes that are not read yet" in by_hand.errors["eu", "statistics"]
    assert files(tmp_path / ".ab/exchange") == before


def flip_a_digit(path):
    content, times = bytearray(path.read_bytes()), path.stat()
    content[next(n for n in range(len(content) // 2, len(content)) if content[n] in b"0123456789")] ^= 1
    path.write_bytes(content)
    os.utime(path, ns=(times.st_atime_ns, times.st_mtime_ns))


@pytest.mark.parametrize(
    "harm", [flip_a_digit, os.unlink, lambda path: path.write_bytes(b"")], ids=["flip", "rm", "cut"]
)
@pytest.mark.parametrize(
    "name",
    [
        ".ab/global/scorecards/trial/2026-03-02.json",
        ".ab/global/scorecards/trial/index.json",
        ".ab/global/scorecards/trial/posteriors/2026-03-04.json",
        ".ab/global/pages/experiments/trial.html",
        ".ab/global/results/trial/2026-03-01.parquet",
        "eu/.ab/store/scorecards/trial/2026-03-02.json",
    ],
)
def test_a_damaged_or_missing_file_is_noticed_and_made_again(tmp_path, finished, name, harm):
    shutil.copytree(finished.path.parent, tmp_path, dirs_exist_ok=True)
    run(tmp_path, posteriors=True)
    whole = (tmp_path / name).read_bytes()
    harm(tmp_path / name)
    cards = [(day, region) for day in teams.DAYS for region in (None, "eu")]
    for day, region in cards if harm is not os.unlink else ():
        try:
            assert (
                Workspace(tmp_path).scorecard("trial", day, region).card
                == finished.scorecard("trial", day, region).card
            )
        except InputError as error:
            assert "is damaged. `ab-assets run` makes it again" in str(error)
    assert due(sides(tmp_path))
    workspace = run(tmp_path, posteriors=True)
    assert [workspace.scorecard("trial", *key).card for key in cards] == [
        finished.scorecard("trial", *key).card for key in cards
    ]
    assert name.endswith(".json") or (tmp_path / name).read_bytes() == whole
    assert not due(sides(tmp_path))


def test_a_sampler_that_cannot_start_gives_the_page_without_posteriors_and_the_reason(tmp_path, finished, monkeypatch):
    monkeypatch.setattr(bayes, "sampler", type(bayes.sampler)())
    with monkeypatch.context() as broken:
        broken.setattr("sys.executable", str(tmp_path / "no-python"))
        workspace = run(teams.company(tmp_path, SETTINGS), posteriors=True)
    large = result(workspace.scorecard("trial"), "large")
    assert (large["posterior"], large["p"] < 0.01) == (None, True)
    assert "No posterior: the sampler" in large["note"]
    assert "No posterior: the sampler" in (tmp_path / ".ab/global/pages/experiments/trial.html").read_text()
    assert "no posteriors" in workspace.status()["experiments"]["trial"]["notes"][0]
    assert {mark.state for mark in picture_of(sides(tmp_path)).marks["global", "posteriors"].values()} == {"failed"}
    assert run(tmp_path, posteriors=True).scorecard("trial").card == finished.scorecard("trial").card


def test_run_and_status_name_a_thin_day_and_a_hold_on_every_host(tmp_path):
    teams.company(tmp_path, teams.config())
    (tmp_path / "us/orders/2026-03-03.parquet").unlink()
    run(tmp_path)
    (tmp_path / "eu/orders/2026-03-02.parquet").unlink()
    with pytest.raises(InputError, match=r"orders.*2026-03-02"):
        run(tmp_path)
    for scope in (None, "global"):
        host = Workspace(tmp_path).host(scope)
        said = "\n".join(text for texts in findings_of(Sides.open(host)) for text in texts)
        for text in (said, cli(tmp_path, "status", AB_ASSETS_REGION=scope or "").stdout):
            assert all(words in text for words in ("lacks 2026-03-03", "orders", "thin", "held", "accept --region eu"))
    regions = Workspace(tmp_path).status()["regions"]
    assert ("thin" in regions["us"]["waiting"][0], "held" in regions["eu"]["problems"][0]) == (True, True)


def test_a_day_is_never_merged_before_an_earlier_one_that_has_changed(tmp_path):
    workspace = run(teams.company(tmp_path, teams.config()))
    teams.deliver(tmp_path, "eu", 0, gain=0, first=shop.day(1), last=shop.day(1))
    run(tmp_path, "eu")
    (tmp_path / ".ab/exchange/eu/trial/2026-03-02.statistics.json").write_text("{")
    before = [workspace.scorecard("trial", day).card for day in teams.DAYS]
    assert [run(tmp_path, "global").scorecard("trial", day).card for day in teams.DAYS] == before
    assert "not whole" in workspace.status()["experiments"]["trial"]["notes"][0]
    assert run(write_config(tmp_path, teams.config())).scorecard("trial").card != before[-1]
