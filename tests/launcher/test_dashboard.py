"""From a double click to a Word report, with the real libraries from PyPI."""

import io
import shutil

import docx
from playwright.sync_api import expect

from tests.browser import harness
from tests.browser.test_export import ODD, download, upload
from tests.launcher.systems import ROOT


def test_a_double_click_leads_to_a_fit_and_its_word_report(computer, browser):
    for folder in (".streamlit", "metadid_core", "pages", "stan"):
        shutil.copytree(ROOT / folder, computer.project / folder)
    shutil.copy(ROOT / "app.py", computer.project)
    computer.environment |= harness.without_stan(computer.system.path(computer.home / "no-stan"))
    computer.opens(computer.click())
    with browser.new_context(viewport=harness.VIEWPORT) as visitor:
        page = visitor.new_page()
        page.set_default_timeout(300_000)
        page.goto(f"{computer.url}/export")
        page.get_by_test_id("stDownloadButton").first.wait_for()
        harness.wait_until_idle(page)
        upload(page, ODD)
        headline = page.get_by_role("heading", level=3)
        expect(headline).to_contain_text("*gait*", timeout=300_000)
        harness.wait_until_idle(page)
        shown = headline.inner_text()
        report = docx.Document(io.BytesIO(download(page, "Word report")))
    assert shown.split() in [paragraph.text.split() for paragraph in report.paragraphs]
    assert report.inline_shapes, "the figures come from a background worker"
    assert "already running" in computer.opens(computer.click()).text
