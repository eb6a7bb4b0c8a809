"""What a screen would show at another position of a slider, fetched by the browser with no run of the script.

A run costs the server and the browser several times as much as the fit itself.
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

#: None where the screen must be laid out afresh.
Frame = dict[str, Any] | None

# More would only slow each other. With one, a slow model would hold up everyone's drag.
_at_a_time = threading.Semaphore(2)
# Naming an encoding keeps the server from compressing, which would take longer than the sending.
_HEADERS = {"Cache-Control": "no-store", "Content-Encoding": "identity"}


@dataclass(eq=False)
class FrameSource:
    """The sliders on one visitor's screen. Only their page knows the token, which ends with their session."""

    sliders: dict[str, Callable[[float], Frame]] = field(default_factory=dict)
    token: str = field(default_factory=token_urlsafe)

    def __post_init__(self) -> None:
        _sources[self.token] = self

    def address(self, slider: str) -> str:
        return f"frames/{self.token}/{slider}"


_sources: WeakValueDictionary[str, FrameSource] = WeakValueDictionary()


def _serve_frame(request: Request) -> Response:
    path = request.path_params
    try:
        frame_at, value = _sources[path["token"]].sliders[path["slider"]], float(path["value"])
    except (KeyError, ValueError):
        return Response(status_code=404)
    with _at_a_time:
        scheduling.wait_for_interactive()
        return JSONResponse(frame_at(value), headers=_HEADERS)


ROUTE = Route("/frames/{token}/{slider}/{value}", _serve_frame)
