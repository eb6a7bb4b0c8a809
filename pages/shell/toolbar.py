"""The toolbar above every screen: the outcome in view, Undo and Redo, and the open review."""

from collections.abc import Callable, Sequence

import streamlit as st

from metadid_core.review.review import CORRECTED, Review
from metadid_core.wording.departures import converted_sentence
from pages.shared import panels, state
from pages.shared.persistence import autosave
from pages.shared.persistence.workspace import Step
from pages.shared.text import plain
from pages.shell import opening_links


def show() -> None:
    """Show the toolbar, and any notices about saving, links and converted settings."""
    workspace = state.workspace()
    with st.container(horizontal=True, vertical_alignment="center", key="toolbar"):
        if workspace.review.several:
            _switcher(workspace.review)
        _button("Undo", workspace.history.back, workspace.undo)
        _button("Redo", workspace.history.forward, workspace.redo)
        st.caption(
            plain(f"{workspace.title} (not kept)" if autosave.is_off() else workspace.title),
            text_alignment="right",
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
        opening_links.show_damage()
        _corrections(workspace.review, f"corrections read:{workspace.identity}")
        if converted := converted_sentence(workspace.work.conversions, workspace.work.settings):
            st.info(plain(converted), icon=":material/swap_horiz:")


def _corrections(review: Review, key: str) -> None:
    """List the corrections made to an older saved analysis, until the user confirms having read them."""
    if review.corrections and not state.get(key):
        st.info("\n- ".join([CORRECTED, *map(plain, review.corrections)]), icon=":material/update:")
        st.button("I have read this", on_click=state.set, args=(key, True))


def _switcher(review: Review) -> None:
    """Show the box that chooses the outcome in view."""

    def turn(name: str) -> None:
        if name in (names := state.review().names):
            state.workspace().turn_to(names.index(name))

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
