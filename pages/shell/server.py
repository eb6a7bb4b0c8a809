"""The server's start and end. It imports little, so that a browser can load the page while the rest is imported.

The routes, start-up and shutdown use `st.App`. Only `disable_nagle` and `delay_download_cleanup` go beyond Streamlit's
public API, and each says why. pyproject.toml pins Streamlit's minor version for their sake.
"""

import gc
import socket
import sys
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from uuid import uuid4

import streamlit as st
from cachetools import TTLCache, cached
from starlette.responses import PlainTextResponse
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from streamlit import runtime
from streamlit.runtime.media_file_manager import MediaFileManager

from metadid_core import hooks
from pages.shared import jobs
from pages.shared.jobs import runner
from pages.shared.slider import live_view

DOWNLOAD_SECONDS = 30  # for which a file that was made on a click is kept, at least
# An empty chart makes the browser fetch its charting code while it would otherwise be idle.
_BLANK = {"data": {"sequence": {"start": 0, "stop": 0}}, "mark": "point", "view": {"stroke": None}}
_ready = threading.Event()
# An open page detects a restart when this text changes. The launcher recognises the dashboard by its first
# word.
_LAUNCH = f"metadid {uuid4().hex}"
ROUTES = [
    Route("/launch", lambda _: PlainTextResponse(_LAUNCH, headers={"Cache-Control": "no-store"})),
    Mount("/fonts", StaticFiles(directory=Path(__file__).parents[1] / "shared" / "fonts")),
    live_view.ROUTE,
]


def run() -> None:
    """Run the dashboard's script once for one visitor, first waiting for the server to finish its imports."""
    if not _ready.is_set():
        with (notice := st.empty()).container():
            st.caption("Starting…")
            st.vega_lite_chart(_BLANK)
        _ready.wait()  # two threads that import the same libraries can see each other's half-made modules
        notice.empty()
    from pages.shell import navigation

    with jobs.interactive():
        navigation.run()


@asynccontextmanager
async def lifespan(_: object) -> AsyncIterator[None]:
    """Tune the server and start importing the screens at start-up, and stop Stan's jobs at shutdown."""
    hooks.between_steps = jobs.pause_if_due
    disable_nagle()
    delay_download_cleanup(runtime.get_instance().media_file_mgr)
    # Sending a message must wait for any running fit to release the interpreter, by default for 5 ms.
    sys.setswitchinterval(0.001)
    threading.Thread(target=_import_screens, name="load", daemon=True).start()
    yield
    runner.close()


def disable_nagle() -> None:
    """Set TCP_NODELAY on the server's socket, which otherwise delays the end of each reply by 40 ms.

    Streamlit creates its socket without naming the protocol, so asyncio does not set the option as it usually would.
    No configuration option sets it, and neither `st.App` nor an ASGI middleware is given the socket, so it is found
    through the garbage collector. Accepted connections inherit the option.
    """
    for found in gc.get_objects():
        if type(found) is socket.socket and found.family in (socket.AF_INET, socket.AF_INET6):
            with suppress(OSError):
                found.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)


def delay_download_cleanup(files: MediaFileManager) -> None:
    """Let Streamlit delete unused downloads at most once in `DOWNLOAD_SECONDS`.

    By default a download is deleted after the next two runs of any visitor, which on a busy server can be
    before the browser fetches it. Streamlit has no option or hook for this, so its method is wrapped. The public
    alternative, passing the bytes to `st.download_button`, would build every report on every run of the screen.
    """
    seldom = cached(TTLCache(1, DOWNLOAD_SECONDS), lock=threading.Lock())
    vars(files)["remove_orphaned_files"] = seldom(files.remove_orphaned_files)


def _import_screens() -> None:
    """Import the screens with garbage collection paused, and then fit the first example in advance."""
    gc.disable()
    try:
        from pages.shell import navigation

        navigation.prepare()
    finally:
        gc.freeze()  # modules are never garbage, and searching them would hold up every user now and then
        gc.set_threshold(20_000)  # a single chart makes more objects than the usual 700
        gc.enable()
        _ready.set()
    navigation.fit_first_example()
