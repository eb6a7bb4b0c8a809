"""The text and charts that update during a drag, as a value that the script can lay out or the browser can
ask for.
"""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from secrets import token_urlsafe
from typing import Any
from weakref import WeakValueDictionary

import altair as alt
from pydantic_core import to_json
from starlette.concurrency import run_in_threadpool
from starlette.routing import WebSocketRoute
from starlette.websockets import WebSocket, WebSocketDisconnect

from metadid_core.charts import style
from metadid_core.engines import FitError
from metadid_core.model import Analysis
from metadid_core.results import Fit, passing_fits
from metadid_core.studies import DataError
from pages.shared import jobs

#: A frame is None if the layout changes, so that the script must run.
Frame = dict[str, Any] | None
# Visitors take turns, since frames that are computed together slow each other and every run of the script. A frame
# that outlasts its turn goes on beside the next, so that a slow model does not hold up everyone's drag.
_turn, TURN_SECONDS = asyncio.Lock(), 0.1


@dataclass(eq=False)
class FrameSource:
    """The frame function of each slider on one visitor's screen.

    Only that visitor's page knows the token, which expires with the session.
    """

    sliders: dict[str, Callable[[float], Frame]] = field(default_factory=dict)
    token: str = field(default_factory=token_urlsafe)

    def __post_init__(self) -> None:
        _sources[self.token] = self


_sources: WeakValueDictionary[str, FrameSource] = WeakValueDictionary()


@dataclass
class Drag:
    """One connection's slider, and the chart tables that it has been sent."""

    token: str
    slider: str
    sent: dict[tuple[str, str], list[style.Row]] = field(default_factory=dict)

    def message(self, position: str) -> str:
        """Return the slider's value and its frame as JSON, without the tables that the browser already has."""
        try:
            frame_at, value = _sources[self.token].sliders[self.slider], float(position)
        except (KeyError, ValueError):
            return "[null, null]"
        frame = None
        with suppress(DataError, FitError):  # A run of the script will explain these.
            frame = frame_at(value)
        for chart, tables in frame["tables"].items() if frame else ():
            for name, rows in list(tables.items()):
                tables[name] = None if rows == self.sent.get((chart, name)) else _differences(rows)
                self.sent[chart, name] = rows
        return to_json([value, frame], inf_nan_mode="null").decode()


def _differences(rows: list[style.Row]) -> list[style.Row]:
    """Keep only the fields in which each row differs from the one before, since a curve's rows repeat its labels."""
    return [
        {name: row.get(name) for name in before | row if row.get(name) != before.get(name)}
        for before, row in pairwise([{}, *rows])
    ]


async def _serve_drag(socket: WebSocket) -> None:
    """Receive the positions of one drag, and send the frame of the latest whenever the last frame is finished."""
    drag, positions = Drag(**socket.path_params), asyncio.Queue[str]()

    async def answer() -> None:
        """Send frames until cancelled, skipping the positions that the hand has already left."""
        while True:
            position = await positions.get()
            async with _turn:
                await run_in_threadpool(jobs.wait_for_interactive)
                while not positions.empty():
                    position = positions.get_nowait()
                message = tasks.create_task(run_in_threadpool(drag.message, position))
                await asyncio.wait([message], timeout=TURN_SECONDS)
            with suppress(WebSocketDisconnect):
                await socket.send_text(await message)

    await socket.accept()
    async with asyncio.TaskGroup() as tasks:
        answering = tasks.create_task(answer())
        async for position in socket.iter_text():
            positions.put_nowait(position)
        answering.cancel()


ROUTE = WebSocketRoute("/frames/{token}/{slider}", _serve_drag)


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
    fit_of: Callable[[Analysis], Fit]

    @cached_property
    def picture(self) -> LiveView:
        """Return the screen's text and charts for this fit."""
        return self.picture_of(self.fit)

    @classmethod
    def of(cls, fit: Fit, picture_of: Callable[[Fit], LiveView]) -> "Scene":
        """Return a scene for an assumption or a prior."""
        return cls(fit, picture_of, passing_fits.Refitter(fit, fit.second_result))

    @classmethod
    def of_threshold(cls, fit: Fit, picture_of: Callable[[Fit], LiveView]) -> "Scene":
        """Return a scene for the smallest effect that matters, which needs no new fit."""
        return cls(fit, picture_of, lambda analysis: replace(fit, analysis=analysis))

    def frame(self, changes: Mapping[str, Any]) -> Frame:
        """Refit with these changed settings and return the frame, or None if the layout changes."""
        moved = self.picture_of(self.fit_of(self.fit.analysis.with_settings(**changes)))
        return moved.frame_over(self.picture)


def headline(fit: Fit) -> list[str]:
    """Return the paragraphs that `panels.headline` shows for this fit, above its warnings."""
    return [*fit.headline, *filter(None, [fit.departures])]
