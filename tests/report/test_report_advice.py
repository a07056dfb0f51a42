"""What each format says beside the figures: what to do, what is awaited, and what the figures rest on."""

import ast
import re

import numpy as np
import pandas as pd
import pytest
from kit.workspaces import result, run, write_config, write_table
from report_company import ARABIC_ARM, CITIES, HEBREW, HEBREW_GOAL, day
from report_words import FOR_PEOPLE, shown, words

from ab_assets.errors import InputError

each_format = pytest.mark.parametrize("output", FOR_PEOPLE)


def index_entry(workspace, name):
    index = (workspace.host().layout.pages / "index.html").read_text()
    return words("<body>" + re.search(rf'<li data-words="{name} .*?</li>', index, re.DOTALL)[0])


def in_order(text, *parts):
    places = [text.index(part) for part in parts]
    return places == sorted(places)


@pytest.mark.parametrize("output", [*FOR_PEOPLE, "index"])
def test_an_overdue_region_comes_first_with_its_day_and_mend(company, output):
    text = index_entry(company, "late") if output == "index" else shown(company, "late", output)
    waiting = f"Waiting for apac since {day(4)} 00:00 UTC"
    assert in_order(text, waiting, f"lacks {day(2)}", "ab-assets run --region apac", "No goal is")
    assert not re.search(r"apac [|\d ]*on time|Keep it running", text)


@pytest.mark.parametrize("output", [*FOR_PEOPLE, "index"])
def test_a_hold_comes_first_with_its_table_day_and_mends(company, output):
    text = index_entry(company, "held") if output == "index" else shown(company, "held", output)
    mends = ("retention", "ab-assets accept --region eu --table refunds")
    assert in_order(text, "Held up in eu", "refunds", day(2), *mends, "significantly better")
    assert "Roll out" not in text


def test_a_thin_day_and_a_bad_file_are_named(tmp_path):
    random = np.random.default_rng(1)
    for number in range(1, 7):
        ids = np.arange(200) + 1000 * number
        units = pd.DataFrame({"id": ids, "variant": np.resize(["a", "b"], 200), "at": f"{day(number)} 09:00"})
        write_table(tmp_path / f"eu/units/{number}.csv", units)
        orders = units.assign(amount=random.gamma(2, 9, 200))[: 3 if number == 3 else 200]
        write_table(tmp_path / f"eu/orders/{number}.csv", orders)
    config = {
        "unit": "id",
        "regions": {"eu": {"data": "eu"}},
        "assignments": {"files": "units/*.csv", "variant": "variant", "time": "at"},
        "sources": {"orders": {"files": "orders/*.csv", "time": "at"}},
        "metrics": {"revenue": {"kind": "mean", "source": "orders", "sum": "amount"}},
        "experiments": {"trial": {"start": day(1), "variants": {"a": 1, "b": 1}, "goals": ["revenue"]}},
    }
    workspace = run(write_config(tmp_path, config), posteriors=True)
    page = workspace.host().layout.pages / "experiments/trial.html"
    for text in (words(page.read_text()), index_entry(workspace, "trial")):
        assert in_order(text, "Waiting for eu since", day(3), "orders", "ab-assets accept", "No goal is")
        assert "on time" not in text

    write_table(tmp_path / "eu/orders/3.csv", units.assign(amount=1, at="soon"))
    with pytest.raises(InputError):
        run(tmp_path, posteriors=True)
    for text in (words(page.read_text()), index_entry(workspace, "trial")):
        assert in_order(text, "Held up in eu", "3.csv", "No goal is")


@each_format
def test_an_earlier_day_does_not_claim_todays_waits(company, output):
    text = shown(company, "held", output, day=day(3))
    assert f"as of {day(3)}" in text
    assert "This is an earlier day" in text
    assert "Held up" not in text


@each_format
def test_several_arms_say_which_to_ship_and_what_to_beware_of(company, output):
    card, text = company.scorecard("four_arms").card, shown(company, "four_arms", output)
    assert [arm["verdict"] for arm in card["arms"].values()] == ["ship", "ship", "stop"]
    assert re.search("ship one_page", text[:200], re.IGNORECASE)
    assert in_order(
        text, "express could ship too", "Stop carousel: load", "Units are split" if output != "table" else "ok:"
    )
    assert all(arm["reason"] in text for arm in card["arms"].values())
    assert text.count("clear; margin 5%") == 2
    assert "Stop carousel" in index_entry(company, "four_arms")


@each_format
def test_a_guardrail_that_is_hurt_in_one_region(company, output):
    text = shown(company, "regional_harm", output)
    assert "Read the caution first." in text
    assert re.search(r"Caution:? In us alone, load \(\+\d+\.\d%\) is significantly worse", text)


@each_format
def test_an_unhealthy_scorecard_shows_each_regions_split_and_recommends_nothing(company, output):
    text = shown(company, "unhealthy", output).partition("The verdict as of each day")[0]
    control, new = company.scorecard("unhealthy", region="us").card["units"].values()
    assert f"{control / (control + new):.1%} / {new / (control + new):.1%}" in text
    assert not re.search(
        r"\b(ship|significantly|roll out|needed|chance)\b|\bbetter\b(?! and worse)", text, re.IGNORECASE
    )


@each_format
def test_adjusted_values_are_those_that_the_lift_compares(company, output):
    spend, text = result(company.scorecard("imbalanced"), "spend"), shown(company, "imbalanced", output)
    control, treatment = spend["control"], spend["treatment"]
    assert treatment["value"] < control["value"]
    assert spend["outcome"] == "better"
    assert re.search(rf"{control['adjusted']:.2f}[ |]+{treatment['adjusted']:.2f}[ |]+\+", text)
    unadjusted = f"{control['value']:.2f} → {treatment['value']:.2f}"
    assert f"djusted from {unadjusted}, with {spend['variance_removed']:.0%} less variance" in text


@each_format
def test_phases_a_window_a_funnel_and_labels(company, output):
    scorecard, text = company.scorecard("shipped"), shown(company, "shipped", output)
    units = pd.concat(pd.read_parquet(path) for path in company.path.parent.glob("*/units.parquet"))
    units = units[units.experiment == "shipped"]
    early = units[units["at"] < day(3)].variant.value_counts()
    assert f"Planned 80.0% / 20.0%: {early['control']:,} / {early['one_page']:,} units" in text
    assert f"planned {(0.8 * early.sum() + 0.5 * (len(units) - early.sum())) / len(units):.1%}" in text
    assert "count most" in text
    assert f"{(units['at'] < day(5)).sum():,} of {len(units):,} units" in text
    funnel = result(scorecard, "checkout")
    steps = zip(("cart", "address", "paid"), funnel["control"]["steps"], funnel["treatment"]["steps"], strict=True)
    pattern = "".join(rf"views where page = '{page}'\D+{a:.2%}\D+{b:.2%}.{{,40}}" for page, a, b in steps)
    assert re.search(pattern, text)
    assert all(label in text for label in ("payments", "web", "Fewer steps, more orders"))


@each_format
def test_assigned_and_entered_units(company, output):
    entered = company.scorecard("triggered").card["units"]["new"]
    text = shown(company, "triggered", output)
    assert f"{entered} entered of 1,000 assigned" in text
    assert re.search(r"trigger:? views where page = 'cart'", text)


@each_format
def test_days_left_a_guardrail_that_is_not_clear_and_futility(company, output):
    card, text = company.scorecard("waiting").card, shown(company, "waiting", output)
    assert f"about {card['units_needed']:,} units: {card['days_left']} more days at this pace, with 15 planned" in text
    assert "not clear" in text
    text = shown(company, "futile", output)
    assert "looks futile" in text
    assert not re.search("Keep it running|more days", text)


@each_format
def test_a_decision_comes_before_the_verdict(company, output):
    text = shown(company, "decided", output)
    assert in_order(text.lower(), "decided: stop", "the supplier withdrew the offer", "the verdict was")
    assert "ab-assets decide" not in text


def test_markdown_isolates_names_and_holds_every_segment(company):
    assert f"In \u2067{ARABIC_ARM}\u2069, \u2067{HEBREW_GOAL}\u2069 (+" in company.scorecard(HEBREW).render("markdown")
    text = company.scorecard("four_arms").render("markdown")
    assert all(f"| {city} |" in text for city in CITIES)
    assert "The 12 largest of" in company.scorecard("four_arms").render("table")


def test_rows_hold_the_new_fields(company):
    frame = company.scorecard("four_arms").to_pandas().query("metric == 'load' and segment.isna()")
    assert list(frame.arm_verdict) == ["ship", "ship", "stop"]
    assert list(frame.clear) == [True, True, False]
    assert (set(frame.winner), set(frame.margin)) == ({"one_page"}, {0.05})
    assert frame.cautions.str.contains("Stop carousel").all()

    scorecard = company.scorecard("triggered")
    row = scorecard.to_pandas().iloc[0]
    assert (row.control_assigned, row.treatment_assigned) == (1000, 1000)
    assert ast.literal_eval(row.treatment_steps) == result(scorecard, "checkout")["treatment"]["steps"]
    scorecard = company.scorecard("waiting")
    row, spend = scorecard.to_pandas().iloc[-1], result(scorecard, "spend")
    assert (row.control_adjusted, row.variance_removed) == (spend["control"]["adjusted"], spend["variance_removed"])
    assert (row.days_left, row.futile) == (scorecard.card["days_left"], False)


@each_format
def test_the_banner_and_the_table_write_a_figure_alike(tmp_path, output):
    wobble = np.resize([-1, -1, 1, 1], 4000)
    treated = np.arange(4000) % 2
    units = {"id": range(4000), "variant": treated, "size": 1000 + 0.3 * treated + wobble}
    write_table(tmp_path / "units.csv", pd.DataFrame(units).eval("bought = (id % 100 == 1) * 1"))
    config = {
        "unit": "id",
        "regions": {"eu": {"data": "."}},
        "assignments": {"files": "units.csv", "variant": "variant"},
        "metrics": {"size": {"kind": "mean", "sum": "size"}, "bought": {"kind": "proportion", "where": "bought > 0"}},
        "experiments": {"trial": {"start": day(1), "variants": {"0": 1, "1": 1}, "goals": ["size", "bought"]}},
    }
    banner, _, table = shown(run(write_config(tmp_path, config)), "trial", output).partition("significantly better")
    assert "size (+0.03%) and bought (+2.00 pp)" in banner
    assert re.search(r"\+0\.03% .* \+2\.00 pp", table)


def test_a_percentile_of_whole_numbers_says_why_its_lift_is_not_the_ratio_of_its_values(tmp_path):
    treated = np.arange(4000) % 2
    visits = np.where(np.arange(4000) < np.where(treated, 1960, 2040), 14, 15)
    write_table(tmp_path / "units.csv", pd.DataFrame({"id": range(4000), "variant": treated, "visits": visits}))
    config = {
        "unit": "id",
        "regions": {"eu": {"data": "."}},
        "assignments": {"files": "units.csv", "variant": "variant"},
        "metrics": {"visits": {"kind": "percentile", "at": 50, "sum": "visits"}},
        "experiments": {"trial": {"start": day(1), "variants": {"0": 1, "1": 1}}},
    }
    workspace = run(write_config(tmp_path, config))
    assert result(workspace.scorecard("trial"), "visits")["lift"] < 0.5 / 14
    assert re.search("visits 14 15 .*lift is between interpolated", shown(workspace, "trial", "html"))
