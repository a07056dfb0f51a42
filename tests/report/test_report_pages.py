"""The folder of pages that a run keeps."""

import json
import re
import shutil

import numpy as np
import pandas as pd
import pytest
from kit.workspaces import result, run, write_config, write_table
from report_company import day
from report_words import words

from ab_assets.errors import InputError
from ab_assets.report.pages import page_path, site
from ab_assets.report.scorecard import Scorecard
from ab_assets.scorecard.merge import Merge
from ab_assets.scorecard.standings import standings_of
from ab_assets.scorecard.store import ScorecardStore


def read(workspace, path):
    return (workspace.host().layout.pages / path).read_text("utf-8")


def test_show_prints_the_runs_page_without_its_links(company):
    page, alone = read(company, "experiments/shipped.html"), company.scorecard("shipped").render("html")
    assert words(alone) == words(page).removeprefix("Experiments ").replace(" Data: CSV JSON", "")
    assert {address[0] for address in re.findall(r'<a href="(.+?)"', alone)} == {"#"}
    assert not re.search(r"src=|url\(|<script|stylesheet", alone)


def test_a_pages_data_is_what_show_prints(company):
    scorecard = company.scorecard("decided")
    assert read(company, "experiments/decided.csv") == scorecard.render("csv")
    assert json.loads(read(company, "experiments/decided.json")) == scorecard.to_dict()


def test_a_regions_page_has_the_regions_own_figures(company):
    own, text = (
        company.scorecard("regional_harm", region="us"),
        words(read(company, "experiments/regional_harm/regions/us.html")),
    )
    load = result(own, "load")
    assert own.card["reason"] in text
    assert f"{load['lift_low']:+.1%} to {load['lift_high']:+.1%}" in text
    assert "The global verdict is ship." in text


def test_a_withheld_regions_page_has_no_figures(shop):
    text = words(read(shop, "experiments/degenerate/regions/us.html"))
    assert "They stay in the region" in text
    assert "conversion" not in text


def test_an_earlier_days_page_has_that_days_figures(company):
    earlier, text = company.scorecard("shipped", day(4)), words(read(company, f"experiments/shipped/{day(4)}.html"))
    assert earlier.card["reason"] in text
    assert f"{result(earlier, 'conversion')['control']['value']:.2%}" in text


def test_a_metrics_page_has_its_definition_and_its_effect_in_each_experiment(company):
    text = words(read(company, "metrics/conversion.html"))
    assert "The share of users who ordered. {kind: proportion, where: bought > 0" in text
    assert f"held goal · held, {day(6)}" in text
    for name, variant in (("shipped", "one_page"), ("four_arms", "express")):
        assert f"{result(company.scorecard(name), 'conversion', variant)['lift']:+.1%}" in text.partition(name)[2]


class Team:
    """Two regions, a running experiment and one that has ended, each with a metric of its own."""

    def __init__(self, folder):
        self.folder, self.pages = folder, folder / ".ab/global/pages"
        usual = {"start": day(1), "variants": {"a": 1, "b": 1}, "metrics": []}
        self.config = {
            "unit": "id",
            "regions": {region: {"data": region, "due": "30d"} for region in ("eu", "us")},
            "assignments": {"files": "*.csv", "variant": "variant", "time": "at", "experiment": "experiment"},
            "metrics": {name: {"kind": "mean", "sum": "spend"} for name in ("spend", "revenue")},
            "experiments": {
                "running": usual | {"goals": ["spend"]},
                "ended": usual | {"end": day(2), "goals": ["revenue"]},
            },
        }
        for number in (1, 2, 3):
            self.deliver(number)
        self.run()

    def deliver(self, number):
        for place, region in enumerate(("eu", "us")):
            treated = np.arange(200) % 2
            units = {
                "id": np.arange(200) + 1000 * number + 500 * place,
                "variant": np.where(treated, "b", "a"),
                "experiment": np.repeat(["running", "ended"], 100),
                "at": f"{day(number)} 09:00",
                "spend": np.random.default_rng([number, place]).normal(20 + 3 * treated, 4),
            }
            write_table(self.folder / region / f"{number}.csv", pd.DataFrame(units))
            (self.folder / region / "_COMPLETE").write_text(day(number))

    def files(self):
        return {path.relative_to(self.pages).as_posix(): path.stat().st_ctime_ns for path in self.pages.rglob("*.*")}

    def run(self):
        """Returns the files that it wrote."""
        before = self.files()
        self.workspace = run(write_config(self.folder, self.config), posteriors=True)
        return {path for path, _ in self.files().items() - before.items()}

    def text(self, path):
        return words((self.pages / path).read_text())

    def assert_whole(self):
        """Each file is what it would be if it were made now, and each link leads to one."""
        pages = list(site(list(standings_of(Merge(self.workspace.host())).values())))
        assert {page.path for page in pages} == self.files().keys()
        for page in pages:
            made, path = page.render(), self.pages / page.path
            assert path.read_bytes() == (made if isinstance(made, bytes) else made.encode()), page.path
            for link in re.findall(r'<a href="([^"#]+)', path.read_text()):
                assert (path.parent / link).is_file(), link


@pytest.fixture
def team(tmp_path):
    return Team(tmp_path)


def test_one_more_day_rewrites_only_what_changed(team):
    assert team.run() == set()
    team.deliver(4)
    newest = (".html", ".csv", ".json", f"/{day(3)}.html", "/regions/eu.html", "/regions/us.html")
    assert team.run() == {"index.html", "metrics/spend.html", *(f"experiments/running{end}" for end in newest)}
    team.assert_whole()


def test_the_next_run_mends_a_deleted_page_and_drops_a_removed_experiment(team):
    page_path(team.pages, "running").unlink()
    (team.pages / "metrics/spend.html").write_text("<html>")
    assert team.run() == {"experiments/running.html", "metrics/spend.html"}
    del team.config["experiments"]["ended"]
    assert team.run() == {"index.html"}
    assert not re.search("ended|revenue", team.text("index.html") + str(team.files()))
    team.assert_whole()


def test_pages_follow_labels_edits_decisions_and_faults(team):
    team.config["experiments"]["running"] |= {"owner": "growth"}
    team.config["metrics"]["spend"] |= {"description": "What was paid."}
    team.run()
    team.assert_whole()
    assert "What was paid." in team.text("metrics/spend.html")

    team.config["metrics"]["revenue"]["sum"] = "-spend"
    team.run()
    team.assert_whole()
    assert all("changed from ship to stop" in team.text(path) for path in ("experiments/ended.html", "index.html"))

    team.workspace.decide("ended", "stop", why="It costs money")
    team.config["metrics"]["revenue"]["sum"] = "2 * spend"
    team.config["experiments"]["running"]["metrics"] = ["revenue"]
    team.run()
    team.assert_whole()
    assert "sum: -spend" in team.text("experiments/ended.html")
    assert re.search(
        r"sum: 2 \* spend.* ended goal · decided, \S+ · defined otherwise", team.text("metrics/revenue.html")
    )

    del team.config["experiments"]["ended"]
    team.config["experiments"]["running"]["goals"] = ["spnd"]
    with pytest.raises(InputError):
        team.run()
    team.assert_whole()
    assert re.search("Held up.* spnd.* Decided: stop ended It costs money", team.text("index.html"))


@pytest.mark.parametrize("output", ["table", "html"])
def test_an_open_scorecard_outlives_its_withdrawal(shop, tmp_path, output):
    shutil.copytree(shop.host().layout.global_store / "scorecards", tmp_path / "scorecards")
    store = ScorecardStore(tmp_path, "stopped")
    scorecard = Scorecard.open(store, store.days()[-1])
    store.withdraw(store.days())
    assert "conversion" in scorecard.render(output)
    assert not re.search("(Lift|Trend) by day", scorecard.render(output))
