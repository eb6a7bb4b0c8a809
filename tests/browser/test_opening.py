"""What a new visitor sees first."""

from playwright.sync_api import expect

from tests.browser import harness


def test_the_first_screen_sets_the_naive_effect_beside_the_pooled_one(page, start_server, tmp_path):
    harness.open_screen(page, start_server(harness.without_stan(tmp_path) | {"METADID_EXAMPLE": ""}))
    expect(page.locator(".st-key-fit_line")).to_contain_text("Simulated example")
    expect(page.locator(".st-key-chart_answer")).to_contain_text("Naive effect")
    expect(page.locator(".st-key-explanation")).to_contain_text("8 studies without a control group")
    with page.context.expect_page() as opened:
        page.get_by_role("link", name="naive effect").click()
    expect(opened.value.get_by_test_id("stAlert").last).to_contain_text("Naive effect.")
    expect(page.locator(".st-key-chart_answer")).to_be_visible()


def test_a_link_keeps_the_subgroups(page, live_server):
    harness.open_screen(page, live_server, "results?tab=subgroups&group_by=setting&example=covariates")
    expect(page.locator(".st-key-chart_subgroups_chosen")).to_contain_text("clinic")
    page.get_by_role("button", name="Share").click()
    expect(page.get_by_test_id("stCode")).to_contain_text("group_by=setting")
