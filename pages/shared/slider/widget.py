"""The slider on the page. Streamlit's own slider reports no value until it is released.

During a drag the browser sends each position over a websocket, and draws the frames that come back. If there is no
frame, or when the hand rests, it sends the position as a change, and those of one drag make one step of the history.
Either way only the latest position is computed, so a slow fit skips positions and never falls behind.
"""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any
from uuid import uuid4

import streamlit as st

from metadid_core.studies import DataError
from pages.shared import state
from pages.shared.slider.live_view import Frame, FrameSource
from pages.shared.slider.ranges import Mistyped, SliderRange


def slider(
    title: str,
    slider_range: SliderRange,
    *,
    value: float,
    key: str,
    write: Callable[[float], None],
    frame_at: Callable[[float], Frame] | None = None,
    help: str | None = None,
    disabled: bool = False,
) -> None:
    """Show a slider at `value`, which calls `write` with each new value.

    `write` may refuse a typed value with a `DataError`. `frame_at` gives the frame to show at a value during a
    drag. `title` and `help` are plain text.
    """
    name = f"slider:{key}"

    def moved() -> None:
        """Apply a new slider move or typed value, recording the reason if it is refused."""
        move = getattr(state.get(name), "move", None)
        if not move or move["owner"] != _owner() or move["number"] <= _last_move_number():
            return
        state.set("slider move", move)
        try:
            with state.workspace().history.as_one_step(move["gesture"]):
                write(slider_range.read(move["text"]) if "text" in move else move["value"])
        except Mistyped as error:
            move["refusal"] = str(error)
        except DataError as error:
            move["refusal"] = error.problems[0].cause.replace("Input should", "It must")

    stops, last = slider_range.through(value), state.get("slider move") or {}
    data = {
        "title": title,
        "help": help,
        "disabled": disabled,
        "stops": list(stops),
        "texts": list(stops.values()),
        "at": list(stops).index(value),
        "owner": _owner(),
        "heard": _last_move_number(),
        "refusal": last.get("refusal"),
        "frames": f"frames/{state.setdefault('frames', FrameSource).token}/{key}",
    }
    if frame_at:
        offer_frames(key, frame_at)
    _component("slider")(key=name, data=data, on_move_change=moved)


def offer_frames(key: str, frame_at: Callable[[float], Frame]) -> None:
    """Give the slider with this key its frames, which may depend on a later part of the screen."""
    state.setdefault("frames offered", dict[str, object])[key] = frame_at


def drawn() -> None:
    """Tell the browser that the whole screen has been sent, so that a drag can go on."""
    state.setdefault("frames", FrameSource).sliders = state.get("frames offered") or {}
    state.delete("frames offered")
    with st.container(key="drawn"):
        _component("drawn")(key="screen drawn", data={"heard": _last_move_number(), "run": uuid4().hex})


def _owner() -> str:
    """Identify the session, review and outcome, so that a late move meant for another one is ignored."""
    return f"{state.visitor()}:{state.workspace().place}"


def _last_move_number() -> int:
    """Return the sequence number of the last move received from this visitor, on any slider."""
    return int((state.get("slider move") or {}).get("number", 0))


def _component(name: str) -> Any:
    """Register and return the Streamlit component defined in the JavaScript file of this name."""
    # Each Streamlit runtime has its own register of components, so this cannot be done on import.
    return st.components.v2.component(name, js=_source(f"{name}.js"), isolate_styles=False)


@cache
def _source(name: str) -> str:
    """Return the text of a file in this module's folder."""
    return Path(__file__).with_name(name).read_text("utf-8")
