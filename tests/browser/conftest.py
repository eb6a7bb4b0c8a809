from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

from tests.browser import harness

expect.set_options(timeout=20_000)


@pytest.fixture(autouse=True)
def no_traceback():
    """The browser is never shown one, so only the server's log tells."""
    yield
    printed = harness.printed_since_last_asked()
    assert "Traceback" not in printed, printed


@pytest.fixture(scope="session")
def server(browser):
    """One dashboard for all the tests, as a user would start it. Ask for `stan` too if Stan must be ready."""
    with harness.serve() as server:
        yield server


@pytest.fixture(scope="module")
def live_server(browser, tmp_path_factory):
    """Without Stan, so that the numbers on screen can be compared exactly."""
    with harness.serve(harness.without_stan(tmp_path_factory.mktemp("cache"))) as server:
        yield server


@pytest.fixture
def start_server(browser):
    """Start a further dashboard for one test. Takes the arguments of `harness.serve`."""
    with ExitStack() as servers:
        yield lambda *args, **options: servers.enter_context(harness.serve(*args, **options))


@pytest.fixture
def server_without_stan(start_server, tmp_path):
    """A dashboard that nobody has visited, with an empty cache and the download turned off."""
    return start_server(harness.without_stan(tmp_path / "cache"))


@pytest.fixture
def page(browser):
    """A new visitor, with storage of their own and leave to use the clipboard."""
    with browser.new_context(
        viewport=harness.VIEWPORT, permissions=["clipboard-read", "clipboard-write"]
    ) as context:
        yield context.new_page()


@pytest.fixture
def open_screen(page, server):
    """`open_screen("results")` loads that screen of the common server and returns the page."""

    def open_(screen=""):
        harness.open_screen(page, server, screen)
        return page

    return open_
