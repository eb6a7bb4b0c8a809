"""Serves *frames*: the text and chart data that a screen would show at another position of a slider.

The browser fetches them without a run of the Streamlit script, which costs several times as much as the fit.
"""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from secrets import token_urlsafe
from typing import Any
from weakref import WeakValueDictionary

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from pages.shared import scheduling

#: A frame is None if the layout changes, so that the script must run.
Frame = dict[str, Any] | None

# More frames at once would only slow each other. With just one, a slow model would hold up everyone's drag.
_at_a_time = threading.Semaphore(2)
# Naming an encoding keeps the server from compressing, which would take longer than the sending.
_HEADERS = {"Cache-Control": "no-store", "Content-Encoding": "identity"}


@dataclass(eq=False)
class FrameSource:
    """The frame function of each slider on one visitor's screen.

    Only that visitor's page knows the token, which expires with the session.
    """

    sliders: dict[str, Callable[[float], Frame]] = field(default_factory=dict)
    token: str = field(default_factory=token_urlsafe)

    def __post_init__(self) -> None:
        _sources[self.token] = self

    def address(self, slider: str) -> str:
        """Return the relative URL under which this slider's frames are served."""
        return f"frames/{self.token}/{slider}"


_sources: WeakValueDictionary[str, FrameSource] = WeakValueDictionary()


def _serve_frame(request: Request) -> Response:
    """Answer a request for the frame at one value of one slider, as JSON."""
    path = request.path_params
    try:
        frame_at, value = _sources[path["token"]].sliders[path["slider"]], float(path["value"])
    except (KeyError, ValueError):
        return Response(status_code=404)
    with _at_a_time:
        scheduling.wait_for_interactive()
        return JSONResponse(frame_at(value), headers=_HEADERS)


ROUTE = Route("/frames/{token}/{slider}/{value}", _serve_frame)
