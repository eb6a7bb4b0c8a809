"""Two results for groups that were picked for high scores, the question that orders them, and the two sliders."""

from playwright.sync_api import expect

from tests.browser import harness
from tests.browser.visitor import bring, fill, headline, pick, point_on, reload, visit
from tests.tables import DATA


def test_the_answer_decides_which_result_leads_and_the_sliders_move_the_drawing(page, live_server):
    harness.open_screen(page, live_server, "data")
    bring(page, DATA / "faults" / "regression_to_mean.csv")
    harness.answer(page, "Standardised mean difference (SMD)")
    visit(page, "Results")
    expect(headline(page)).to_contain_text("two possible results")
    for answer, words in (("Yes", "The result is unclear"), ("No", "lowered the outcome by 0.40")):
        pick(page, answer)
        reload(page)
        expect(headline(page)).to_contain_text(words)
        expect(page.get_by_role("radio", name=answer, exact=True)).to_be_checked()

    visit(page, "Assumptions")
    pick(page, "Parallel trends")
    fill(page, "Type a value for Extra trend in treated groups", "0.1")
    expect(headline(page)).to_contain_text("lowered the outcome by 0.50")
    untreated = page.locator(".st-key-chart_paths .mark-line.role-mark path").last
    before = untreated.get_attribute("d")
    page.mouse.move(*point_on(page, "Regression to the mean", 0))
    page.mouse.down()
    page.mouse.move(*point_on(page, "Regression to the mean", 0.5), steps=5)
    expect(untreated).not_to_have_attribute("d", before)
    page.mouse.up()
