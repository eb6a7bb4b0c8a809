"""One more person in the room, in a real browser, who asks for the slowest things there are, one after another."""

import tempfile
import time
from collections.abc import Callable
from itertools import cycle
from pathlib import Path

from playwright.sync_api import Page

from benchmarks.reading import individuals
from tests.browser import harness
from tests.browser.visitor import pick, press

PATIENCE_MS = 300_000
#: What was asked for, and from when until when it ran.
Spell = tuple[str, float, float]


def keep_busy(server: harness.Server, until: float) -> list[Spell]:
    spells = []
    with tempfile.TemporaryDirectory() as folder, harness.chromium() as browser:
        individuals(1_000_000).to_csv(large := Path(folder) / "large.csv", index=False)
        jobs: dict[str, tuple[str, Callable[[Page], None]]] = {
            "a specification curve": ("sensitivity", _curve),
            "a Word report": ("export", _report),
            "an upload of a million rows": ("data", lambda page: _upload(page, large)),
        }
        for seed, (name, (screen, job)) in enumerate(cycle(jobs.items()), 1000):
            if time.monotonic() > until:
                break
            with browser.new_context(viewport=harness.VIEWPORT) as context:
                (page := context.new_page()).set_default_timeout(PATIENCE_MS)
                harness.open_screen(
                    page, server, f"{screen}?seed={seed}&example=mixed"
                )  # so nothing is cached
                start = time.monotonic()
                job(page)
                spells.append((name, start, time.monotonic()))
    return spells


def _curve(page: Page) -> None:
    pick(page, "Combinations")
    page.get_by_role("button", name="Fit the combinations").click()
    page.locator(".st-key-chart_curve").wait_for()


def _report(page: Page) -> None:
    with page.expect_download() as download:
        page.get_by_role("button", name="Word report").click()
    download.value.path()


def _upload(page: Page, file: Path) -> None:
    if not page.locator("input[type=file]").count():
        press(page, "Upload a file")
    page.locator("input[type=file]").set_input_files(file)
    (confirm := page.get_by_role("button", name="Import", exact=True)).click()
    confirm.wait_for(state="detached")
