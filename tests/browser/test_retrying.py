import sys
from pathlib import Path

from playwright.sync_api import expect

from tests.browser import harness


def test_a_page_that_nobody_touches_tries_again_after_the_worker_dies(page, start_server, tmp_path):
    grave, root = tmp_path / "grave", Path(__file__).parents[2]
    env = harness.without_stan(tmp_path / "cache") | {"GRAVE": str(grave), "PYTHONPATH": str(root)}
    command = (sys.executable, "-c", "from tests.browser.mortal_stan import main; main()")
    harness.open_screen(page, start_server(env, command=command), "assumptions")
    expect(page.locator(".st-key-fit_line")).to_contain_text("· double-checked", timeout=120_000)
    assert grave.exists()
    assert "WorkerLost" in harness.printed_since_last_asked()
