"""What the numbers cannot tell is asked, and a doubt stays beside the result until it is settled."""

import re

import pytest
from playwright.sync_api import expect

from tests.browser.harness import answer, open_screen
from tests.browser.visitor import bring, choose, fill, headline, pick, press, reload, status, upload, visit
from tests.importing.test_disguises import altered, trials
from tests.tables import DATA

FAULTS = DATA / "faults"


@pytest.fixture
def data(page, live_server):
    open_screen(page, live_server, "data")
    return page


def test_nothing_is_answered_in_advance_and_no_result_comes_before_the_answers(data):
    bring(data, FAULTS / "change_and_final.csv")
    expect(status(data)).to_contain_text("3 questions")
    expect(data.locator(".st-key-outcome").locator(":checked, [aria-checked=true]")).to_have_count(0)
    visit(data, "Results")
    pick(data, "Mean difference (MD), in own units")
    pick(data, "Lower")
    expect(headline(data)).to_have_count(0)
    pick(data, "All")
    expect(headline(data)).to_contain_text("lowered the outcome by 4.1")


def test_randomisation_study_by_study(data):
    bring(data, FAULTS / "rct_blank_randomised.csv")
    pick(data, "Percentage change")
    pick(data, "Lower")
    data.get_by_text("Study by study").last.click()
    for number in range(2, 10):
        press(data, f"S{number}")
    press(data, "Done: the rest were not")
    visit(data, "Results")
    expect(headline(data)).to_contain_text("lowered the outcome by 11")


def test_a_column_that_splits_the_studies_is_pointed_out_and_can_be_the_unit(data, tmp_path):
    table = altered(trials(), "^(mean|sd)", lambda x: x * 2.5, "Einheit", "lb", "kg")
    table.to_csv(file := tmp_path / "weights.csv", index=False)
    upload(data, file)
    expect(data.get_by_text("Numbers that look odd")).to_be_visible()
    choose(data, "Role of Einheit", "Unit of measurement")
    choose(data, "The results differ in unit. Which should they be in?", "kg")
    fill(data, re.compile("Multiply lb"), "0.4")
    first = trials().iloc[0]
    expect(data.locator(".st-key-understood")).to_contain_text(
        f"treated {first.mean_pre_treatment:g} → {first.mean_post_treatment:g}"
    )


def test_blank_directions_are_asked_about(data):
    bring(data, FAULTS / "dir_half_blank.csv")
    expect(status(data)).to_contain_text("4 problems")
    press(data, "Lower in all 4 such rows")
    pick(data, "Percentage change")
    pick(data, "None")
    visit(data, "Results")
    expect(headline(data)).to_contain_text("improved the outcome by 13.8%")


def test_a_warning_stays_beside_the_headline_until_it_is_dismissed(data):
    bring(data, FAULTS / "decimal_slip.csv")
    answer(data)
    warnings = data.locator(".st-key-warnings")
    for screen in ("Assumptions", "Results"):
        visit(data, screen)
        expect(warnings).to_contain_text("188.3")
    warnings.locator("summary").click()
    press(data, "Dismiss")
    reload(data)
    expect(headline(data)).to_be_visible()
    expect(warnings.filter(has_text="188.3")).to_have_count(0)


def test_leaving_out_every_study_is_not_offered(page, live_server):
    open_screen(page, live_server, "results?scale=relative&example=parkinson")
    expect(page.get_by_role("button", name="own units")).to_be_visible()
    expect(page.get_by_role("button", name="Leave out these")).to_have_count(0)
