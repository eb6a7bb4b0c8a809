"""Learn: a simulator with a known truth, and five guided lessons."""

from collections.abc import Callable
from typing import Any

import streamlit as st

from pages.learn import lesson_tabs
from pages.learn.lessons.guided_lessons import Hormone, Rescue, Selection, Simulator, TwoByTwo, Weights
from pages.learn.lessons.world import Controls
from pages.shared import glossary, links, state

PARTS: dict[type[Controls], tuple[str, Callable[[Any], None]]] = {
    Simulator: ("Simulator", lesson_tabs.simulator),
    TwoByTwo: ("1 · Hidden cells", lesson_tabs.hidden_cells),
    Hormone: ("2 · Time trend", lesson_tabs.trend),
    Weights: ("3 · Weights and units", lesson_tabs.weights),
    Rescue: ("4 · The rescue", lesson_tabs.rescue),
    Selection: ("5 · Regression to the mean", lesson_tabs.selection),
}
KINDS = {title: kind for kind, (title, _) in PARTS.items()}

lesson = lesson_tabs.current_lesson()
title, show = PARTS[type(lesson)]
with st.container(horizontal=True, vertical_alignment="center"):
    bound = state.bind("learn:lesson", title, lambda chosen: lesson_tabs.choose_lesson(KINDS[chosen]))
    st.segmented_control("Lesson", KINDS, required=True, wrap=True, label_visibility="collapsed", **bound)
    st.caption("Made-up data" if isinstance(lesson, TwoByTwo) else "Simulated data", text_alignment="right")
    links.share(
        lesson_tabs.lesson_query(lesson), "what you see here, with the same controls and the same sample"
    )
show(lesson)
if not isinstance(lesson, TwoByTwo):
    st.caption(
        f"The {glossary.link('pooled effect', 'pooled model')} combines all the studies, and corrects those that "
        f"did not measure the {glossary.link('time trend')} or the {glossary.link('baseline imbalance')}. "
        f"The {glossary.link('naive effect', 'naive model')} makes no correction."
    )
