import csv
import io
import json
import re
from pathlib import Path

import pandas as pd
import pytest
from kit.workspaces import REPOSITORY, cli, result, run, write_config, write_table
from markdown_it import MarkdownIt
from report_scenes import HOSTILE, HOSTILE_EXPERIMENT
from report_words import FOR_PEOPLE, words
from rich.cells import cell_len

from ab_assets import figures
from ab_assets.errors import InputError
from ab_assets.report.scorecard import Scorecard
from ab_assets.report.text import printable

EXPERIMENTS = ("shipped", "waiting", "stopped", "unhealthy", "degenerate", "empty")


@pytest.mark.parametrize("experiment", EXPERIMENTS)
@pytest.mark.parametrize(("day", "region"), [(None, None), ("2026-03-01", None), (None, "us")])
def test_every_scorecard_renders_with_its_reason_and_notes(shop, experiment, day, region):
    scorecard = shop.scorecard(experiment, day, region)
    assert json.loads(scorecard.render("json")) == scorecard.to_dict()
    notes = {r["note"] for r in scorecard.card["results"] if r["note"] and not r["segment"]}
    for output in FOR_PEOPLE:
        text = words(scorecard.render(output), output)
        assert all(sentence in text for sentence in (scorecard.card["reason"], *notes))
        assert not re.search(r"\b(None|nan|inf)\b", text)


@pytest.mark.parametrize(
    ("output", "parts"),
    [
        (
            "table",
            ["SHIP", "\nRegions", "\nHealth", "\nMetrics", "\nBy region", "\nSegments", "\nPosteriors", "by day"],
        ),
        ("markdown", [": ship", "# Regions", "# Health", "# Metrics", "# By region", "# Segments", "# Posteriors"]),
        (
            "html",
            [f'id="{name}"' for name in ("verdict", "regions", "health", "metrics", "by-region", "segments")]
            + [f'id="{name}"' for name in ("posteriors", "trend", "sources")],
        ),
    ],
)
def test_order(shop, output, parts):
    text = shop.scorecard("shipped").render(output)
    places = [text.index(part) for part in [*parts, "Made on"]]
    assert places == sorted(places)


@pytest.mark.parametrize("output", FOR_PEOPLE)
def test_the_figures_are_the_stored_ones(shop, output):
    scorecard = shop.scorecard("shipped")
    won, level = result(scorecard, "conversion", "one_page"), result(scorecard, "spend", "one_page")
    text = scorecard.render(output)
    assert f"{won['control']['value']:.2%}" in text
    assert f"{won['lift_low']:+.1%} to {won['lift_high']:+.1%}" in text
    assert f"could detect ±{level['detectable_lift']:.1%}" in text
    assert text.count("could detect") == sum(
        not r["outcome"] and not r["segment"] and r["role"] != "guardrail" for r in scorecard.card["results"]
    )
    assert "5 h late" in text
    assert all(f"< {figures.number(r['threshold'], 2)}" in words(text, output) for r in (won, level))
    assert "(missing)" in text
    assert "left out" in shop.scorecard("degenerate").render(output)


@pytest.mark.parametrize("output", FOR_PEOPLE)
def test_an_unsound_posterior_shows_no_figures(shop, output):
    sound = shop.scorecard("waiting")
    card = sound.to_dict()
    for metric in ("conversion", "by_day"):
        result(card, metric)["posterior"] |= {"sound": False, "note": "chains disagree"}
    unsound = Scorecard(sound.store, card, sound.sources)
    assert "chance that" in sound.render(output)
    assert "chance that" not in unsound.render(output)
    assert "chains disagree" in unsound.render(output)
    assert unsound.to_pandas()["prob_better"].isna().all()


@pytest.mark.parametrize("output", FOR_PEOPLE)
def test_a_paired_posterior_and_a_withheld_chance(shop, output):
    scorecard = shop.scorecard("waiting")
    assert result(scorecard, "by_day")["posterior"]["model"] == "paired"
    assert "Rate (paired by day)" in words(scorecard.render(output), output)

    card = scorecard.to_dict()
    for metric in ("conversion", "by_day"):
        result(card, metric)["posterior"] |= {"prob_better": None, "note": "the prior would decide"}
    text = words(Scorecard(scorecard.store, card, scorecard.sources).render(output), output)
    assert "Not shown: the prior would decide." in text
    assert "chance that" not in text


def test_a_ratios_posterior_is_labelled_as_the_average_batchs(shop):
    posteriors = shop.scorecard("degenerate").render("table").partition("\nPosteriors")[2]
    assert re.search(r"conversion: .*\n +Rate ", posteriors)
    assert re.search(r"hit_rate: .*\n +Average batch's rate \(by unit\)", posteriors)


def test_the_table_fits_80_columns_and_loses_no_metric(crowded):
    text = crowded.render("table")
    assert max(map(cell_len, text.splitlines())) <= 80
    assert all(len(re.findall(rf"metric_{number}\b", text)) == 1 for number in range(18))
    assert len(re.findall(r"^    b +[\d.,]+ +[\d.,]+ ", text, re.MULTILINE)) == 20


def test_terminal_bars_lie_on_the_side_of_their_effect(shop):
    assert re.search(r"one_page .* │ +─*●─* +<0\.0001", shop.scorecard("shipped").render("table"))
    assert re.search(r"conversion .*○─*┼", shop.scorecard("degenerate").render("table"))


def test_colour_only_on_a_terminal(shop, monkeypatch):
    for name in ("NO_COLOR", "FORCE_COLOR", "TTY_COMPATIBLE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("TERM", "xterm")
    assert "\x1b" not in shop.scorecard("shipped").render("table")
    monkeypatch.setenv("FORCE_COLOR", "1")
    assert "\x1b[1;32mSHIP" in shop.scorecard("shipped").render("table")


def test_csv_and_pandas_hold_every_result_at_full_precision(shop):
    scorecard = shop.scorecard("degenerate")
    results, frame = scorecard.card["results"], scorecard.to_pandas()
    read = pd.read_csv(io.StringIO(scorecard.render("csv")), engine="pyarrow")
    assert list(read) == list(frame)
    for table in (read, frame):
        table = table.astype(object).where(table.notna(), None)
        for key in ("metric", "diff", "p", "lift_low", "note"):
            assert list(table[key]) == [r[key] for r in results]
        assert list(table["control_value"]) == [r["control"]["value"] for r in results]
        assert list(table["threshold"]) == [r["threshold"] for r in results]
        assert list(table["clear"]) == [r["clear"] for r in results]
    assert read["control_value"].min() < 0
    assert shop.scorecard("empty").to_pandas()["p"].dtype == float


def test_hostile_names_in_the_terminal_and_json(shop):
    scorecard = shop.scorecard(HOSTILE_EXPERIMENT)
    text = scorecard.render("table")
    assert all(printable(name) in text for name in [*HOSTILE, "<i>m</i>|[bold]"])
    assert "\x1b" not in text + scorecard.render("json") + repr(scorecard)


def test_hostile_names_in_csv(shop):
    scorecard = shop.scorecard(HOSTILE_EXPERIMENT)
    rows = list(csv.DictReader(scorecard.render("csv").splitlines()))
    assert len(rows) == len(scorecard.card["results"])
    expected = {"'" * (name[0] in "=@") + printable(name) for name in HOSTILE}
    assert {row["segment_value"] for row in rows} - {"(other)"} == {*expected, "-5", ""}
    assert set(scorecard.to_pandas()["variant"]) == set(HOSTILE[1:])


def test_hostile_names_in_markdown(shop):
    scorecard = shop.scorecard(HOSTILE_EXPERIMENT)
    tokens = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(scorecard.render("markdown"))
    inline = [token.children for token in tokens if token.type == "inline"]
    assert {child.type for children in inline for child in children} == {"text", "strong_open", "strong_close"}
    assert "html_block" not in {token.type for token in tokens}
    assert {printable(name) for name in HOSTILE} <= {"".join(c.content for c in children) for children in inline}


def test_markdown_leaves_out_columns_with_nothing_to_say(shop):
    text = shop.scorecard("stopped").render("markdown")
    assert "| Metric | Control | Treatment | Lift | 95% interval | p | Needed | Result |" in text


def test_repr_and_unknown_format(shop):
    assert repr(shop.scorecard("waiting", region="eu")) == "<Scorecard 'waiting', eu, 2026-03-06: wait>"
    with pytest.raises(InputError, match="table, json, csv, markdown, html"):
        shop.scorecard("waiting").render("pdf")


@pytest.mark.parametrize(("output", "library"), [("table", {"rich.console"}), ("html", {"jinja2"}), ("csv", set())])
def test_show_imports_only_what_its_format_needs(shop, output, library):
    done = cli(Path(shop.path).parent, "show", "shipped", "--format", output, PYTHONPROFILEIMPORTTIME="1")
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert imported & {"pandas", "jax", "duckdb", "dagster", "matplotlib", "jinja2", "rich.console"} == library
    assert done.stdout == shop.scorecard("shipped").render(output).rstrip("\n") + "\n"


def test_the_manual_names_every_field(shop):
    scorecard = shop.scorecard("shipped")
    card, first = scorecard.card, scorecard.card["results"][0]
    parts = [card, card["levels"], card["health"], *card["health"].values(), card["by_region"][0]]
    fields = {key for part in [*parts, first, first["control"], first["by_region"][0]] for key in part}
    manual = "".join((REPOSITORY / "docs" / f"{page}.md").read_text() for page in ("scorecards", "designs"))
    assert fields - set(re.findall(r"`(\w+)`", manual)) == set()


@pytest.mark.parametrize("output", FOR_PEOPLE)
def test_one_day_of_summaries_without_goals(tmp_path, output):
    rows = [("e", "2026-03-01", "m", "a", 100, -10, 3), ("e", "2026-03-01", "m", "b", 100, -5, 3)]
    write_table(
        tmp_path / "jp.csv",
        pd.DataFrame(rows, columns=["experiment", "day", "metric", "variant", "units", "mean", "sd"]),
    )
    experiments = {"e": {"start": "2026-03-01", "variants": {"a": 1, "b": 1}}}
    config = {
        "regions": {"jp": {"summaries": "jp.csv"}},
        "metrics": {"m": {"kind": "mean"}},
        "experiments": experiments,
    }
    text = run(write_config(tmp_path, config)).scorecard("e").render(output)
    assert "+50.0%" in text
    assert not re.search("By region|by day|Segments|Posteriors|None", words(text, output))
