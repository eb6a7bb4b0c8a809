"""A study's rows and sizes in a real browser: shared numbers, instruments, and an n for each cell."""

import pytest
from playwright.sync_api import expect

from tests.browser.harness import answer, open_screen, wait_until_idle
from tests.browser.visitor import bring, choose, click_cell, fill, pick, press, status, visit
from tests.tables import DATA

TWO_ARMS = (
    "study_id,arm,mean_post_control,sd_post_control,n_control,mean_post_treatment,sd_post_treatment,n_treatment\n"
    "Ash,CBT,20,4,30,15,5,31\nAsh,Yoga,20,4,30,17,3,29\n"
)


@pytest.fixture
def data(page, live_server):
    open_screen(page, live_server, "data")
    return page


def test_a_shared_control_is_corrected_in_both_rows(data, tmp_path):
    (file := tmp_path / "arms.csv").write_text(TWO_ARMS)
    bring(data, file)
    cells = data.locator("td[id^=glide-cell]")
    column = int(cells.filter(has_text="20").first.get_attribute("id").split("-")[2])
    click_cell(data, 0)
    for _ in range(column - 2):
        data.keyboard.press("ArrowRight", delay=100)
    data.keyboard.press("Enter")
    data.locator("textarea.gdg-input").fill("21.5")
    data.keyboard.press("Enter")
    expect(data.get_by_text("The same group of people is in Ash (Yoga)")).to_be_visible()
    expect(cells.filter(has_text="21.5")).to_have_count(2)
    press(data, "Undo")
    expect(cells.filter(has_text="21.5")).to_have_count(0)


def test_instruments_are_not_pooled_unasked_and_real_units_are_of_one(data):
    bring(data, DATA / "faults" / "multi.csv")
    answer(data, "Mean difference (MD), in own units")
    visit(data, "Results")
    expect(data.get_by_text("Do PHQ-9, BDI-II and HAM-D have the same unit")).to_be_visible()
    press(data, "No, use the standardised scale")
    choose(data, "Instrument for real units", "BDI-II")
    expect(data.get_by_role("spinbutton", name="In real units")).to_have_value("9")


def test_the_form_takes_an_n_for_each_time_and_asks_about_a_group_that_grew(data):
    press(data, "Type a study")
    press(data, "Uncontrolled before-after")
    fill(data, "Study name", "Survey 2020")
    pick(data, "Dropouts or new people")
    fill(data, "n before", "25")
    fill(data, "n after", "200")
    for time, mean in {"pre": "12", "post": "9"}.items():
        cell = data.locator(f".st-key-cell_treatment_1_{time}")
        fill(cell, "Mean", mean)
        fill(cell, "SD", "4")
    press(data, "Add this study")
    expect(data.get_by_role("alert")).to_contain_text("Were the same people measured at both times?")
    data.get_by_role("radiogroup", name="Same people both times?").get_by_text("No").click()
    wait_until_idle(data)
    press(data, "Add this study")
    expect(status(data)).to_contain_text("1 of 1")
    choose(data, "Add a column", "Treatment after n")
