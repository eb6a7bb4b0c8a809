"""The first minute."""

import pytest
from playwright.sync_api import expect

from tests.browser import harness
from tests.browser.visitor import bring, headline, pick, press, reload, visit


@pytest.fixture
def welcome(page, live_server):
    harness.open_screen(page, live_server)
    return page.locator(".st-key-welcome")


@pytest.mark.parametrize("window", [harness.PHONE, {"width": 1280, "height": 720}], ids=["phone", "laptop"])
def test_the_welcome_leaves_the_result_in_view(page, welcome, window):
    page.set_viewport_size(window)
    expect(welcome).to_be_in_viewport(ratio=0.99)
    expect(headline(page)).to_be_in_viewport(ratio=0.99)


@pytest.mark.parametrize(
    ("way", "arrival"),
    [
        ("Use my own studies", "Upload your own extraction sheet"),
        ("Open an example", "Back pain that gets better by itself"),
        ("Take the lessons", "Each study design reports some of these four means"),
    ],
)
def test_each_way_on_leads_there(page, welcome, way, arrival):
    welcome.get_by_role("button", name=way).click()
    expect(page.get_by_text(arrival)).to_be_visible()


def test_it_stays_under_the_hand_but_not_for_one_who_returns_to_their_work(page, welcome):
    pick(page, "80%")
    expect(headline(page)).to_contain_text("80% interval")
    expect(welcome).to_be_visible()
    reload(page)
    expect(headline(page)).to_contain_text("80% interval")
    expect(welcome).to_have_count(0)


def test_it_gives_way_to_own_studies(page, welcome):
    press(page, "Use my own studies")
    expect(page.locator("input[type=file]")).to_be_attached()
    bring(page, "tests/data/reference/outliers.csv")
    harness.answer(page)
    visit(page, "Results")
    expect(page.locator(".st-key-fit_line")).to_contain_text("Your data")
    expect(welcome).to_have_count(0)


def test_once_closed_it_stays_closed(page, welcome):
    welcome.get_by_role("button", name="Close").click()
    expect(welcome).to_have_count(0)
    harness.wait_until_idle(page)
    reload(page)
    expect(headline(page)).to_be_visible()
    expect(welcome).to_have_count(0)
