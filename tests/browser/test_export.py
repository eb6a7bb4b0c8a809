"""The Export screen, and the copy of the work that the browser keeps."""

import io
import json
from pathlib import Path

import docx
import pytest
from playwright.sync_api import expect

from metadid_core.export import saved
from metadid_core.model.analysis import Analysis
from metadid_core.model.settings import Settings
from metadid_core.results.fit import live_fit
from metadid_core.studies.load import load_files
from tests.browser import harness

DATA = Path(__file__).parents[1] / "data"
FULL = (DATA / "saved" / "version-1.json").read_bytes()
ODD = saved.dumps(
    saved.SavedWork(
        Analysis(load_files([DATA / "awkward" / "odd_names.csv"]), Settings(engine="live", outcome="*gait*"))
    )
)
EXAMPLE = "Treatment lowered the outcome by 3"
KEPT = "Object.keys(localStorage).filter((key) => key.startsWith('metadid:'))"


@pytest.fixture(scope="module")
def server(live_server):
    return live_server


def sentence(content):
    return live_fit(saved.loads(content).analysis).sentence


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


def new_tab(page, server, screen="export"):
    tab = page.context.new_page()
    harness.open_screen(tab, server, screen)
    return tab


def test_downloads_are_of_the_result_on_screen(open_screen):
    page = open_screen("export")
    open_file(page, ODD)
    page.get_by_label("Random seed").fill("9")
    page.get_by_label("Random seed").press("Enter")
    fit = live_fit(saved.loads(ODD).analysis.with_settings(seed=9))
    expect_headline(page, fit.sentence)
    assert saved.loads(download(page, "Save the analysis")).analysis == fit.analysis
    assert "*gait*" in download(page, "SVG").decode()
    report = docx.Document(io.BytesIO(download(page, "Word report")))
    assert fit.sentence in [paragraph.text for paragraph in report.paragraphs]
    page.get_by_role("tab", name="Tables").click()
    assert repr(100 * fit.estimate().value) in download(page, "CSV").decode()
    page.get_by_role("tab", name="Python script").click()
    assert b"seed=9" in download(page, "Python script")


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


def test_a_reload_and_a_new_tab_lose_nothing_and_never_show_the_example(open_screen, server):
    page = open_screen("export")
    assert page.evaluate(KEPT) == []
    open_file(page, FULL)
    page.add_init_script(
        "new MutationObserver(() => window.flashed ||= /Simulated example/.test(document.body?.textContent))"
        ".observe(document, {subtree: true, childList: true, characterData: true})"
    )
    open_screen("export")
    expect_headline(page, sentence(FULL))
    assert page.evaluate("window.flashed") is False
    tab = new_tab(page, server)
    assert saved.loads(download(tab, "Save the analysis")) == saved.loads(FULL)


def test_two_tabs_keep_their_own_work(open_screen, server):
    first = open_screen("export")
    open_file(first, FULL)
    second = new_tab(first, server)
    open_file(second, ODD)
    first.get_by_label("Random seed").fill("3")
    first.get_by_label("Random seed").press("Enter")
    harness.wait_until_idle(first)
    harness.open_screen(second, server, "export")
    expect_headline(second, sentence(ODD))
    second.close()
    third = new_tab(first, server)
    expect(third.get_by_label("Random seed")).to_have_value("3")
    third.get_by_role("button", name="Reopen 10 studies").click()
    expect_headline(third, sentence(ODD))


def test_a_link_does_not_destroy_the_work(open_screen):
    page = open_screen("export")
    open_file(page, ODD)
    open_screen("export?example=recovery")
    open_screen("export")
    expect_headline(page, "Treatment lowered pain")
    page.get_by_role("button", name="Reopen 10 studies").click()
    expect_headline(page, sentence(ODD))


def test_an_open_page_survives_a_server_restart(page, tmp_path):
    no_stan = harness.without_stan(tmp_path / "cache")
    with harness.serve(no_stan) as server:
        harness.open_screen(page, server, "export")
        open_file(page, ODD)
    with harness.serve(no_stan, port=server.port):
        # The new session has no history, so this shows that it has drawn the page.
        expect(page.get_by_role("button", name="Undo")).to_be_hidden(timeout=90_000)
        expect_headline(page, sentence(ODD))


def test_a_damaged_copy_is_reported_and_kept(open_screen):
    page = open_screen("export")
    open_file(page, ODD)
    page.evaluate(
        f"sessionStorage.clear(); for (const key of {KEPT})"
        'localStorage[key] = localStorage[key].replace(\'"data":"\', \'"data":"AAAA\')'
    )
    open_screen("export")
    expect(page.get_by_text("could not be restored")).to_be_visible()
    expect_headline(page, EXAMPLE)
    open_file(page, FULL)
    assert len(page.evaluate(KEPT)) == 2


def test_full_storage_is_reported(open_screen):
    page = open_screen("export")
    page.evaluate(
        "for (let n = 2 ** 23; n > 8; n /= 2) try { localStorage['filler' + n] = 'x'.repeat(n) } catch {}"
    )
    open_file(page, ODD)
    expect(page.get_by_role("alert").filter(has_text="cannot keep your latest work")).to_be_visible()


def test_the_work_can_be_erased(open_screen):
    page = open_screen("export")
    open_file(page, ODD)
    page.get_by_text("Keep my work in this browser").click()
    expect(page.get_by_text("Nothing is kept")).to_be_visible()
    open_file(page, FULL)
    assert page.evaluate(KEPT) == []
    open_screen("export")
    expect_headline(page, EXAMPLE)
    expect(page.get_by_text("Nothing is kept")).to_be_visible()


def test_the_forest_plot_scrolls_in_a_narrow_window(open_screen):
    page = open_screen("results")
    page.set_viewport_size({"width": 420, "height": 900})
    forest = page.locator(".st-key-chart_forest")
    expect(forest.get_by_text("At face value", exact=True)).to_be_attached()
    assert forest.evaluate("(box) => box.scrollWidth >= 735 && box.clientWidth < 420")
