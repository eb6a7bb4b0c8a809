"""Events from a sheet and from the form, and a borrowed coefficient of variation. The studies are invented."""

from playwright.sync_api import expect

from tests.browser import harness
from tests.browser.visitor import bring, fill, headline, pick, press, status, visit
from tests.studies.samples import RCT


def test_events_from_a_sheet_and_the_form_give_a_risk_ratio(page, live_server, tmp_path):
    rows = (f"S{at},{10 + at}/200,{30 + at}/200,yes\n" for at in range(5))
    (file := tmp_path / "trials.csv").write_text("Study,Treated n/N,Control n/N,Randomised\n" + "".join(rows))
    harness.open_screen(page, live_server, "data")
    bring(page, file)
    expect(page.get_by_text("Percentage change")).to_have_count(0)
    harness.answer(page, "Risk ratio (RR)", randomised="All")

    press(page, "Type a study")
    press(page, "Post-only")
    press(page, "Yes")
    fill(page, "Study name", "Typed")
    for group, events in (("control", "9"), ("treatment", "0")):
        cell = page.locator(f".st-key-cell_{group}_1_post")
        fill(cell, "Events", events)
        fill(cell, "Total", "60")
    harness.wait_until_idle(page)
    press(page, "Add this study")
    expect(status(page)).to_contain_text("6 of 6 studies")
    visit(page, "Results")
    expect(headline(page)).to_contain_text("risk ratio 0.3")


def test_a_single_case_borrows_a_coefficient_of_variation(page, live_server, tmp_path):
    head = RCT.replace("study_id", "study_id,randomised")
    (file := tmp_path / "plots.csv").write_text(
        f"{head}\nA,yes,9,10,2,9,8,2\nB,yes,9,500,90,9,400,80\nC,yes,1,30,,1,20,\n"
    )
    harness.open_screen(page, live_server, "data")
    bring(page, file)
    pick(page, "Ratio of means")
    pick(page, "Lower")
    press(page, "Borrow the coefficient of variation")
    expect(status(page)).to_contain_text("3 of 3 studies")
    for screen in ("Results", "Compare", "Checks", "Sensitivity", "Export"):
        visit(page, screen)
        expect(page.get_by_test_id("stException")).to_have_count(0)
    visit(page, "Results")
    expect(headline(page)).to_contain_text("ratio of means 0.7")
