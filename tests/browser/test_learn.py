"""The Learn screen and links, as a workshop's participants meet them."""

import re

import pytest
from playwright.sync_api import expect

from tests.browser import harness
from tests.browser.visitor import bring


@pytest.fixture
def visit(page, live_server):
    def go(address):
        harness.open_screen(page, live_server, address)
        return page

    return go


def click(page, name):
    page.get_by_role("button", name=name).first.click()
    harness.wait_until_idle(page)


def press(page, slider, key):
    page.get_by_role("slider", name=slider, exact=True).press(key)
    harness.wait_until_idle(page)


def cards(page):
    expect(page.get_by_test_id("stMetric").first).to_be_visible()
    harness.wait_until_idle(page)
    return page.get_by_test_id("stMetricValue").all_inner_texts()


def shared_link(page):
    click(page, "Share")
    return page.get_by_test_id("stCode").inner_text().strip()


def bring_own_data(visit):
    page = visit("data")
    bring(page, "tests/data/reference/outliers.csv")
    harness.answer(page)


@pytest.mark.parametrize("lesson", ["simulator", "cells", "trend", "weights", "rescue", "selection"])
def test_a_lesson_fits_a_projector(page, visit, lesson):
    page.set_viewport_size({"width": 1280, "height": 720})
    visit(f"learn?lesson={lesson}")
    expect(page.locator(".vega-embed .role-mark path").first).to_be_attached()
    for part in page.locator(".vega-embed, .slider, [data-testid=stButton]").all():
        expect(part).to_be_in_viewport(ratio=0.99)


def test_hiding_the_controls_lets_the_trend_pass_for_treatment(visit):
    page = visit("learn?lesson=cells")
    verdicts = page.locator(".st-key-identified")
    expect(verdicts).to_contain_text("can be calculated: 15")
    click(page, "Control before")
    click(page, "Control after")
    expect(verdicts).to_contain_text("looks like 25, mixed with the trend")


def test_the_simulator_explains_a_missing_answer(visit):
    page = visit("learn?rct=0&pp=1&lesson=simulator")
    press(page, "Controlled before-after", "Home")
    expect(page.get_by_text("No study shows what happens without treatment")).to_be_visible()
    press(page, "Uncontrolled before-after", "Home")
    expect(page.get_by_text("There are no studies")).to_have_count(2)
    expect(page.get_by_role("button", name="Repeat 100 times")).to_be_disabled()


def test_repeats_can_be_stopped_and_go_with_their_settings(visit):
    page = visit("learn?did=20&rct=20&pp=20&lesson=simulator")
    page.get_by_role("button", name="Repeat 100 times").click()
    expect(page.get_by_text(re.compile(r"Sample \d+ of 100"))).to_be_visible()
    click(page, "Stop")
    expect(page.get_by_text(re.compile(r"^\d+ of \d\d? times$"))).to_have_count(2)
    press(page, "Time trend", "ArrowRight")
    expect(page.get_by_text(re.compile(r"of \d+ times"))).to_have_count(0)

    page.get_by_role("button", name="Repeat 100 times").click()
    expect(page.get_by_text(re.compile(r"^\d+ of 100 times$"))).to_have_count(2, timeout=120_000)
    mine = cards(page)
    page.goto(shared_link(page))
    assert cards(page) == mine


def test_a_link_gives_another_visitor_the_same_sample(browser, visit):
    page = visit("learn")
    first = cards(page)
    press(page, "True effect", "End")
    click(page, "New sample")
    mine = cards(page)
    assert mine != first
    with browser.new_context() as context:
        other = context.new_page()
        other.goto(shared_link(page))
        assert cards(other) == mine


def test_a_link_opens_an_example_once(visit, live_server):
    page = visit("results?interval=0.8&example=recovery")
    expect(page.locator(".st-key-fit_line")).to_contain_text("Back pain")
    expect(page.get_by_text("80% interval").first).to_be_visible()
    assert "example" not in page.url
    page.get_by_text("99%", exact=True).click()
    harness.wait_until_idle(page)
    page.reload()
    expect(page.get_by_text("99% interval").first).to_be_visible()
    page.get_by_role("link", name="Compare").click()
    harness.wait_until_idle(page)
    assert shared_link(page) == f"{live_server.url}/compare?interval=0.99&example=recovery"


def test_own_data_survive_links_and_never_enter_one(visit):
    bring_own_data(visit)
    page = visit("compare?outcome=**bold**&example=mixed")
    line = page.locator(".st-key-fit_line")
    expect(page.get_by_text("This link is damaged")).to_be_visible()
    expect(line).to_contain_text("Your data")
    expect(page.get_by_role("button", name="Share").first).to_be_disabled()

    visit("compare?example=recovery")
    expect(page.locator(".st-key-undo")).to_contain_text("Undo opening the link")
    expect(line).to_contain_text("Back pain")
    click(page, "Undo")
    expect(line).to_contain_text("Your data")


@pytest.mark.journey
def test_the_sample_enters_the_dashboard_as_simulated_and_can_be_undone(visit):
    bring_own_data(visit)
    page = visit("learn")
    pooled = cards(page)[0]
    click(page, "Analyse this sample")
    line = page.locator(".st-key-fit_line")
    expect(line).to_contain_text("Simulated sample · 24 studies")
    assert cards(page)[0] == pooled
    click(page, "Undo")
    expect(line).to_contain_text("Your data")


@pytest.mark.parametrize("screen", ["assumptions", "results", "compare", "sensitivity", "checks", "export"])
def test_a_shared_link_opens_its_tab_whatever_is_added_to_it(visit, browser, screen):
    page = visit(screen)
    page.get_by_role("tab").nth(1).click()
    harness.wait_until_idle(page)
    title = page.get_by_role("tab").nth(1).inner_text()
    with browser.new_context() as context:
        other = context.new_page()
        other.goto(f"{shared_link(page)}&utm_source=mail&fbclid=IwAR-0")
        expect(other.get_by_role("tab", selected=True)).to_have_text(title)


def test_rows_keep_their_order_under_the_slider(visit):
    page = visit("learn?lesson=weights")
    names = page.locator(".st-key-chart_answers text").filter(has_text=re.compile("g ×|Pooled directly"))

    def from_the_top():
        placed = names.evaluate_all(
            "(all) => all.map((name) => [name.getBoundingClientRect().y, name.textContent])"
        )
        return [text.partition(" (")[0] for _, text in sorted(placed)]

    expect(names).to_have_count(6)
    order, change = from_the_top(), names.filter(has_text="SD of the change")
    before = change.text_content()
    press(page, "Before-after correlation", "End")
    expect(change).not_to_have_text(before)
    expect(names).to_have_count(6)
    assert from_the_top() == order
