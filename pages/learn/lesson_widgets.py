"""Pieces of layout that the simulator and the lessons share."""

from collections.abc import Sequence
from functools import partial

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from metadid_core.studies.problems import DataError
from pages.learn import progress
from pages.learn.lesson_charts import VERDICTS, Pictured, picture
from pages.shared import panels
from pages.shared.slider import widget
from pages.shared.slider.live_view import Frame, LiveView
from pages.shared.slider.ranges import SliderRange


def halves(left: int = 2, right: int = 3) -> Sequence[DeltaGenerator]:
    """Return columns for a lesson's controls and results. On a narrow screen, style.css stacks them."""
    return st.container(key="lesson").columns([left, right], gap="large")


def slider(lesson: Pictured, name: str, shown: LiveView | None) -> None:
    """Show the slider for one field of a lesson. If `shown` is given, its charts update during a drag."""
    kind = type(lesson)
    field, stops = kind.model_fields[name], kind.stops()[name]
    widget.slider(
        str(field.title),
        SliderRange(stops.values, stops.show, closed=True, only=stops.only),
        value=getattr(lesson, name),
        key=f"learn:{kind.__name__}:{name}",
        write=lambda value: progress.change(kind, **{name: value}),
        frame_at=partial(_frame, shown, lesson, name) if shown else None,
        help=field.description,
    )


def _frame(shown: LiveView, lesson: Pictured, name: str, value: float) -> Frame:
    """Compute the charts for a slider position during a drag, or return None if its data are invalid."""
    try:
        return picture(lesson.replace(**{name: value})).frame_over(shown)
    except DataError:
        return None


def new_sample(lesson: Pictured) -> None:
    """Show the button that simulates a new set of studies."""
    st.button(
        "New sample",
        icon=":material/casino:",
        on_click=partial(progress.change, type(lesson), sample=lesson.sample + 1),
    )


def notice(text: str) -> None:
    """Show a box that tells the user what to notice."""
    with st.container(border=True, key="notice"):
        st.markdown(f":primary[**:material/visibility: Notice:**] {text}")


def verdicts(shown: LiveView) -> None:
    """Show a card for each model, with its estimate and whether the interval contains the truth."""
    for key, column in zip(VERDICTS, st.container(key="verdicts").columns(len(VERDICTS)), strict=True):
        words, *numbers = shown.paragraphs[key]
        if numbers:
            with column.container(key=key):
                panels.card(words, *numbers)
        else:
            column.container(key=key, border=True, height="stretch").markdown(words)
