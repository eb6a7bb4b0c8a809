"""Other programs' files, from the upload on."""

from playwright.sync_api import expect

from tests.browser.harness import open_screen
from tests.browser.visitor import press, status, upload
from tests.studies.samples import FAULTS, zipped


def test_event_counts_and_a_zipped_review_are_read(page, live_server, tmp_path):
    open_screen(page, live_server, "data")
    press(page, "Upload a file")
    page.locator("input[type=file]").set_input_files(FAULTS / "event_counts.csv")
    expect(page.locator(".st-key-understood")).to_contain_text("treated had 4 events in 50 people")
    press(page, "Cancel")
    (file := tmp_path / "review.zip").write_bytes(
        zipped({"review.rm5": (FAULTS / "revman5.rm5").read_bytes()})
    )
    upload(page, file)
    expect(page.locator(".st-key-understood")).to_contain_text("treated ended at 26.8, control ended at 31.5")
    page.get_by_role("button", name="Import", exact=True).click()
    expect(status(page)).to_contain_text("5 of 5")
