"""The pages in Chromium."""

import shutil

import pytest
from kit.workspaces import result
from playwright.sync_api import sync_playwright
from report_scenes import HOSTILE, HOSTILE_EXPERIMENT

from ab_assets.report.pages import page_path
from ab_assets.report.text import printable

WIDTHS = (1280, 920, 360)
QUIET = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
]


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def visit(browser):
    """Opens a file at each width. The test fails on any console message, or any request but for a page."""
    page, faults = browser.new_page(), []
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", faults.append)
    page.on("request", lambda request: request.is_navigation_request() or faults.append(request.url))

    def opened(path):
        page.goto(path.as_uri())
        page.evaluate("document.querySelectorAll('details').forEach(details => details.open = true)")
        for width in WIDTHS:
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.locator("script, img").count() == 0
        return page

    yield opened
    page.close()
    assert faults == []


def saved(folder, html):
    (folder / "page.html").write_text(html, "utf-8")
    return folder / "page.html"


@pytest.mark.parametrize("experiment", ["shipped", "waiting", "stopped", "unhealthy", "degenerate", "empty"])
def test_a_page_opens_with_its_verdict_on_the_first_screen(shop, visit, experiment):
    verdict = visit(page_path(shop.host().layout.pages, experiment)).locator("#verdict")
    assert shop.scorecard(experiment).card["reason"] in verdict.inner_text()
    assert verdict.bounding_box()["y"] < 200


def test_a_regional_page(shop, visit, tmp_path):
    page = visit(saved(tmp_path, shop.scorecard("shipped", region="eu").render("html")))
    assert "Region eu alone" in page.inner_text("header")
    assert page.locator("#by-region, #posteriors").count() == 0


def test_a_crowded_page(crowded, visit, tmp_path):
    page = visit(saved(tmp_path, crowded.render("html")))
    assert page.locator(".metrics tbody tr").count() == 20 * 3
    assert page.locator("#by-region tbody tr").count() == 20 * 3 * 21


def test_the_index_leads_to_a_page_where_hostile_names_are_text(shop, visit):
    pages = shop.host().layout.pages
    page = visit(pages / "index.html")
    assert (page.locator(".index li").count(), page.locator(".index a").count()) == (8, 7)
    page.get_by_role("link", name=HOSTILE_EXPERIMENT).click()
    page.wait_for_url(page_path(pages, HOSTILE_EXPERIMENT).as_uri())
    assert page.title().startswith(HOSTILE_EXPERIMENT)
    page = visit(page_path(pages, HOSTILE_EXPERIMENT))
    assert page.locator(".arms b").all_text_contents() == [printable(name) for name in HOSTILE]
    assert page.locator("i, code b").count() == 0


def test_bars_are_to_scale_and_differ_in_shape_as_well_as_colour(shop, visit):
    page = visit(page_path(shop.host().layout.pages, "shipped"))
    won = result(shop.scorecard("shipped"), "conversion", "one_page")
    reach = float(page.locator(".metrics .axis span").nth(2).inner_text().rstrip("%")) / 100
    line = page.locator(".metrics .better .interval")
    ends = [(float(line.get_attribute(end).rstrip("%")) / 50 - 1) * reach for end in ("x1", "x2")]
    assert ends == pytest.approx([won["lift_low"], won["lift_high"]], abs=1e-3)

    look = "mark => [mark.tagName, getComputedStyle(mark).fill]"
    better, worse, level = (
        page.locator(f".metrics .mark{which}").first.evaluate(look) for which in (".better", ":not(circle)", ".open")
    )
    assert page.locator(".metrics tr.worse path.mark").count() == 1
    assert better[0] != worse[0]
    assert len({better[1], worse[1], level[1]}) == 3


def test_a_notebook_and_its_scorecard_keep_their_own_styles(shop, visit, tmp_path):
    notebook = "<!doctype html><style>table { display: none !important }</style><h1>Notes</h1>"
    size = "heading => getComputedStyle(heading).fontSize"
    before = visit(saved(tmp_path, notebook)).locator("h1").evaluate(size)
    page = visit(saved(tmp_path, notebook + shop.scorecard(HOSTILE_EXPERIMENT)._repr_html_()))
    assert page.locator("h1").evaluate(size) == before
    assert page.frame_locator("iframe").locator("#regions table").is_visible()
    assert page.frame_locator("iframe").locator("h1").inner_text() == HOSTILE_EXPERIMENT
