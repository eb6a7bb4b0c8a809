"""Every change is a step that can be taken back, and no step undoes another unasked."""

import pytest
from playwright.sync_api import expect

from tests.browser.harness import answer, wait_until_idle
from tests.browser.visitor import (
    TICK,
    bring,
    choose,
    click_cell,
    fill,
    headline,
    name_in,
    pick,
    point_on,
    press,
    reload,
    status,
    type_name,
    visit,
)
from tests.tables import DATA

FAULTS, AWKWARD = DATA / "faults", DATA / "awkward"


@pytest.fixture(scope="module")
def server(live_server):
    return live_server


def undo(page, action):
    expect(page.locator(".st-key-undo")).to_contain_text(f"Undo {action}")
    press(page, "Undo")


def open_tab(page, name):
    page.get_by_role("tab", name=name).click()
    wait_until_idle(page)


def type_study(page, name):
    press(page, "Type a study")
    press(page, "Post-only")
    fill(page, "Study name", name)
    for group, mean in (("control", "20"), ("treatment", "15")):
        for label, text in (("n", "30"), ("Mean", mean), ("SD", "4")):
            fill(page.locator(f".st-key-arm_{group}_1"), label, text)
    wait_until_idle(page)


def test_undo_and_redo_name_one_step_each_and_keep_their_place(open_screen):
    page = open_screen("data")
    bring(page, AWKWARD / "clean.csv")
    type_name(page, 0, "Renamed")
    wait_until_idle(page)
    fill(page, "What is the outcome?", "pain")
    pick(page, "Lower")
    place = page.locator(".st-key-redo").bounding_box()

    undo(page, "saying which way is better")
    expect(page.get_by_label("What is the outcome?")).to_have_value("pain")
    undo(page, "changing “Outcome”")
    expect(name_in(page, 0)).to_have_text("Renamed")
    undo(page, "editing the study name of S01")
    expect(name_in(page, 0)).to_have_text("S01")
    visit(page, "Learn")
    assert page.locator(".st-key-redo").bounding_box()["x"] == place["x"]
    for action in ("editing the study name", "changing “Outcome”"):
        press(page, f"Redo {action}")
    visit(page, "Data")
    expect(name_in(page, 0)).to_have_text("Renamed")
    expect(page.get_by_label("What is the outcome?")).to_have_value("pain")


def test_a_drag_is_one_step_and_choices_are_converted_with_the_scale(open_screen):
    page = open_screen("priors?example=recovery")
    pick(page, "Sceptical")
    visit(page, "Assumptions")
    pick(page, "Own units")
    visit(page, "Priors")
    expect(page.get_by_text("Expects little or no effect")).to_be_visible()

    x, y = point_on(page, "Centre", 0.5)
    page.mouse.move(x, y)
    page.mouse.down()
    for distance in (20, 40, 60):
        page.mouse.move(x - distance, y, steps=3)
        wait_until_idle(page)
    page.mouse.up()
    expect(page.get_by_text("Your own priors.")).to_be_visible()
    wait_until_idle(page)  # until then the headline may be that of the drag, which is less precise
    own = headline(page).inner_text()
    undo(page, "changing the prior “Pooled effect”")
    expect(page.get_by_text("Expects little or no effect")).to_be_visible()
    press(page, "Redo")

    visit(page, "Assumptions")
    press(page, "Back to the default assumptions")
    expect(headline(page)).to_contain_text("% of baseline")
    expect(page.get_by_text("was converted using the studies' median baseline")).to_be_visible()
    pick(page, "Own units")
    expect(headline(page)).to_have_text(own)


def test_answers_given_to_an_empty_table_stand_and_a_typed_study_stays_correctable(open_screen):
    page = open_screen("data")
    press(page, "Start a blank table")
    fill(page, "What is the outcome?", "pain")
    answer(page, "Mean difference (MD), in own units", "Lower")
    type_study(page, "First")
    page.get_by_role("button", name="Add this study").dblclick(delay=40)
    wait_until_idle(page)
    expect(page.get_by_label("Study name")).to_have_value("")
    expect(page.get_by_test_id("stAlert")).to_have_count(0)
    press(page, "Type a study")
    pick(page, "Yes")
    visit(page, "Results")
    expect(headline(page)).to_contain_text("lowered pain by 5")
    expect(headline(page)).not_to_contain_text("%;")

    visit(page, "Data")
    press(page, "Type a study")
    press(page, "A correction")
    choose(page, "Study to correct", "First")
    fill(page, "Study name", "Second")
    wait_until_idle(page)
    click_cell(page, 0, 320)
    page.keyboard.type("31", delay=100)
    page.keyboard.press("Enter")
    expect(page.locator(".st-key-undo")).to_contain_text("editing the control n of First")
    wait_until_idle(page)
    expect(page.locator(".st-key-arm_control_1").get_by_label("n", exact=True)).to_have_value("31")
    click_cell(page, 0, TICK)
    expect(page.locator(".st-key-undo")).to_contain_text("leaving out First")
    press(page, "Save the correction")
    expect(name_in(page, 0)).to_have_text("Second")
    expect(page.get_by_test_id("glide-cell-0-0")).to_have_text("false")


def test_what_is_typed_into_one_problems_box_after_another_all_arrives(open_screen):
    page = open_screen("data")
    bring(page, AWKWARD / "three_problems.csv")
    boxes = page.locator(".st-key-problems").get_by_role("textbox")
    for at, text in enumerate(("53", "0.4500000")):
        boxes.nth(at).click(click_count=3)
        page.keyboard.type(text, delay=200)  # the first box's rerun arrives while the second is typed in
    page.keyboard.press("Enter")
    expect(status(page)).to_contain_text("1 problem")
    assert [boxes.nth(at).input_value() for at in (0, 1)] == ["53", "0.4500000"]


def test_a_name_is_typed_into_a_cell_that_was_clicked_once(open_screen):
    page = open_screen("data")
    press(page, "Start a blank table")
    for row, delay in enumerate((10, 120)):
        click_cell(page, row)
        page.keyboard.type(f"Jones 201{row}", delay=delay)
        page.keyboard.press("Enter")
        expect(name_in(page, row)).to_have_text(f"Jones 201{row}")
        wait_until_idle(page)


def test_every_key_arrives_when_a_row_is_typed_without_a_pause_on_a_slow_computer(open_screen):
    page = open_screen("data")
    press(page, "Start a blank table")
    click_cell(page, 0)
    (computer := page.context.new_cdp_session(page)).send("Emulation.setCPUThrottlingRate", {"rate": 4})
    texts = ["Lee 2014", "25", "50", "19", "3.5"]
    for text in texts:
        page.keyboard.type(text, delay=60)
        page.keyboard.press("Tab")
    # The grid lists only the cells in view, and the last keys scroll it. So they are read from a fresh page.
    expect(page.get_by_role("button", name="Undo editing the control before SD of Lee 2014")).to_be_visible()
    wait_until_idle(page)
    computer.send("Emulation.setCPUThrottlingRate", {"rate": 1})
    page.set_viewport_size({"width": 1600, "height": 1600})
    reload(page)
    for column, text in enumerate(texts, 2):
        expect(page.get_by_test_id(f"glide-cell-{column}-0")).to_have_text(text)


def test_one_of_two_rows_with_one_name_is_unticked_and_deleted(open_screen):
    page = open_screen("data")
    bring(page, FAULTS / "same_name.csv")
    click_cell(page, 1, TICK)
    expect(status(page)).to_contain_text("3 of 3 studies in use, with 3 of 4 rows")
    press(page, "Delete the 1 unticked")
    expect(status(page)).not_to_contain_text("4 rows")
    expect(status(page)).to_contain_text("3 of 3 studies")
    expect(page.get_by_test_id("glide-cell-3-1")).to_have_text("32")


def test_a_file_is_not_taken_until_the_user_says_where_it_goes(open_screen):
    page = open_screen("data")
    bring(page, FAULTS / "post_only.csv")
    press(page, "Upload a file")
    expect(page.get_by_text("Where should the studies go?")).to_be_visible()
    expect(page.locator("input[type=file]")).to_have_count(0)
    pick(page, "Add them to this review")
    bring(page, FAULTS / "near_zero.csv")
    expect(status(page)).to_contain_text("9 of 9 studies")


def test_a_scenario_is_neither_removed_nor_replaced_unasked(open_screen):
    page = open_screen("sensitivity?example=training")
    open_tab(page, "Scenarios")
    for name in ("One", "Two", "Three", "Two"):
        fill(page, "Name the present settings", name)
        press(page, "Keep as a scenario")
    expect(page.get_by_text("There is already a scenario “Two”")).to_be_visible()
    expect(page.locator(".st-key-undo")).to_contain_text("“Three”")
    remove = page.get_by_role("button", name="Remove", exact=True)
    remove.first.scroll_into_view_if_needed()
    box = remove.first.bounding_box()
    for _ in range(2):  # the screen is redrawn between the clicks
        page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
        wait_until_idle(page)
    expect(remove).to_have_count(2)
    undo(page, "removing the scenario “One”")
    expect(remove).to_have_count(3)


def test_the_conclusion_under_test_stays_as_it_was_stated(open_screen):
    page = open_screen("data")
    bring(page, FAULTS / "near_zero.csv")
    answer(page, better="Neither")
    visit(page, "Sensitivity")
    expect(page.get_by_text("Which conclusion do you want to test?")).to_be_visible()
    pick(page, "lowers the outcome")
    page.get_by_role("slider").press("ArrowRight")
    open_tab(page, "Leave one out")
    choose(page, "Load settings", "Without O'Brien")
    verdict = page.get_by_role("heading", level=4)
    expect(page.locator(".st-key-fit_line")).to_contain_text("2 of 3 studies")
    expect(verdict).to_contain_text("lowers the outcome by more than")

    visit(page, "Assumptions")
    pick(page, "Own units")
    visit(page, "Sensitivity")
    expect(page.get_by_text("the smallest effect that matters, ")).to_be_visible()
