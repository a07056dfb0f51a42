import shutil

import pytest

from ab_assets.report.pages import page_path, write_pages
from ab_assets.report.scorecard import Scorecard
from ab_assets.scorecard.store import ScorecardStore


@pytest.fixture
def stores(shop, tmp_path):
    shutil.copytree(shop.host().layout.global_store / "scorecards", tmp_path / "scorecards")
    return {name: ScorecardStore(tmp_path, name) for name in ("shipped", "waiting", "pending")}


def test_a_run_leaves_the_page_that_show_prints(shop):
    page = page_path(shop.host().layout.pages, "shipped")
    assert page.read_text("utf-8") == shop.scorecard("shipped").render("html")


def test_only_changed_and_missing_pages_are_written(stores, tmp_path):
    write_pages(tmp_path, stores, [])
    shipped, waiting = page_path(tmp_path, "shipped"), page_path(tmp_path, "waiting")
    assert set(shipped.parent.iterdir()) == {shipped, waiting}
    untouched = shipped.stat().st_ino

    stores["waiting"].withdraw(stores["waiting"].days()[-1:])
    write_pages(tmp_path, stores, ["waiting"])
    assert shipped.stat().st_ino == untouched
    assert "day 5 of 21" in waiting.read_text("utf-8")
    assert "day 5 of 21" in (tmp_path / "index.html").read_text("utf-8")


def test_pages_go_with_their_scorecards_or_their_experiment(stores, tmp_path):
    write_pages(tmp_path, stores, list(stores))
    stores["waiting"].withdraw(stores["waiting"].days())
    del stores["shipped"]
    write_pages(tmp_path, stores, ["waiting"])
    index = (tmp_path / "index.html").read_text("utf-8")
    assert not list(page_path(tmp_path, "shipped").parent.iterdir())
    assert "shipped" not in index
    assert index.count("No scorecard yet") == 2


@pytest.mark.parametrize("output", ["table", "html"])
def test_an_open_scorecard_outlives_its_withdrawal(stores, output):
    store = stores["waiting"]
    scorecard = Scorecard.open(store, store.days()[-1])
    store.withdraw(store.days())
    assert "conversion" in scorecard.render(output)
    assert "by day" not in scorecard.render(output)
