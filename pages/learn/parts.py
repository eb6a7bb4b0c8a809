"""Pieces of layout that the simulator and the lessons share."""

from collections.abc import Mapping, Sequence
from functools import partial

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from pages.learn import progress
from pages.learn.lessons import Hormone, Rescue, Simulator, Weights
from pages.learn.lessons.both_models import MODELS, UNITS, Estimates, holds
from pages.learn.lessons.lesson import Controls
from pages.shared import panels
from pages.shared.slider import widget
from pages.shared.slider.track import Track


def halves(left: int = 2, right: int = 3) -> Sequence[DeltaGenerator]:
    """The controls and their result. In a narrow window, style.css puts the chart straight after the controls."""
    return st.container(key="lesson").columns([left, right], gap="large")


def slider(lesson: Controls, name: str) -> None:
    kind = type(lesson)
    field, stops = kind.model_fields[name], kind.stops()[name]
    widget.slider(
        str(field.title),
        Track(stops.values, stops.show, closed=True),
        value=getattr(lesson, name),
        key=f"learn:{kind.__name__}:{name}",
        write=lambda value: progress.change(kind, **{name: value}),
        help=field.description,
    )


def new_sample(lesson: Simulator | Hormone | Weights | Rescue) -> None:
    st.button(
        "New sample",
        icon=":material/casino:",
        on_click=partial(progress.change, type(lesson), sample=lesson.sample + 1),
    )


def notice(text: str) -> None:
    with st.container(border=True, key="notice"):
        st.markdown(f":primary[**:material/visibility: Notice:**] {text}")


def verdicts(estimates: Estimates, truth: float, refusals: Mapping[str, str]) -> None:
    """A card for each model: its estimate and whether that holds the truth, or why it has none."""
    for model, column in zip(MODELS, st.container(key="verdicts").columns(len(MODELS)), strict=True):
        with column:
            if model in estimates:
                verdict = "holds" if holds(estimates[model], truth) else "misses"
                panels.estimate_card(f"{model}: {verdict} the truth", estimates[model], UNITS)
            else:
                with st.container(border=True, height="stretch"):
                    st.markdown(f"**{model}: no answer.** {refusals[model]}")
