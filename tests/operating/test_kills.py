import json
import random
import shutil
import subprocess
import sys
import time

import pytest
from kit import shop
from kit.workspaces import cli, result, run, write_config

from ab_assets import NotReadyError, Workspace

DAYS, REGIONS = 4, ("eu", "us")
METRICS = {name: shop.METRICS[name] for name in ("conversion", "clicks_per_session", "load_p90")}
RUN = [sys.executable, "-m", "ab_assets", "run"]


@pytest.fixture(scope="module")
def regions():
    return shop.split(shop.rows(5, units=2000), REGIONS)


@pytest.fixture(scope="module")
def clean(tmp_path_factory, regions):
    """A finished workspace, and how long a whole run takes here."""
    folder = shop.lay_out(tmp_path_factory.mktemp("clean"), regions, shop.config(REGIONS, metrics=METRICS))
    started = time.monotonic()
    cli(folder, "run")
    return Workspace(folder), time.monotonic() - started


def check_stored(folder, expected):
    """Whatever is stored opens, and is right."""
    for region in (None, *REGIONS):
        for day in map(shop.day, range(DAYS)):
            try:
                card = Workspace(folder).scorecard("trial", day, region)
            except NotReadyError:
                continue
            shop.assert_same(card, expected.scorecard("trial", day, region))


def check_finished(workspace, expected):
    shop.assert_same_days(workspace, expected, DAYS)
    posteriors = [result(each.scorecard("trial"), "conversion")["posterior"] for each in (workspace, expected)]
    assert posteriors[0] == posteriors[1] is not None


@pytest.mark.parametrize("seed", range(30))
def test_the_next_run_is_right_after_a_kill(tmp_path, regions, clean, seed):
    expected, seconds = clean
    dice = random.Random(seed)
    write_config(tmp_path, shop.config(REGIONS, metrics=METRICS))
    if seed % 2:  # killed while adding to a store, not while making one
        for region in REGIONS:
            shop.deliver(tmp_path / region, regions[region], last=shop.day(1))
        run(tmp_path)
    for region in REGIONS:
        shop.deliver(tmp_path / region, regions[region], first=shop.day(2) if seed % 2 else None)
    pause = dice.uniform(0.1, 0.95) * seconds
    shutil.copytree(tmp_path, before := tmp_path.with_suffix(".before"))
    while True:
        with subprocess.Popen(RUN, cwd=tmp_path, stderr=subprocess.DEVNULL) as process:
            time.sleep(pause)
            process.kill()
        if process.returncode:
            break
        pause *= 0.7  # it had finished, which does not count as a kill
        shutil.rmtree(tmp_path)
        shutil.copytree(before, tmp_path)
    check_stored(tmp_path, expected)
    workspace = Workspace(tmp_path)
    workspace.run()
    check_finished(workspace, expected)
    assert not workspace.run()


def test_two_runs_at_once_while_show_reads(tmp_path, regions, clean):
    expected, _ = clean
    shop.lay_out(tmp_path, regions, shop.config(REGIONS, metrics=METRICS))
    processes = [subprocess.Popen(RUN, cwd=tmp_path, stderr=subprocess.PIPE, text=True) for _ in range(2)]
    while any(process.poll() is None for process in processes):
        check_stored(tmp_path, expected)
        time.sleep(0.05)
    assert [(process.returncode, "error" in process.communicate()[1]) for process in processes] == [(0, False)] * 2
    check_finished(Workspace(tmp_path), expected)
    shop.assert_same(json.loads(cli(tmp_path, "show", "trial", "--format", "json").stdout), expected.scorecard("trial"))
    assert "Nothing is due" in cli(tmp_path, "run").stderr
