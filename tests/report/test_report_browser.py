"""The pages in Chromium."""

import re
import shutil
from urllib.parse import urldefrag

import pytest
from kit.workspaces import result
from playwright.sync_api import sync_playwright
from report_company import ARABIC_ARM, CITIES, HEBREW, HEBREW_GOAL, SHOWN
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
    page, faults = browser.new_page(offline=True), []
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", faults.append)
    page.on("request", lambda request: request.is_navigation_request() or faults.append(request.url))

    def opened(path, widths=WIDTHS, unfold=True):
        page.goto(path if isinstance(path, str) else path.as_uri())
        if unfold:
            page.evaluate("document.querySelectorAll('details').forEach(details => details.open = true)")
        for width in widths:
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") <= width, page.url
        assert page.locator("script, img").count() == page.url.endswith("/pages/index.html")
        return page

    yield opened
    page.close()
    assert faults == []


def saved(folder, html):
    (folder / "page.html").write_text(html, "utf-8")
    return folder / "page.html"


@pytest.mark.parametrize("experiment", ["shipped", "stopped", "unhealthy", "degenerate", "empty"])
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
    assert page.locator(".metrics .effect").count() == 20 * 3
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


LINKS = "() => [[...document.links].map(link => link.href), [...document.querySelectorAll('[id]')].map(own => own.id)]"


def test_a_crawl_of_40_experiments_finds_every_file_and_no_dead_link(company, visit):
    folder = company.host().layout.pages
    files = {path.as_uri() for path in folder.rglob("*.*")}
    reached, anchors, wanted = {(folder / "index.html").as_uri()}, set(), set()
    queue = list(reached)
    while queue:
        address = queue.pop()
        # Each page starts at the width at which the last one ended, which saves a layout.
        links, ids = visit(address, (1280, 360)[:: 1 if len(queue) % 2 else -1]).evaluate(LINKS)
        assert len(ids) == len(set(ids)), address
        anchors |= {f"{address}#{name}" for name in ids}
        wanted |= {link for link in links if "#" in link}
        new = {urldefrag(link).url for link in links} - reached
        assert new <= files, address
        reached |= new
        queue += [link for link in new if link.endswith(".html")]
    assert reached == files
    assert wanted <= anchors
    assert len(company.host().experiments) == 40


def page_of(company, experiment):
    return page_path(company.host().layout.pages, experiment)


@pytest.mark.parametrize(
    ("experiment", "step"),
    [
        ("shipped", "Roll out one_page."),
        ("four_arms", "Roll out one_page."),
        ("waiting", "Keep it running."),
        ("futile", "Consider ending it early."),
        ("late", "Get the missing days in"),
        ("held", "Mend what holds it up"),
        ("unhealthy", "Mend the fault first."),
    ],
)
def test_a_phones_first_screen_says_what_to_do(company, visit, experiment, step):
    page = visit(page_of(company, experiment))
    assert step in page.inner_text(".step")
    for box in (part.bounding_box() for part in page.locator("#waits, .step, #cautions").all()):
        assert box["y"] + box["height"] < 800


def test_the_index_puts_what_needs_action_first_and_finds_by_name_owner_or_tag(company, visit):
    page = visit(company.host().layout.pages / "index.html")

    def found(words):
        page.fill("#find", words)
        return page.locator(".index li:visible h3 a").all_inner_texts()

    listed = found("")
    assert listed[:3] == ["held", "unhealthy", "late"]
    assert listed.index("four_arms") < listed.index("futile") < listed.index("waiting") < listed.index("decided")
    assert found("FOUR") == ["four_arms"]
    assert found("growth") == ["futile", "waiting", "decided"]
    assert found("checkout") == ["held", "shipped"]
    assert found("payments web") == ["shipped"]
    assert found(HEBREW) == [HEBREW]
    assert found("no such thing") == []
    assert page.locator("#nothing").is_visible()


def test_the_index_reads_without_its_script(company, browser):
    page = browser.new_page(java_script_enabled=False, offline=True)
    page.goto((company.host().layout.pages / "index.html").as_uri())
    assert page.locator(".index li:visible").count() == 40
    assert page.locator("#find").is_hidden()
    page.close()


def test_earlier_days_regions_metrics_and_the_index_are_a_click_away(company, visit):
    for link, heading in [
        ("#days a >> nth=1", "day 2 of 6"),
        ("#regions a >> text=us", "Region us alone"),
        ("#metrics a >> text=conversion", "A metric of"),
        (".crumbs a", "Experiments"),
    ]:
        page = visit(page_of(company, "shipped"), ())
        with page.expect_navigation():
            page.click(link)
        assert heading in page.inner_text("header")


def test_four_arms_and_25_metrics_on_a_phone_and_in_print(company, visit):
    page = visit(page_of(company, "four_arms"), (360,), unfold=False)
    assert page.evaluate("document.documentElement.scrollHeight") < 15 * 800
    assert page.locator("#metric-1 th").all_inner_texts() == ["conversion goal", "one_page", "express", "carousel"]
    assert page.locator("#metric-25").is_hidden()
    page.click(f".chips >> text={SHOWN[-1]}")
    assert abs(page.locator("#metric-25").bounding_box()["y"]) < 100

    page = visit(page_of(company, "four_arms"), (), unfold=False)
    hidden = "[...document.querySelectorAll('tbody tr, figure')].filter(own => !own.checkVisibility()).length"
    assert page.evaluate(hidden) > 1000
    page.emulate_media(media="print")
    assert page.evaluate(hidden) == 0


def test_all_30_values_of_a_segment_can_be_reached(company, visit):
    panel = visit(page_of(company, "four_arms"), (), unfold=False).locator("#segments figure").first
    assert panel.locator("tbody tr:visible").count() == 12
    panel.locator("summary").click()
    stored = {r["segment"]["city"] for r in company.scorecard("four_arms").card["results"] if r["segment"]}
    assert {text.split("\n")[0] for text in panel.locator("tbody th:visible").all_inner_texts()} == stored >= {*CITIES}


LEFT_EDGES = """(element, texts) => {
  const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT), edges = {}, range = new Range();
  for (let node; node = walker.nextNode();)
    for (const text of texts.filter(text => !(text in edges) && node.data.includes(text))) {
      range.setStart(node, node.data.indexOf(text));
      range.setEnd(node, node.data.indexOf(text) + text.length);
      edges[text] = range.getBoundingClientRect().left;
    }
  return texts.map(text => edges[text]);
}"""


def test_right_to_left_names_leave_their_sentence_in_order(company, visit):
    reason = company.scorecard(HEBREW).card["reason"]
    in_order = ["In", ARABIC_ARM, HEBREW_GOAL, "+", re.search(r"\d+\.\d", reason)[0], "%", "and"]
    for path, selector in [
        (page_of(company, HEBREW), ".reason"),
        (company.host().layout.pages / "index.html", f"li[data-words^='{HEBREW}'] p"),
    ]:
        edges = visit(path, (1280,)).locator(selector).evaluate(LEFT_EDGES, in_order)
        assert edges == sorted(set(edges))
