"""Assumptions, Priors, Results, Compare and Checks, as a user drives them."""

import pytest
from playwright.sync_api import expect

from metadid_core import cauchy, normal
from metadid_core.importing import load_files
from metadid_core.model import Analysis
from metadid_core.results import compare_methods, fit_analysis, live_fit
from pages.compare.comparison_view import gap_sentences
from pages.shared.examples import EXAMPLES
from tests.browser import harness
from tests.browser.visitor import ITALICS, bring
from tests.tables import DATA

MIXED = EXAMPLES["mixed"].analysis


@pytest.fixture
def app(page, live_server):
    harness.open_screen(page, live_server)
    return page


def go(page, screen):
    page.get_by_test_id("stTopNavLink").filter(has_text=screen).click()
    harness.wait_until_idle(page)


def click(page, text):
    page.get_by_text(text, exact=True).first.click()
    harness.wait_until_idle(page)


def open_example(page, key):
    go(page, "Data")
    click(page, "Examples")
    page.locator(f".st-key-example-{key} button").click()
    harness.wait_until_idle(page)
    return EXAMPLES[key].analysis


def upload(page, path):
    go(page, "Data")
    bring(page, path)
    harness.answer(page)


def nudge(page, label, key, times=1):
    slider = page.get_by_role("slider", name=label)
    for _ in range(times):
        slider.press(key)
    harness.wait_until_idle(page)


def expect_result(page, analysis):
    expect(page.get_by_role("heading", level=3).first).to_have_text(live_fit(analysis).sentence)


def chart(page, key):
    found = page.locator(f".st-key-chart_{key}")
    expect(found.locator(".role-mark > *").first).to_be_attached()
    return found


def test_a_deep_link_to_a_cold_server_has_the_menu_and_a_result(page, server_without_stan):
    harness.open_screen(page, server_without_stan, "priors")
    expect(page.get_by_test_id("stTopNavLink")).to_have_count(10)
    expect_result(page, MIXED)
    go(page, "Checks")
    expect(page.locator(".st-key-fit_line")).to_contain_text(
        "calculated by the live engine · Stan is not installed"
    )


def test_stan_takes_over_and_hands_back_when_a_control_moves(stan, open_screen):
    page = open_screen("assumptions")
    line = page.locator(".st-key-fit_line")
    expect(line).to_contain_text("· double-checked", timeout=90_000)
    expect(page.get_by_role("heading", level=3)).to_have_text(fit_analysis(MIXED).sentence)
    click(page, "Heterogeneity")
    page.get_by_text("Designs may differ in effect").click()
    expect(line).to_contain_text("double-checking")
    go(page, "Checks")
    click(page, "Computation")
    page.get_by_text("Technical details").click()
    expect(page.get_by_text("The two engines agree")).to_be_visible(timeout=90_000)
    expect(line).to_contain_text("calculated by Stan")
    expect(chart(page, "trace").locator(".mark-line.role-mark")).to_have_count(4)


def test_a_slider_moves_the_curve_on_axes_that_hold_still_and_outlasts_a_reload(app):
    go(app, "Assumptions")
    nudge(app, "Extra trend", "ArrowRight")
    posterior = chart(app, "posterior")
    axis, curve = (
        posterior.locator(".role-axis-label").first,
        posterior.locator(".mark-line.role-mark path").first,
    )
    labels, shape = axis.text_content(), curve.get_attribute("d")
    nudge(app, "Extra trend", "ArrowRight", 2)
    shifted = MIXED.with_settings(pp_trend_shift=0.03)
    expect_result(app, shifted)
    expect(curve).not_to_have_attribute("d", shape)
    assert axis.text_content() == labels
    expect(posterior).to_contain_text("Default assumptions")

    go(app, "Results")
    expect_result(app, shifted)
    app.reload()
    expect_result(app, shifted)
    go(app, "Assumptions")
    expect(app.get_by_role("textbox", name="Extra trend")).to_have_value("3% higher")
    click(app, "Heterogeneity")
    click(app, "Allow outlying studies")
    expect(
        app.get_by_text("uncontrolled studies: 3% of baseline higher. Allow outlying studies: Yes.")
    ).to_be_visible()
    click(app, "Back to the default assumptions")
    expect_result(app, MIXED)
    click(app, "Biases")
    expect(app.get_by_role("textbox", name="Extra trend")).to_have_value("0%")


def test_a_new_scale_says_what_was_converted_and_can_be_undone(app):
    go(app, "Assumptions")
    nudge(app, "Extra trend", "ArrowRight")
    click(app, "Own units")
    expect(app.get_by_text("the extra trend in uncontrolled studies, from 1% to")).to_be_visible()
    click(app, "Undo changing the scale")
    expect_result(app, MIXED.with_settings(pp_trend_shift=0.01))


def test_a_narrow_window_puts_the_result_first_and_leaves_charts_room(app):
    go(app, "Compare")
    app.set_viewport_size({"width": 420, "height": 900})
    harness.wait_until_idle(app)
    assert chart(app, "methods").locator(".role-axis-grid").first.bounding_box()["width"] > 120
    app.set_viewport_size(harness.VIEWPORT)
    go(app, "Assumptions")
    expect(app.get_by_role("link", name="Link to heading")).to_have_count(0)
    app.set_viewport_size({"width": 420, "height": 900})
    expect(chart(app, "posterior")).to_be_in_viewport()


def test_problems_name_no_code(app):
    upload(app, DATA / "awkward" / "no_did.csv")
    go(app, "Results")
    expect(app.get_by_text("the arms started level; or let the priors decide.")).to_be_visible()


def test_idle_controls_say_why(app):
    open_example(app, "parkinson")
    go(app, "Assumptions")
    expect(app.get_by_role("slider", name="Extra trend")).to_be_disabled()
    expect(app.get_by_text("Not used here. No uncontrolled study takes its time trend")).to_be_visible()


def test_a_scale_that_does_not_fit_gives_no_result_and_a_way_back(app):
    parkinson = open_example(app, "parkinson")
    go(app, "Assumptions")
    click(app, "% of baseline")
    expect(app.get_by_text("There is no result until 29 problems are fixed.")).to_be_visible()
    expect(app.locator(".st-key-chart_posterior")).to_have_count(0)
    click(app, "Use own units")
    expect_result(app, parkinson)
    expect(app.get_by_role("radio", name="Own units")).to_be_checked()


def test_priors_by_preset_family_and_slider(app):
    go(app, "Priors")
    click(app, "Sceptical")
    expect(app.get_by_text("Statisticians write this one as Normal(0%, 5%).")).to_be_visible()
    click(app, "Reset all priors")
    expect_result(app, MIXED)

    nudge(app, "Width (SD)", "Home")
    narrow = {"treatment_effect_mean": normal(0, 0.0026)}
    expect_result(app, MIXED.with_settings(priors=narrow))
    click(app, "Heterogeneity of effects")
    nudge(app, "Width", "ArrowLeft")
    expect_result(app, MIXED.with_settings(priors=narrow | {"treatment_effect_sd": cauchy(0.24)}))
    click(app, "Advanced")
    click(app, "Half-normal")
    expect(app.get_by_text("Statisticians write this one as half-Normal(0%, 24%).")).to_be_visible()
    expect(chart(app, "parameter")).to_contain_text("Prior (shape only, not to scale)")


def test_results_level_threshold_and_real_units(app):
    expect(chart(app, "forest").get_by_text("study_", exact=False)).to_have_count(50)
    click(app, "90%")
    ninety = MIXED.with_settings(interval=0.9)
    expect_result(app, ninety)
    expect(chart(app, "forest")).to_contain_text("% (90% interval)")
    nudge(app, "Smallest effect", "End")
    expect(app.get_by_test_id("stMetric").nth(1)).to_contain_text("Probability of benefit over 50%")
    expect(app.get_by_test_id("stMetricValue").nth(1)).to_have_text("under 1%")
    baseline = app.get_by_label("In real units, at a baseline of", exact=True)
    baseline.fill("100")
    baseline.press("Enter")
    expect(app.get_by_text(f"−{-100 * live_fit(ninety).estimate().value:.1f} outcome units")).to_be_visible()


def test_covariates_in_words_and_charts(app):
    analysis = open_example(app, "covariates")
    go(app, "Results")
    click(app, "Covariates")
    for column in ("dose", "setting"):
        box = app.get_by_role("combobox", name="Covariates that add to the effect")
        box.evaluate(
            "box => box.scrollIntoView({block: 'center'})"
        )  # since a later scroll would close its list
        harness.wait_until_idle(app)
        box.click()
        app.get_by_role("option", name=column).click()
        app.keyboard.press("Escape")
        harness.wait_until_idle(app)
    expect_result(app, analysis.with_settings(covariates=["dose", "setting"]))
    expect(app.get_by_text("With each extra unit of dose, the effect changes by −")).to_be_visible()
    expect(chart(app, "bubble_0").locator(".mark-symbol.role-mark path")).to_have_count(len(analysis.studies))
    expect(chart(app, "differences_1")).to_contain_text("home minus clinic")


@pytest.mark.journey
def test_compare_and_checks_expose_the_naive_model(app):
    recovery = open_example(app, "recovery")
    go(app, "Compare")
    answer, *reasons = gap_sentences(compare_methods(live_fit(recovery)))
    expect(app.get_by_role("heading", level=3)).to_have_text(answer)
    expect(app.get_by_text(" ".join(reasons))).to_be_visible()
    for tab, key, text in (
        ("Other methods", "methods", "Ordinary meta-analysis"),
        ("Where the gap comes from", "gap", "Ignoring time trend"),
        ("Weight of each design", "weights", "Share of the weight (%)"),
    ):
        click(app, tab)
        expect(chart(app, key)).to_contain_text(text)
    go(app, "Checks")
    expect(app.get_by_text("The model predicts these studies well")).to_be_visible()
    go(app, "Assumptions")
    click(app, "None")
    go(app, "Checks")
    expect(app.get_by_text("The designs disagree.")).to_be_visible()


def test_individual_data_have_their_own_check(app):
    upload(app, DATA / "reference" / "individual.csv")
    go(app, "Checks")
    click(app, "Individual values")
    expect(chart(app, "cell_1")).to_contain_text("S01: Treatment, after")


def test_names_stay_text_on_every_screen(app):
    odd = DATA / "awkward" / "odd_names.csv"
    upload(app, odd)
    outcome = "*pain* ![x](y.png) :smile: www.a.org -> $a$"
    app.get_by_label("What is the outcome?").fill(outcome)
    app.keyboard.press("Enter")
    harness.wait_until_idle(app)
    main = app.get_by_test_id("stMain")
    for screen in ("Assumptions", "Priors", "Sensitivity", "Export", "Results"):
        go(app, screen)
        assert outcome in main.inner_text().replace("\u2060", ""), screen
        expect(main.locator(f"img[src*='y.png'], .katex, {ITALICS}, a[href*='a.org']")).to_have_count(0)
    drawn = chart(app, "forest").locator("text").all_text_contents()
    names = [study.id for study in Analysis(load_files([odd])).studies]
    assert set(names[:-1]) <= set(drawn)
    assert names[-1] in " ".join(drawn)


def test_the_forest_plot_follows_its_options_and_undo(app):
    forest = chart(app, "forest")
    expect(forest).to_contain_text("Subtotal")
    click(app, "Columns, order, groups, axis and risk of bias")
    click(app, "Means and SDs")
    expect(forest).to_contain_text("Before (SD)")
    assert forest.evaluate("(box) => box.scrollWidth <= box.clientWidth")
    app.get_by_role("button", name="Undo changing the forest plot").click()
    harness.wait_until_idle(app)
    expect(forest).not_to_contain_text("Before (SD)")
    app.get_by_role("tab", name="Subgroups").click()
    note = app.get_by_role("paragraph").filter(
        has_text="Subgroups are compared with the controlled before-after design, the reference."
    )
    expect(note).to_be_visible()
