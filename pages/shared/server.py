"""The server's start and end. It imports little, so that a browser can load the page while the rest is imported."""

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
from pages.shared import scheduling
from pages.shared.jobs import runner
from pages.shared.slider import frames

DOWNLOAD_SECONDS = 30  # for which a file that was made on a click is kept, at least
# A chart of nothing, which has the browser fetch its charting code while it would otherwise be idle.
_BLANK = {"data": {"sequence": {"start": 0, "stop": 0}}, "mark": "point", "view": {"stroke": None}}
_ready = threading.Event()
# An open page learns of a restart from a change in it, and the launcher knows the dashboard by its first word.
_LAUNCH = f"metadid {uuid4().hex}"
ROUTES = [
    Route("/launch", lambda _: PlainTextResponse(_LAUNCH, headers={"Cache-Control": "no-store"})),
    Mount("/fonts", StaticFiles(directory=Path(__file__).with_name("fonts"))),
    frames.ROUTE,
]


def run() -> None:
    """One run of the script, for one visitor."""
    if not _ready.is_set():
        with (notice := st.empty()).container():
            st.caption("Starting…")
            st.vega_lite_chart(_BLANK)
        _ready.wait()  # two threads that import the same libraries can see each other's half-made modules
        notice.empty()
    from pages.shared import shell

    with scheduling.interactive():
        shell.run()


@asynccontextmanager
async def lifespan(_: object) -> AsyncIterator[None]:
    hooks.between_steps = scheduling.pause_if_due
    disable_nagle()
    delay_download_cleanup(runtime.get_instance().media_file_mgr)
    # Each message that is sent must win the interpreter back from every fit, by default after 5 ms.
    sys.setswitchinterval(0.001)
    threading.Thread(target=_import_screens, name="load", daemon=True).start()
    yield
    runner.close()


def disable_nagle() -> None:
    """Streamlit's socket holds a reply's end back for 40 ms (Nagle's algorithm), and no option reaches it."""
    for found in gc.get_objects():
        if type(found) is socket.socket and found.family in (socket.AF_INET, socket.AF_INET6):
            with suppress(OSError):
                found.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)


def delay_download_cleanup(files: MediaFileManager) -> None:
    """Streamlit deletes a download after any visitors' next two runs, which in a room can be before it is fetched."""
    seldom = cached(TTLCache(1, DOWNLOAD_SECONDS), lock=threading.Lock())
    vars(files)["remove_orphaned_files"] = seldom(files.remove_orphaned_files)


def _import_screens() -> None:
    gc.disable()
    try:
        from pages.shared import shell

        shell.prepare()
    finally:
        gc.freeze()  # modules are never garbage, and searching them would hold up every user now and then
        gc.set_threshold(20_000)  # a single chart makes more objects than the usual 700
        gc.enable()
        _ready.set()
    shell.fit_first_example()
