"""The Export screen."""

import io
import json
from pathlib import Path

import docx
import pytest
from playwright.sync_api import expect
from threadpoolctl import threadpool_limits

from metadid_core.importing import load_files
from metadid_core.model import Analysis, Settings
from metadid_core.results import live_fit
from metadid_core.review import OutcomeAnalysis, Review, edits, saved
from tests.browser import harness
from tests.browser.visitor import visit

DATA = Path(__file__).parents[1] / "data"
FULL = (DATA / "saved" / "version-1.json").read_bytes()
ODD = saved.dumps(
    Review.of(
        OutcomeAnalysis.answered(
            Analysis(
                edits.taken_as_not_randomised(load_files([DATA / "awkward" / "odd_names.csv"])),
                Settings(engine="live", outcome="*gait*"),
            )
        )
    )
)
EXAMPLE = "Treatment lowered the outcome by 3"


@pytest.fixture(scope="module")
def server(live_server):
    return live_server


def answered(analysis):
    return OutcomeAnalysis.answered(analysis.with_data(edits.taken_as_not_randomised(analysis.data)))


def sentence(content):
    return live_fit(saved.loads(content).work.analysis).headline[0]


def expect_headline(page, text):
    expect(page.get_by_role("heading", level=3)).to_contain_text(text, timeout=30_000)
    harness.wait_until_idle(page)


def upload(page, content):
    file = {"name": "analysis.json", "mimeType": "application/json", "buffer": content}
    page.locator("input[type=file]").set_input_files(file)


def open_file(page, content):
    upload(page, content)
    expect_headline(page, sentence(content))


def download(page, title):
    with page.expect_download(timeout=180_000) as started:
        page.get_by_test_id("stDownloadButton").get_by_role("button", name=title).click()
    return started.value.path().read_bytes()


@pytest.mark.journey
def test_downloads_are_of_the_result_on_screen(open_screen):
    page = open_screen("export")
    open_file(page, ODD)
    page.get_by_label("Random seed").fill("9")
    page.get_by_label("Random seed").press("Enter")
    with threadpool_limits(1):  # as the server computes, since more threads sum in another order
        fit = live_fit(saved.loads(ODD).work.analysis.with_settings(seed=9))
    expect_headline(page, fit.sentence)
    assert saved.loads(download(page, "Save the analysis")).work.analysis == fit.analysis
    assert "*gait*" in download(page, "SVG").decode()
    report = docx.Document(io.BytesIO(download(page, "Word report")))
    assert fit.sentence.split() in [paragraph.text.split() for paragraph in report.paragraphs]
    page.get_by_role("tab", name="Tables").click()
    assert repr(100 * fit.estimate().value) in download(page, "CSV").decode()
    page.get_by_role("tab", name="Python script").click()
    assert b"seed=9" in download(page, "Python script")


def test_a_reason_for_leaving_out_is_saved(open_screen):
    page, work = open_screen("export"), saved.loads(ODD).work
    first, second = (study.id for study in work.analysis.studies[-2:])
    open_file(page, saved.dumps(Review.of(work.with_settings(exclude=[first, second]))))
    page.get_by_test_id("stTopNavLink").filter(has_text="Data").click()
    page.get_by_text("Reasons for leaving out").click()
    for box, reason in ((1, "Retracted"), (0, "Wrong population")):
        harness.wait_until_idle(page)
        page.get_by_test_id("stExpander").get_by_role("textbox").nth(box).fill(reason)
        page.keyboard.press("Enter")
    expect(page.get_by_test_id("stExpander").get_by_role("textbox").last).to_have_value("Wrong population")
    page.get_by_test_id("stTopNavLink").filter(has_text="Export").click()
    reasons = saved.loads(download(page, "Save the analysis")).work.reasons
    assert reasons == ((first, "Retracted"), (second, "Wrong population"))


def test_a_bad_file_leaves_the_work_alone_and_a_good_one_can_be_undone(open_screen):
    page = open_screen("export")
    open_file(page, ODD)
    newer = json.dumps(json.loads(FULL) | {"version": 99}).encode()
    for content, message in ((FULL[:900], "damaged"), (newer, "newer metadid")):
        upload(page, content)
        expect(page.get_by_test_id("stAlert")).to_contain_text(message)
        expect_headline(page, sentence(ODD))
    page.get_by_role("button", name="Undo").click()
    expect_headline(page, EXAMPLE)


def test_the_forest_plot_scrolls_in_a_narrow_window(open_screen):
    page = open_screen("results")
    page.set_viewport_size({"width": 420, "height": 900})
    forest = page.locator(".st-key-chart_forest")
    expect(forest.get_by_text("At face value", exact=True).first).to_be_attached()
    assert forest.evaluate("(box) => box.scrollWidth >= 735 && box.clientWidth < 420")


def test_a_download_outlasts_other_runs(page, live_server):
    harness.open_screen(page, live_server, "export")
    with page.expect_download() as download:
        page.get_by_role("button", name="Save the analysis").click()
    for screen in ("Priors", "Assumptions", "Priors"):
        visit(page, screen)
    assert page.request.get(download.value.url).body() == download.value.path().read_bytes()
