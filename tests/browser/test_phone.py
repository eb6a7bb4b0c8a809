"""What a phone needs beyond nothing overlapping."""

import pytest
from playwright.sync_api import expect

from tests.browser import harness
from tests.browser.visitor import fill, press


@pytest.fixture
def phone(page, live_server):
    def open_(address):
        page.set_viewport_size(harness.PHONE)
        harness.open_screen(page, live_server, address)
        return page

    return open_


@pytest.mark.parametrize(
    ("lesson", "slider", "chart"),
    [
        ("trend", "Hours between", "truth"),
        ("weights", "Before-after correlation", "shares"),
        ("rescue", "Controlled before-after studies", "rescue"),
    ],
)
def test_a_lessons_chart_follows_its_slider(phone, lesson, slider, chart):
    page = phone(f"learn?lesson={lesson}")
    drawn = page.locator(f".st-key-chart_{chart} svg.marks")
    expect(drawn).to_be_visible()
    assert 0 < drawn.bounding_box()["y"] - page.get_by_role("slider", name=slider).bounding_box()["y"] < 160


@pytest.mark.parametrize("slider", ["True effect", "People in each group"])
def test_the_simulators_chart_stays_in_view(phone, slider):
    page = phone("learn?lesson=simulator")
    page.get_by_role("slider", name=slider).scroll_into_view_if_needed()
    expect(page.locator(".st-key-chart_truth svg.marks")).to_be_in_viewport(ratio=0.99)


def test_the_form_says_which_mean_is_before(phone):
    page = phone("data")
    press(page, "Type a study")
    expect(page.locator(".st-key-arm_control_1")).to_contain_text(
        "Before Mean SD After Mean SD", use_inner_text=True
    )


def test_the_forest_plot_has_its_estimates_in_view(phone):
    forest = phone("").locator(".st-key-chart_phone_forest")
    title = forest.get_by_text("Model's estimate", exact=True)
    forest.get_by_text("Study", exact=True).scroll_into_view_if_needed()
    expect(title).to_be_in_viewport(ratio=0.9)


def test_a_chart_rearranges_itself_when_the_phone_is_turned(page, live_server):
    page.set_viewport_size({"width": 844, "height": 390})
    harness.open_screen(page, live_server, "compare")
    name = page.locator(".st-key-chart_methods").get_by_text("Naive model", exact=True)
    expect(name).to_have_attribute("text-anchor", "end")
    page.set_viewport_size(harness.PHONE)
    expect(name).to_have_attribute("text-anchor", "start")


@pytest.mark.parametrize("window", [harness.PHONE, harness.VIEWPORT], ids=["phone", "laptop"])
def test_a_toast_leaves_the_toolbar_free(page, live_server, window):
    page.set_viewport_size(window)
    harness.open_screen(page, live_server, "data")
    press(page, "Type a study")
    press(page, "Uncontrolled before-after")
    fill(page, "Study name", "Typed 2020")
    fill(page, "n", "25")
    for time in ("pre", "post"):
        fill(page.locator(f".st-key-cell_treatment_1_{time}"), "Mean", "12")
        fill(page.locator(f".st-key-cell_treatment_1_{time}"), "SD", "9")
    harness.wait_until_idle(page)
    page.get_by_role("button", name="Add this study").click()
    # Measured in the frame that finds it, since a toast leaves by itself.
    top = page.wait_for_function(
        "document.querySelector('[data-testid=stToast]')?.getBoundingClientRect().top"
    )
    assert top.json_value() > window["height"] / 2


def test_a_chart_takes_the_phone_layout_when_the_window_is_narrowed(page, live_server):
    harness.open_screen(page, live_server, "results")
    name = page.locator(".st-key-chart_answer svg").get_by_text("Naive effect", exact=True)
    expect(name).to_have_attribute("text-anchor", "end")
    page.set_viewport_size(harness.PHONE)
    expect(name).to_have_attribute("text-anchor", "start")
