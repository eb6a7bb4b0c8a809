import re

import pytest
from playwright.sync_api import expect

from tests.browser import harness
from tests.browser.visitor import ITALICS, bring, fill, visit
from tests.sensitivity.helpers import literature


@pytest.fixture
def screen(open_screen):
    return open_screen("sensitivity")


def open_tab(page, name):
    page.get_by_role("tab", name=name).click()
    harness.wait_until_idle(page)


def verdict(page):
    return page.get_by_role("heading", level=4)


def click_row(page, label):
    """The invisible targets lie over the plot, to the right of the names."""
    name = page.locator(".st-key-chart_overview svg").get_by_text(label, exact=True)
    name.scroll_into_view_if_needed()
    box = name.bounding_box()
    page.mouse.click(box["x"] + box["width"] + 150, box["y"] + box["height"] / 2)


def upload(page, server, file):
    harness.open_screen(page, server, "data")
    bring(page, file)
    harness.answer(page, better="Lower")
    page.get_by_role("link", name="Sensitivity").click()
    harness.wait_until_idle(page)


def test_the_verdict_follows_the_stated_conclusion(screen):
    expect(verdict(screen)).to_contain_text("lowers the outcome holds in the main analysis and in all")
    screen.get_by_text("raises the outcome").click()
    expect(verdict(screen)).to_contain_text("raises the outcome does not hold in the main analysis")
    screen.get_by_role("slider").press("ArrowRight")
    expect(verdict(screen)).to_contain_text("raises the outcome by more than 0.5% of baseline")


@pytest.mark.journey
def test_a_click_on_a_row_loads_it_and_can_be_undone_and_repeated(screen):
    for _ in range(2):
        click_row(screen, "Without post-only (17)")
        expect(screen.get_by_text("33 of 50 studies")).to_be_visible()
        harness.wait_until_idle(screen)
        screen.get_by_role("button", name="Undo").click()
        expect(screen.get_by_text("33 of 50 studies")).to_have_count(0)
        harness.wait_until_idle(screen)


def test_combinations_can_be_stopped_carried_on_and_loaded(page, server_without_stan):
    harness.open_screen(page, server_without_stan, "sensitivity")
    open_tab(page, "Combinations")
    page.get_by_role("button", name="Fit the combinations").click()
    expect(page.get_by_text(re.compile(r"Fitting \d+ of"))).to_be_visible()
    page.get_by_role("button", name="Stop").click()
    expect(page.get_by_text("Stopped.")).to_be_visible()
    page.get_by_role("button", name="Carry on").click()
    expect(verdict(page)).to_contain_text("combinations", timeout=180_000)
    harness.wait_until_idle(page)
    page.locator(".st-key-chart_curve").click(position={"x": 400, "y": 150})
    expect(page.locator(".st-key-undo")).to_contain_text("Undo loading")


@pytest.mark.parametrize(
    ("tab", "words"),
    [
        ("Leave one out", "all 50 analyses"),
        ("Filter studies", "subsets"),
        ("Sweeps", "values tried"),
        ("Tipping point", "holds with any shift"),
    ],
)
def test_each_tab_gives_a_verdict_and_draws(screen, tab, words):
    open_tab(screen, tab)
    expect(verdict(screen)).to_contain_text(words)
    expect(screen.locator("[data-testid=stVegaLiteChart] .mark-symbol.role-mark path").first).to_be_visible()


def test_a_bolder_conclusion_has_a_tipping_point(screen):
    open_tab(screen, "Tipping point")
    for _ in range(5):
        screen.get_by_role("slider").press("PageUp")
    expect(verdict(screen)).to_contain_text(
        re.compile(r"by more than 25% of baseline would be lost if, .* 1\d")
    )


def test_the_tipping_point_and_a_point_of_a_sweep_can_be_loaded(screen):
    open_tab(screen, "Tipping point")
    fill(screen, "Type a value for Smallest effect that matters", "25")
    button = screen.get_by_role("button", name=re.compile("^Use a value just past it"))
    shift = button.inner_text().split(": ")[1]
    expect(verdict(screen)).to_contain_text("would be lost")
    button.click()
    harness.wait_until_idle(screen)
    expect(verdict(screen)).not_to_contain_text("would be lost")
    visit(screen, "Assumptions")
    expect(screen.get_by_role("textbox", name="Extra trend")).to_have_value(shift)

    visit(screen, "Sensitivity")
    open_tab(screen, "Sweeps")
    screen.locator(".st-key-chart_sweep .mark-symbol.role-mark").last.locator("path").first.click()
    expect(screen.get_by_role("button", name="Undo loading")).to_contain_text("0.3%")
    visit(screen, "Priors")
    expect(screen.get_by_role("textbox", name="Width (SD)")).to_have_value("0.3%")


def test_a_scenario_keeps_its_name_as_typed_and_its_settings(screen):
    name = "*Mine* ![x](y.png) $1 <b>"
    open_tab(screen, "Scenarios")
    screen.get_by_label("Name the present settings").fill(name)
    screen.get_by_role("button", name="Keep as a scenario").click()
    open_tab(screen, "Overview")
    click_row(screen, "Without post-only (17)")
    expect(screen.get_by_text("33 of 50 studies")).to_be_visible()
    open_tab(screen, "Scenarios")
    expect(screen.locator(".st-key-chart_scenarios")).to_contain_text(f"“{name}”")
    screen.get_by_role("button", name="Load", exact=True).click()
    expect(screen.get_by_text("33 of 50 studies")).to_have_count(0)
    expect(screen.get_by_test_id("stMain").locator(f"img, b, {ITALICS}")).to_have_count(0)


def test_a_large_table_waits_to_be_asked_and_shows_its_outlier_literally(page, server_without_stan, tmp_path):
    frame, name = literature(200, 0, 0), "O'Brien *et al* ![x](y.png)"
    frame.loc[2, ["study_id", "mean_post_treatment"]] = name, 1.6
    frame.to_csv(tmp_path / "large.csv", index=False)
    upload(page, server_without_stan, tmp_path / "large.csv")
    expect(page.get_by_role("button", name="Try the alternatives")).to_be_visible()
    open_tab(page, "Leave one out")
    page.get_by_role("button", name="Leave out each study in turn").click()
    expect(page.get_by_text(f"“{name}” has the most influence")).to_be_visible(timeout=120_000)
    expect(page.locator(".st-key-chart_influence .mark-symbol.role-mark path")).to_have_count(16)
    expect(page.locator(".st-key-chart_influence")).to_contain_text(f"Without {name}")
