"""Every screen, tab and lesson is whole and in plain words."""

from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.browser import harness
from tests.browser.tour import LEGS
from tests.jargon import CODE_NAMES, ENGINE_TALK

# Charts and fonts can still be settling when a run has ended, so a flaw counts only if it stays.
LASTING_FLAWS = f"""async () => {{
    const flaws = {Path(__file__).with_name("flaws.js").read_text("utf-8")};
    const deadline = performance.now() + 20_000;
    let found;
    while ((found = flaws()).length && performance.now() < deadline) await settled();
    return found;
}}"""
# A grid holds only the columns that are in view.
WITH_GRIDS = ("data", "own_data", "results", "tables")
# With the cells of grids, which are there for screen readers. Icons go by their names, and code is code.
WORDS = """() => {
    const page = document.body.cloneNode(true);
    const apart = "style, script, noscript, code, [data-testid=stIconMaterial], span[role=img], [translate=no]";
    page.querySelectorAll(apart).forEach((element) => element.remove());
    const [walker, lines] = [document.createTreeWalker(page, NodeFilter.SHOW_TEXT), []];
    while (walker.nextNode()) lines.push(walker.currentNode.data);
    return lines.join("\\n");
}"""


@pytest.mark.parametrize(
    ("window", "leg"),
    [
        *(pytest.param(harness.PHONE, leg, id=f"phone-{leg}") for leg in LEGS),
        *(pytest.param(harness.VIEWPORT, leg, id=f"laptop-{leg}") for leg in WITH_GRIDS),
    ],
)
def test_nothing_overlaps_is_cut_off_or_is_jargon(page, live_server, window, leg):
    page.set_viewport_size(window)
    for view in LEGS[leg](page, live_server):
        expect(
            page.get_by_test_id("stVegaLiteChart").filter(has_not=page.locator("svg.marks"))
        ).to_have_count(0)
        assert not page.evaluate(LASTING_FLAWS), view
        words = page.evaluate(WORDS)
        assert "My reviews" in words
        assert not CODE_NAMES.findall(words), view
        assert leg in ("checks", "glossary") or view.startswith("checks") or not ENGINE_TALK.findall(words), (
            view
        )
