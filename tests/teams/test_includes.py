"""Several teams in one workspace: their own files, and mistakes that stop only their own experiments."""

import json

import pytest
from kit import shop, teams
from kit.workspaces import cli, result, run, write_config

from ab_assets import InputError, Workspace

THEIRS = """\
metrics:
  orders: {kind: mean, source: orders, count: "*"}
experiments:
  theirs:
    start: 2026-03-01
    end: 2026-03-04
    variants: {a: 1, b: 1}
    goals: [orders]
"""


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "teams").mkdir()
    (tmp_path / "teams/search.yaml").write_text(THEIRS)
    return teams.company(tmp_path, teams.config(["eu"], include=["teams/*.yaml"]))


def test_included_files_give_what_one_file_would(folder, tmp_path_factory):
    settings = teams.config(["eu"])
    settings["metrics"]["orders"] = {"kind": "mean", "source": "orders", "count": "*"}
    settings["experiments"]["theirs"] = settings["experiments"]["trial"] | {"goals": ["orders"]}
    whole, split = run(teams.company(tmp_path_factory.mktemp("whole"), settings)), run(folder)
    for name in ("trial", "theirs"):
        assert split.scorecard(name).to_dict() == whole.scorecard(name).to_dict()


def test_a_workspace_follows_its_included_files(folder):
    workspace = Workspace(folder)
    (folder / "teams/search.yaml").write_text(THEIRS.replace("theirs", "renamed"))
    assert list(workspace.host().experiments) == ["trial", "renamed"]
    (folder / "teams/ads.yaml").write_text("experiments: {ads: {start: 2026-03-01, variants: {a: 1, b: 1}}}")
    assert list(workspace.host().experiments) == ["trial", "ads", "renamed"]


@pytest.mark.parametrize(
    ("wrong", "right", "message"),
    [
        ("varaints", "variants", r"search.yaml, line 7: experiments.theirs.varaints: .*Did you mean `variants`"),
        ("[ordres]", "[orders]", r"search.yaml, line 8: experiments.theirs.goals: there is no metric `ordres`"),
        ("kind: maen", "kind: mean", r"search.yaml, line 2: metrics.orders.kind: there is no kind `maen`"),
        ("{a: 1, b: 1", "{a: 1, b: 1}", r"search.yaml, line \d: not valid YAML"),
        ("experimets:", "experiments:", r"search.yaml, line 3: .*Did you mean `experiments`"),
        ("timezone: UTC\nmetrics:", "metrics:", r"search.yaml, line 1: timezone: .*Move this key to ab.yaml"),
        ("  revenue: {", "  orders: {", r"search.yaml, line 2: metrics.revenue: .*also defined in .*ab.yaml, line \d+"),
    ],
)
def test_a_typo_in_another_teams_file_stops_only_their_experiment(folder, wrong, right, message):
    (folder / "teams/search.yaml").write_text(THEIRS.replace(right, wrong))
    with pytest.raises(InputError, match=message):
        run(folder)
    workspace = Workspace(folder)
    assert workspace.scorecard("trial").to_dict()["verdict"] == "ship"
    assert "search.yaml" in json.dumps(workspace.status())
    with pytest.raises(InputError, match=message):
        workspace.scorecard("theirs")
    (folder / "teams/search.yaml").write_text(THEIRS)
    assert run(folder).scorecard("theirs").to_dict()["day"] == "2026-03-04"


def test_scorecards_outlast_a_typo_and_show_goes_on(folder):
    before = run(folder, posteriors=True).scorecard("theirs").to_dict()
    (folder / "teams/search.yaml").write_text(THEIRS.replace("goals", "gaols"))
    with pytest.raises(InputError, match="gaols"):
        run(folder, posteriors=True)
    assert "revenue" in cli(folder, "show", "trial").stdout
    assert Workspace(folder).status()["experiments"]["theirs"]["merged_through"] == "2026-03-04"
    (folder / "teams/search.yaml").write_text(THEIRS)
    assert run(folder).scorecard("theirs").to_dict() == before


def test_of_two_teams_that_define_one_metric_neither_is_guessed_to_be_right(folder):
    (folder / "teams/ads.yaml").write_text("metrics: {orders: {kind: proportion, source: orders}}")
    host = Workspace(folder).host()
    assert list(host.experiments) == ["trial"]
    assert list(host.experiments["trial"].metrics) == ["revenue"]
    assert "search.yaml, line 2: metrics.orders: this is also defined in" in host.faulty_experiments["theirs"]
    assert "ads.yaml, line 1" in host.faulty_experiments["theirs"]


def test_a_mistake_in_a_metric_that_is_only_shown_stops_no_experiment(tmp_path):
    settings = teams.config(["eu"])
    settings["metrics"]["broken"] = {"kind": "mean", "source": "odrers", "sum": "amount"}
    trial = settings["experiments"]["trial"]
    settings["experiments"] |= {"listed": trial | {"metrics": ["broken"]}, "guarded": trial | {"guardrails": "broken"}}
    with pytest.raises(InputError, match=r"metrics.broken.source: there is no source `odrers`"):
        run(teams.company(tmp_path, settings))
    verdicts = {name: each["verdict"] for name, each in Workspace(tmp_path).status()["experiments"].items()}
    assert verdicts == {"trial": "ship", "listed": "ship", "guarded": None}


@pytest.mark.parametrize("sql", ["amont", "amount +", "no_such_function(amount)"])
def test_sql_that_fails_in_a_metric_that_is_only_shown_stops_no_experiment(folder, sql):
    (folder / "teams/search.yaml").write_text(THEIRS.replace('count: "*"', f'sum: "{sql}"'))
    for _ in range(2):
        with pytest.raises(InputError, match=r"metrics.orders"):
            run(folder, posteriors=True)
    workspace = Workspace(folder)
    card, status = workspace.scorecard("trial").to_dict(), workspace.status()
    assert (card["verdict"], card["day"], result(card, "orders")["diff"]) == ("ship", "2026-03-04", None)
    assert "eu cannot supply this metric" in result(card, "orders")["note"]
    assert status["experiments"]["theirs"]["merged_through"] is None
    assert "metrics.orders" in status["regions"]["eu"]["problems"][0]

    (folder / "teams/search.yaml").write_text(THEIRS)
    assert result(run(folder).scorecard("trial"), "orders")["control"]["value"] == 1


@pytest.mark.parametrize(
    ("pattern", "faulty"), [("taems/*.yaml", True), ("teams/a.yaml", True), ("teams/*.yml", False)]
)
def test_a_path_that_is_not_there_is_reported(folder, pattern, faulty):
    faults = Workspace(write_config(folder, teams.config(["eu"], include=pattern))).status()["problems"]
    assert [f"no file matches {pattern}" in fault for fault in faults] == [True] * faulty


def test_labels_reach_the_standing_and_recompute_nothing(folder):
    run(folder)
    card = folder / f".ab/global/scorecards/theirs/{shop.day(3)}.json"
    written = card.stat().st_mtime_ns
    labelled = THEIRS.replace('"*"}', '"*", description: Orders placed}') + "    owner: search\n    tags: [ranking]\n"
    (folder / "teams/search.yaml").write_text(labelled)
    labels = run(folder).scorecard("theirs").standing.labels
    assert (labels.owner, labels.tags, labels.descriptions) == ("search", ("ranking",), {"orders": "Orders placed"})
    assert card.stat().st_mtime_ns == written
