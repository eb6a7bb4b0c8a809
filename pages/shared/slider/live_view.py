"""The text and charts that update during a drag, as a value that the script can lay out or the browser can
fetch.
"""

import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from secrets import token_urlsafe
from typing import Any
from weakref import WeakValueDictionary

import altair as alt
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from metadid_core.charts import style
from metadid_core.engines import FitError
from metadid_core.model import Analysis
from metadid_core.results import Fit, live_fit
from metadid_core.studies import DataError
from pages.shared import jobs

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
        jobs.wait_for_interactive()
        return JSONResponse(frame_at(value), headers=_HEADERS)


ROUTE = Route("/frames/{token}/{slider}/{value}", _serve_frame)


@dataclass(frozen=True)
class LiveView:
    """The paragraphs and charts that update during a drag, each under the key of its container on the page."""

    paragraphs: Mapping[str, Sequence[str]]
    charts: Mapping[str, alt.LayerChart]

    def tables(self, key: str) -> dict[str, list[style.Row]]:
        """Return the data rows of each layer of a chart, by table name."""
        chart = self.charts[key]
        own: list[Any] = [chart.data if layer.data is alt.Undefined else layer.data for layer in chart.layer]
        return {f"table_{place}": data["values"] for place, data in enumerate(own)}

    def outline(self, key: str) -> alt.LayerChart:
        """Return a chart with each layer's rows replaced by the name of its table."""
        chart = self.charts[key].copy(deep=False)
        layers = [layer.copy(deep=False) for layer in chart.layer]
        for layer, name in zip(layers, self.tables(key), strict=True):
            layer.data = {"name": name}
        chart.layer, chart.data = layers, alt.Undefined
        return chart

    def frame_over(self, shown: "LiveView") -> Frame:
        """Return the frame that turns the `shown` view into this one, or None if their layouts differ.

        The layout differs when, for example, a legend gains an entry.
        """
        if self._layout != shown._layout:
            return None
        return {"paragraphs": self.paragraphs, "tables": {key: self.tables(key) for key in self.charts}}

    @cached_property
    def _layout(self) -> object:
        """Return the view's structure: its paragraph counts, chart keys, marks and encodings."""
        counts = {key: len(texts) for key, texts in self.paragraphs.items()}
        marks = [(layer.mark, layer.encoding) for chart in self.charts.values() for layer in chart.layer]
        return counts, list(self.charts), marks


@dataclass(frozen=True)
class Scene:
    """A fit, with the functions that refit it and build a screen's text and charts from a fit."""

    fit: Fit
    picture_of: Callable[[Fit], LiveView]
    fit_of: Callable[[Analysis], Fit] = live_fit

    @cached_property
    def picture(self) -> LiveView:
        """Return the screen's text and charts for this fit."""
        return self.picture_of(self.fit)

    def frame(self, changes: Mapping[str, Any]) -> Frame:
        """Refit with these changed settings and return the frame, or None if the fit fails or the layout
        changes.
        """
        try:
            moved = self.picture_of(self.fit_of(self.fit.analysis.with_settings(**changes)))
        except (DataError, FitError):
            return None
        return moved.frame_over(self.picture)


def headline(fit: Fit) -> list[str]:
    """Return the paragraphs that `panels.headline` shows for this fit."""
    return [*fit.headline, *filter(None, [fit.departures]), *fit.caveats]
