"""Checks, Compare and Sensitivity say what their charts show."""

import re
from urllib.parse import urlencode

import numpy as np
import pytest
from playwright.sync_api import expect

from metadid_core import normal
from metadid_core.importing import load_files
from metadid_core.model import NAIVE, Analysis, Settings
from metadid_core.results import live_fit
from metadid_core.results.sensitivity.specifications import specification_curve
from metadid_core.review import OutcomeAnalysis, Review, saved
from pages.shared.examples import EXAMPLES, example_query
from tests.browser import harness
from tests.browser.test_export import answered
from tests.results.reading import numbers
from tests.tables import DATA, live, published

CENTRES = "marks => marks.map(mark => [mark.getScreenCTM().e, mark.getScreenCTM().f])"


@pytest.fixture
def open_example(page, live_server):
    def open_(screen, key, **settings):
        query = example_query(EXAMPLES[key].analysis.with_settings(**settings))
        harness.open_screen(page, live_server, f"{screen}?{urlencode(query)}")

    return open_


@pytest.fixture
def open_saved(page, live_server):
    def open_(screen, work):
        harness.open_screen(page, live_server, "export")
        file = {"name": "saved.json", "mimeType": "application/json", "buffer": saved.dumps(Review.of(work))}
        page.locator("input[type=file]").set_input_files(file)
        expect(page.get_by_text(live_fit(work.analysis).sentence).first).to_be_visible()
        harness.wait_until_idle(page)
        page.get_by_test_id("stTopNavLink").filter(has_text=screen).click()
        harness.wait_until_idle(page)

    return open_


def open_tab(page, name):
    page.get_by_role("tab", name=name).click()
    harness.wait_until_idle(page)


def marks(page, chart, kind):
    found = page.locator(f".st-key-chart_{chart} .mark-{kind}.role-mark > *")
    expect(found.first).to_be_attached()
    return found


def test_checks_names_the_designs_that_its_chart_puts_apart_and_a_prior_in_conflict(page, open_example):
    open_example("checks", "covariates", **NAIVE)
    open_tab(page, "Do the designs agree?")
    printed = marks(page, "designs", "text").filter(has_text="%").all_text_contents()
    apart = [text for text in printed if numbers(text)[1] * numbers(text)[2] > 0]
    assert (len(apart), len(printed)) == (2, 4)
    for text in ("The designs disagree.", *apart):
        expect(page.get_by_test_id("stAlertContentWarning")).to_contain_text(text)

    open_example("checks", "mixed", priors={"treatment_effect_mean": normal(0, 0.015)})
    expect(page.get_by_test_id("stAlertContentWarning")).to_contain_text("The prior conflicts with the data.")
    expect(page.get_by_text("predicts these studies well")).to_have_count(0)


def test_checks_warns_of_a_lopsided_funnel(page, open_saved):
    open_saved("Checks", OutcomeAnalysis.answered(live(published(-0.05, survival=0)).analysis))
    expect(page.get_by_test_id("stAlertContentWarning")).to_contain_text("The funnel plot is asymmetric")
    open_tab(page, "Funnel plot")
    expect(marks(page, "funnel", "symbol")).to_have_count(40)
    expect(marks(page, "funnel", "area")).to_have_count(3)


@pytest.mark.parametrize(
    ("settings", "face_value"), [({"design_effects": True}, -23), ({"scale": "absolute"}, -13)]
)
def test_the_gap_leads_to_face_value_and_adds_up_on_screen(page, open_example, settings, face_value):
    open_example("compare", "recovery", **settings)
    open_tab(page, "Where the gap comes from")
    (size,) = numbers(page.get_by_role("heading", level=3).inner_text())
    parts = numbers(page.get_by_text("The difference is made up of").inner_text())
    pooled, naive = numbers(" ".join(page.get_by_test_id("stMetricValue").all_inner_texts()))
    assert round(naive) == face_value
    assert sum(parts) == -size == naive - pooled
    assert numbers(" ".join(marks(page, "gap", "text").all_text_contents())) == [pooled, *parts, naive]


def test_compare_explains_arms_that_start_apart(page, open_saved):
    data = load_files([DATA / "faults" / "imbalance.csv"])
    open_saved("Compare", answered(Analysis(data, Settings(scale="absolute", benefit="lower"))))
    expect(
        page.get_by_text(
            "final values give 0.0 and change scores give −5.0, because the treated groups began"
        )
    ).to_be_visible()
    expect(page.locator(".st-key-chart_methods")).to_contain_text("Final values")


def test_each_choice_is_marked_under_its_own_combination(page, open_saved):
    work = saved.loads((DATA / "faults" / "back_pain.json").read_bytes()).work
    open_saved("Sensitivity", work)
    open_tab(page, "Combinations")
    page.get_by_role("button", name="Fit the combinations").click()
    curve = specification_curve(live_fit(work.analysis))
    expect(
        page.get_by_text(re.search(r"disagree most often if it concerns [^(]+", curve.verdict)[0].strip())
    ).to_be_visible(timeout=180_000)
    harness.wait_until_idle(page)

    centres = np.array(marks(page, "curve", "symbol").evaluate_all(CENTRES))
    points, ticks = np.split(centres, [len(curve.ranked)])
    chosen = [(place, o) for place, t in enumerate(curve.ranked) for o in curve.combinations.get(t, ())]
    assert (np.diff(points[:, 0]) > 0).all()
    assert ticks[:, 0] == pytest.approx([points[place, 0] for place, _ in chosen], abs=0.01)
    assert np.unique(ticks[:, 1], return_inverse=True)[1].tolist() == [
        curve.options.index(o) for _, o in chosen
    ]
