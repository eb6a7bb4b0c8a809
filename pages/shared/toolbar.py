"""The line above every screen: which review and outcome are open, and the way back and forward through the work."""

from collections.abc import Callable, Sequence

import streamlit as st

from metadid_core.model.settings import label, options
from metadid_core.work.review import Review
from pages.shared import links, state
from pages.shared.keeping import autosave
from pages.shared.keeping.history import Step
from pages.shared.text import plain


def show() -> None:
    desk = state.desk()
    with st.container(horizontal=True, vertical_alignment="center", key="toolbar"):
        if desk.review.several:
            _switcher(desk.review)
        _button("Undo", desk.history.back, desk.undo)
        _button("Redo", desk.history.forward, desk.redo)
        st.caption(
            plain(f"{desk.title} (not kept)" if autosave.is_off() else desk.title), text_alignment="right"
        )
        with st.popover(
            "My reviews", icon=":material/folder_open:", type="tertiary", key=state.current_key("reviews")
        ):
            autosave.reviews()
    with st.container(key="notices"):  # always there, so that a notice does not rebuild the screen below it
        autosave.warnings()
        links.show_damage()
        _left_behind()


def _switcher(review: Review) -> None:
    def turn(name: str) -> None:
        if name in (names := state.review().names):
            state.desk().turn_to(names.index(name))

    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall", wrap=False, key="switcher"):
        st.caption("Outcome", width="content")
        st.selectbox(
            "Outcome in view",
            review.names,
            label_visibility="collapsed",
            **state.bind("outcome in view", review.names[review.current], turn),
        )


def _button(verb: str, steps: Sequence[Step], move: Callable[[], None]) -> None:
    st.button(
        plain(f"{verb} {steps[-1].action}") if steps else verb,
        icon=f":material/{verb.lower()}:",
        type="tertiary",
        disabled=not steps,
        on_click=move,
        key=verb.lower(),
        wrap=False,
    )


def _left_behind() -> None:
    """Just after a change of scale, what could not come along."""
    history, work = state.desk().history, state.work()
    if not history.back or (before := history.back[-1].to).opening != history.now.opening:
        return
    if before.work.origin != work.origin:
        return
    for choices in work.other_scales:
        if choices.scale == before.work.settings.scale and choices.own:
            st.info(
                f"Your own settings in the units of “{options('scale')[choices.scale]}” do not apply on this "
                f"scale: {', '.join(label(name).lower() for name in choices.own)}. They return when you go back.",
                icon=":material/swap_horiz:",
            )
