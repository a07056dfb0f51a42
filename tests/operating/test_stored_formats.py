"""Workspaces written by earlier releases. Never regenerate an archive: add one for each new format.

Each holds `live`, run for three days and with all its files aged out, and `rows`, with every file of four days.
"""

import shutil
from pathlib import Path

import pytest
from kit import shop
from kit.workspaces import result, run

from ab_assets import Workspace


@pytest.mark.parametrize("archive", sorted(Path(__file__).with_name("stored").iterdir()), ids=lambda path: path.name)
def test_a_stored_workspace_opens_whole_and_goes_on(tmp_path, archive):
    shutil.unpack_archive(archive, tmp_path)
    live, clean = tmp_path / "live", run(tmp_path / "rows")
    for day in map(shop.day, range(3)):  # the sequential test is tuned differently since
        before, now = (shop.figures(each.scorecard("trial", day)) for each in (Workspace(live), clean))
        assert {k: v for k, v in before.items() if "p_sequential" not in k} == pytest.approx(
            {k: v for k, v in now.items() if "p_sequential" not in k}, rel=1e-9, abs=1e-12
        )
    stored = Workspace(live).scorecard("trial")
    assert result(stored, "conversion")["posterior"]["sound"]
    assert "<svg" in stored.render("html")
    for path in (tmp_path / "rows").glob("*/*/2026-03-04.csv"):
        shutil.copy(path, live / path.relative_to(tmp_path / "rows"))
    shop.assert_same_days(run(live), clean, 4)
