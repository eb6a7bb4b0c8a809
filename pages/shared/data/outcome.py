"""The three questions that the numbers cannot answer."""

from functools import partial
from typing import Any

import streamlit as st

from metadid_core.studies.checks import check
from pages.shared import state

_SCALES = {
    "relative": "Yes: give effects as a percentage",
    "absolute": "No, and all studies share one unit",
    "smd": "No, and units differ: standardise",
}


def questions() -> None:
    analysis = state.analysis()
    what, unit, better, zero = st.columns([3, 2, 3, 4])
    what.text_input("What is the outcome?", placeholder="such as pain", **_bound("outcome", gradual=True))
    unit.text_input("In what unit?", placeholder="such as points", **_bound("unit", gradual=True))
    told = all(study.direction for study in analysis.studies) and bool(analysis.studies)
    if check(analysis.data).mixed_directions or (told and analysis.settings.benefit is None):
        better.caption("Which way is better? The table's direction column says.")
    else:
        better.segmented_control(
            "Which way is better?", ["higher", "lower"], format_func=str.title, **_bound("benefit")
        )
    zero.selectbox(
        "Does 0 mean none of it?",
        list(_SCALES),
        format_func=_SCALES.__getitem__,
        help="It does for minutes walked or a count of falls, but not for a score from 16 to 80, "
        "of which a percentage would mean nothing.",
        **_bound("scale"),
    )


def _bound(name: str, *, gradual: bool = False) -> dict[str, Any]:
    value = getattr(state.analysis().settings, name)
    return state.bind(f"outcome:{name}", value, partial(_answer, name), gradual=gradual)


def _answer(name: str, value: object) -> None:
    state.update(**{name: value})
