"""A real review's sheet goes from upload to the findings of all its outcomes in one import."""

import re

from playwright.sync_api import expect

from tests.browser.harness import open_screen, wait_until_idle
from tests.browser.visitor import choose, fill, press, upload

LEFT = ("FBG", "HbA1c", "fasting_insulin", "HDL", "TC", "LDL", "NAD+")


def test_a_sheet_with_sems_other_units_and_a_crossover_trial(page, live_server, shared):
    open_screen(page, live_server, "data")
    upload(page, shared / "sheets" / "nmn.csv")
    press(page, "Confirm")
    expect(page.get_by_text("The column “notes” says “Significant decrease”.")).to_be_visible()
    press(page, "Confirm")
    choose(page, "The results of “TG” differ in unit. Which should they be in?", "mg/dL")
    fill(page, re.compile("Multiply mmol"), "88.57")
    wait_until_idle(page)
    press(page, "Keep each row's own unit")
    wait_until_idle(page)
    page.get_by_role("button", name="Import", exact=True).click()
    wait_until_idle(page)
    # A mean difference for all passes over the outcomes that were left in their own units.
    for answer in ("All", "Lower", "MD"):
        page.get_by_role("radio", name=answer, exact=True).first.click()
        wait_until_idle(page)
    expect(page.get_by_text(f"{len(LEFT)} of 21 still to be answered")).to_be_visible()
    page.get_by_role("radio", name="SMD", exact=True).first.click()
    wait_until_idle(page)
    press(page, "See the results")
    rows = page.locator(".finding:not(.heading)")
    expect(rows).to_have_count(21, timeout=60_000)
    # The 13 people of the crossover trial count once.
    expect(rows.nth(4)).to_have_text(re.compile(r"^7\s*299\s*−1\d\.\d mg/dL"), use_inner_text=True)
    expect(rows.filter(has_text="baseline SDs")).to_have_count(len(LEFT))
