"""What stands beside the result: its unit, its doubts, and whatever was changed to get it."""

import pytest
from playwright.sync_api import expect

from metadid_core.importing import to_dataset
from metadid_core.model import Analysis
from metadid_core.review import Review, saved
from tests.browser import harness
from tests.browser.test_analysis import click, go, nudge, open_example
from tests.browser.test_export import answered, open_file
from tests.tables import fault


@pytest.fixture
def show(page, live_server):
    """Opens a table as a saved analysis, and gives the headline of its Results."""
    harness.open_screen(page, live_server, "export")

    def show(table, **settings):
        analysis = Analysis(to_dataset(table)).with_settings(benefit="lower", **settings)
        open_file(page, saved.dumps(Review.of(answered(analysis))))
        go(page, "Results")
        return page.locator(".st-key-headline")

    return show


def test_post_only_trials_are_percentages_of_the_control_mean(page, show):
    expect(show(fault("post_only").assign(randomised="yes"))).to_contain_text("16.2% of the control mean")
    expect(page.locator(".st-key-chart_forest")).to_contain_text("Effect (% of the control mean)")
    expect(page.get_by_label("In real units, at a control mean of", exact=True)).to_have_value("46")
    main = page.get_by_test_id("stMain")
    expect(main).not_to_contain_text("parallel")
    expect(main).not_to_contain_text("of baseline")


def test_real_units_start_from_a_baseline_that_the_studies_share(page, show):
    show(fault("mostly_post_only").assign(randomised="no"))
    expect(page.get_by_label("In real units, at a baseline of", exact=True)).to_have_value("60.1")
    expect(page.get_by_text("−6.1 outcome units")).to_be_visible()


def test_a_hint_and_a_category_without_controls_stand_beside_the_headline(page, show):
    table = fault("borrowing_subgroup")
    table.loc[0, "mean_post_treatment"] = 155
    headline = show(table, covariates=["setting"])
    expect(headline).to_contain_text("Alder: The mean for treatment after is 155")
    expect(headline).to_contain_text("Where setting is “home”, there is no controlled study.")


def test_departures_follow_the_headline_to_every_screen(page, live_server):
    harness.open_screen(page, live_server)
    open_example(page, "recovery")
    go(page, "Assumptions")
    nudge(page, "Extra trend", "ArrowRight", 2)
    expect(page.get_by_text("Time trend: −")).to_contain_text("% in uncontrolled studies, given")
    go(page, "Priors")
    click(page, "Sceptical")
    for screen in ("Assumptions", "Priors", "Export", "Results"):
        go(page, screen)
        expect(page.locator(".st-key-headline")).to_contain_text(
            "2% of baseline higher. Priors, sceptical: pooled effect Normal(0%, 5%)"
        )
    page.get_by_text("Assumptions and notes").click()
    expect(page.get_by_role("listitem").filter(has_text="Priors, sceptical")).to_be_visible()


def test_unlike_instruments_get_no_baseline_and_no_idle_control(page, live_server):
    harness.open_screen(page, live_server)
    open_example(page, "training")
    go(page, "Results")
    expect(page.get_by_role("spinbutton", name="In real units")).to_have_value("")
    expect(page.get_by_text("so type your own")).to_be_visible()
    go(page, "Assumptions")
    click(page, "Advanced")
    expect(page.get_by_label("Let the priors decide")).to_be_disabled()
    expect(page.get_by_text("The studies can separate the effect from the time trend")).to_be_visible()
