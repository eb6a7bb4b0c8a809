from playwright.sync_api import expect

from metadid_core import simulate_review
from tests.browser import harness
from tests.browser.visitor import bring, visit


def test_longer_uncontrolled_studies_are_marked_and_the_borrowing_is_checked(page, live_server, tmp_path):
    table = simulate_review({"did": 8, "pp": 4}, weeks=(4, 8), uncontrolled_weeks=(24,), seed=1)
    table.drop(columns=["arm", "measure", "true_effect"]).to_csv(tmp_path / "review.csv", index=False)
    harness.open_screen(page, live_server, "data")
    bring(page, tmp_path / "review.csv")
    harness.answer(page)

    visit(page, "Results")
    expect(page.locator(".st-key-headline")).to_contain_text(
        "4 uncontrolled studies lie beyond the control groups"
    )
    page.get_by_role("tab", name="Time trend").click()
    expect(page.locator(".st-key-chart_trend")).to_contain_text("outside the control groups' range")

    visit(page, "Checks")
    page.get_by_role("tab", name="Does borrowing work here?").click()
    expect(page.get_by_text("Correcting for the time trend helps here.")).to_contain_text("of 8 studies")
    expect(page.locator(".st-key-chart_borrowing")).to_contain_text("Uncorrected")
