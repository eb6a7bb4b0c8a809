"""Typing ratios and risks in the dashboard."""

from playwright.sync_api import expect

from tests.browser.harness import open_screen, wait_until_idle
from tests.browser.visitor import press, visit


def enter(page, box, text):
    box.fill(text)
    box.press("Enter")
    wait_until_idle(page)


def test_the_risk_the_threshold_and_the_prior_are_typed_as_they_are_shown(page, live_server):
    open_screen(page, live_server, "results?example=bcg")
    main, risk = page.get_by_test_id("stMain"), page.get_by_role("spinbutton", name="Risk without treatment")
    enter(page, risk, "200")
    expect(main).to_contain_text("If 200 in 1,000 people have the event without treatment (a chosen value)")
    enter(page, risk, "")
    expect(main).to_contain_text("(the median in the control groups)")
    enter(page, page.get_by_role("textbox", name="Smallest effect that matters"), "0.8")
    expect(main).to_contain_text("Probability of benefit over 20%")
    visit(page, "Priors")
    enter(page, page.get_by_role("textbox", name="Centre (ratio)"), "0.8")
    enter(page, page.get_by_role("textbox", name="Width (factor)"), "2")
    expect(main).to_contain_text("95% probability to values from 0.40 to 1.60 (risk ratio)")


def test_a_fall_of_over_100_percent_leads_to_the_ratio_of_means(page, live_server):
    open_screen(page, live_server, "results?interval=0.999&example=ptsd")
    press(page, "Use the ratio of means")
    expect(page.get_by_test_id("stMain")).to_contain_text("Effect (ratio of means), with 99.9% interval")
    expect(page.get_by_role("button", name="Use the ratio of means")).to_have_count(0)
