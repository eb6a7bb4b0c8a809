"""A review of several outcomes, from its questions to its findings."""

from playwright.sync_api import expect

from metadid_core.importing import to_dataset
from metadid_core.review import Review, saved
from tests.browser.harness import wait_until_idle
from tests.browser.visitor import choose, headline, name_in, press, reload, type_name, visit
from tests.tables import review_table


def test_outcomes_are_answered_together_and_each_keeps_to_itself(open_screen, tmp_path):
    (file := tmp_path / "review.json").write_bytes(saved.dumps(Review.from_data(to_dataset(review_table()))))
    page = open_screen("export")
    page.locator("input[type=file]").set_input_files(file)
    expect(page.get_by_role("combobox", name="Outcome in view")).to_be_visible()
    visit(page, "Results")
    page.get_by_role("link", name="All outcomes").click()
    press(page, "Answer the questions")
    # The first row answers for all, and the fourth is the third outcome's.
    for answer, row in (("None", 0), ("Higher", 3), ("Lower", 0), ("Percentage", 0)):
        page.get_by_role("radio", name=answer, exact=True).nth(row).click()
        wait_until_idle(page)
    press(page, "See the results")
    rows = page.locator(".finding:not(.heading)")
    expect(rows).to_contain_text(["Holds in all", "lowers it", "raises it"], timeout=30_000)

    press(page, "Outcome 2")
    reload(page)
    expect(headline(page)).to_contain_text("Outcome 2")
    visit(page, "Data")
    type_name(page, 0, "Renamed")
    choose(page, "Outcome in view", "Outcome 1")
    expect(name_in(page, 0)).to_have_text("study_1")
    expect(page.get_by_label("What is the outcome?")).to_have_value("Outcome 1")
    press(page, "Undo editing")
    expect(page.get_by_label("What is the outcome?")).to_have_value("Outcome 2")
    expect(name_in(page, 0)).to_have_text("study_1")


def test_an_edit_made_just_before_changing_outcome_is_kept(open_screen, tmp_path):
    (file := tmp_path / "review.json").write_bytes(saved.dumps(Review.from_data(to_dataset(review_table()))))
    page = open_screen("export")
    page.locator("input[type=file]").set_input_files(file)
    expect(page.get_by_role("combobox", name="Outcome in view")).to_be_visible()
    visit(page, "Data")
    choose(page, "Outcome in view", "Outcome 2")
    # The edit and the change of outcome race each other, so one try could pass by luck.
    for name in ("First", "Second", "Third", "Fourth", "Fifth"):
        type_name(page, 0, name)
        choose(page, "Outcome in view", "Outcome 1")
        expect(name_in(page, 0)).to_have_text("study_1")
        choose(page, "Outcome in view", "Outcome 2")
        expect(name_in(page, 0)).to_have_text(name)
