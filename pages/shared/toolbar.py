"""The toolbar above every screen: the outcome in view, Undo and Redo, and the open review."""

from collections.abc import Callable, Sequence

import streamlit as st

from metadid_core.wording.conversions import converted_sentence
from metadid_core.work.review import CORRECTED, Review
from pages.shared import links, panels, state
from pages.shared.keeping import autosave
from pages.shared.keeping.history import Step
from pages.shared.text import plain


def show() -> None:
    """Show the toolbar, and any notices about saving, links and converted settings."""
    desk = state.desk()
    with st.container(horizontal=True, vertical_alignment="center", key="toolbar"):
        if desk.review.several:
            _switcher(desk.review)
        _button("Undo", desk.history.back, desk.undo)
        _button("Redo", desk.history.forward, desk.redo)
        st.caption(
            plain(f"{desk.title} (not kept)" if autosave.is_off() else desk.title), text_alignment="right"
        )
        if st.button("Outcomes", icon=":material/edit:", type="tertiary", key="edit_outcomes"):
            panels.open_tab("findings", "Edit outcomes")
            st.switch_page("pages/findings/screen.py")
        with st.popover(
            "My reviews", icon=":material/folder_open:", type="tertiary", key=state.current_key("reviews")
        ):
            autosave.reviews()
    with st.container(key="notices"):  # always there, so that a notice does not rebuild the screen below it
        autosave.warnings()
        links.show_damage()
        _corrections(desk.review, f"corrections read:{desk.identity}")
        if converted := converted_sentence(desk.work.conversions, desk.work.settings):
            st.info(plain(converted), icon=":material/swap_horiz:")


def results_views() -> None:
    """Show links between the results of one outcome and the table of all, if the review has several."""
    if state.review().several:
        with st.container(horizontal=True, gap="xsmall", key="results_views"):
            st.page_link("pages/results/screen.py", label="This outcome", icon=":material/target:")
            st.page_link("pages/findings/screen.py", label="All outcomes", icon=":material/table_rows:")


def _corrections(review: Review, key: str) -> None:
    """List the corrections made to an older saved analysis, until the user confirms having read them."""
    if review.corrections and not state.peek(key):
        st.info("\n- ".join([CORRECTED, *map(plain, review.corrections)]), icon=":material/update:")
        st.button("I have read this", on_click=state.remember, args=(key, True))


def _switcher(review: Review) -> None:
    """Show the box that chooses the outcome in view."""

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
    """Show the Undo or Redo button, disabled if there are no `steps`."""
    st.button(
        f"{verb} *{plain(steps[-1].action)}*"
        if steps
        else verb,  # style.css leaves the action to screen readers
        help=plain(f"{verb} {steps[-1].action}") if steps else f"Nothing to {verb.lower()}",
        icon=f":material/{verb.lower()}:",
        type="tertiary",
        disabled=not steps,
        on_click=move,
        key=verb.lower(),
        wrap=False,
    )
