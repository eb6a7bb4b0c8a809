"""A real server and a real browser, for the tests and the benchmarks.

with serve() as server, chromium() as browser:
    page = browser.new_page(viewport=VIEWPORT)
    open_screen(page, server, "results")
"""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path

from playwright.sync_api import Browser, Page, ViewportSize, sync_playwright

from tests.browser.idle import wait_until_idle, watch

VIEWPORT: ViewportSize = {"width": 1280, "height": 900}
PHONE: ViewportSize = {"width": 390, "height": 844}
METADID = (sys.executable, "-m", "metadid_core")


@dataclass(frozen=True)
class Server:
    address: str
    port: int
    process: subprocess.Popen[bytes]
    log_file: Path
    reviews: Path  # the folder in which it saves reviews, in place of the user's own

    @property
    def url(self) -> str:
        return f"http://{self.address}:{self.port}"

    def log(self) -> str:
        """All that the server has printed. Tracebacks go here, not to the browser."""
        return self.log_file.read_text(errors="replace")


_read_up_to: dict[Server, int] = {}  # of the running servers
_unread: list[str] = []


def printed_since_last_asked() -> str:
    """What every server has printed meanwhile, including those that have ended."""
    for server in _read_up_to:
        _read_on(server)
    printed = "".join(_unread)
    _unread.clear()
    return printed


def _read_on(server: Server) -> None:
    log = server.log()
    _unread.append(log[_read_up_to[server] :])
    _read_up_to[server] = len(log)


def without_stan(cache: Path) -> dict[str, str]:
    """The environment of a machine that has no Stan and may not fetch it. `cache` is an empty folder."""
    return {"METADID_CACHE": str(cache), "METADID_DOWNLOAD_STAN": "0", "CMDSTAN": ""}


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def serve(
    env: Mapping[str, str] | None = None,
    flags: Sequence[str] = (),
    *,
    port: int | None = None,
    command: Sequence[str] = METADID,
    address: str = "127.0.0.1",
) -> Iterator[Server]:
    """Run `metadid` from an empty folder until the block ends. `address` is where it should answer.

    It opens on the example of 50 studies, for which the speed targets are set, unless `env` names another.
    """
    port = port or free_port()
    with tempfile.TemporaryDirectory() as folder, (Path(folder) / "log").open("wb") as log:
        own = {"METADID_REVIEWS": str(Path(folder) / "reviews"), "METADID_EXAMPLE": "mixed"}
        env = {**os.environ, **own, **(env or {})}
        process = subprocess.Popen(
            [*command, f"--server.port={port}", "--server.headless=true", *flags],
            cwd=folder,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
        )
        server = Server(address, port, process, Path(log.name), Path(env["METADID_REVIEWS"]))
        _read_up_to[server] = 0
        try:
            _wait_until_up(server)
            yield server
        finally:
            _read_on(server)
            del _read_up_to[server]
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(10)
            process.kill()
            process.wait()


def _wait_until_up(server: Server) -> None:
    deadline = time.monotonic() + 90
    while server.process.poll() is None and time.monotonic() < deadline:
        with suppress(OSError), closing(HTTPConnection(server.address, server.port, timeout=5)) as connection:
            connection.request("GET", "/_stcore/health")
            if connection.getresponse().status == 200:
                return
        time.sleep(0.05)
    raise RuntimeError(f"The server did not start:\n{server.log()}")


@contextmanager
def chromium() -> Iterator[Browser]:
    """The `chromium` on PATH, headless."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-gpu", "--disable-quic"]
        )
        browser.on("context", watch)
        with closing(browser):
            yield browser


def open_screen(page: Page, server: Server, screen: str = "") -> None:
    """Load a screen by its URL path, such as `"results"`. Every load starts a new Streamlit session."""
    page.goto(f"{server.url}/{screen}")
    page.get_by_test_id("stElementContainer").first.wait_for(state="attached", timeout=60_000)
    wait_until_idle(page)


def answer(
    page: Page, measure: str = "Percentage change", better: str = "Lower", randomised: str = "None"
) -> None:
    """Give the opening questions' answers, where they are asked."""
    for choice in (measure, better, randomised):
        if (option := page.get_by_test_id("stMain").get_by_text(choice, exact=True)).count():
            option.click()
            wait_until_idle(page)
