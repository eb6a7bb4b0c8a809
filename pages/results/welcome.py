"""The welcome panel that a new visitor sees above the opening example."""

from functools import partial

import streamlit as st

from pages.data import sources
from pages.learn import progress
from pages.learn.lessons.two_by_two import TwoByTwo
from pages.shared import state
from pages.shared.examples import DEFAULT_EXAMPLE

_CLOSED = "welcome closed"


def show() -> None:
    """Show the welcome panel, unless the visitor has closed it, has saved reviews or has opened other data."""
    # Asked once, or the first move of a control would pull the page from under the hand.
    newcomer = state.setdefault("newcomer", lambda: not state.workspace().listed)
    if not newcomer or state.drafts().get(_CLOSED) or state.analysis().data != DEFAULT_EXAMPLE.analysis.data:
        return
    with st.container(key="welcome", gap="xsmall"):
        with st.container(horizontal=True, vertical_alignment="center", wrap=False):
            st.header("Welcome to metadid", anchor=False, width="stretch")
            close = partial(state.drafts().__setitem__, _CLOSED, True)
            st.button("Close", icon=":material/close:", type="tertiary", on_click=close)
        st.markdown(
            "Combine studies with and without control groups, without mistaking natural change for an effect of "
            f"treatment. Below is {'a simulated' if DEFAULT_EXAMPLE.simulated else 'an'} example to try."
        )
        with st.container(horizontal=True, gap="xsmall", key="ways_on"):
            if st.button("Use my own studies", icon=":material/upload_file:", type="primary"):
                sources.go_to(sources.UPLOAD)
            if st.button("Open an example", icon=":material/library_books:"):
                sources.go_to(sources.CHOOSE_EXAMPLE)
            if st.button("Take the lessons", icon=":material/school:"):
                progress.choose(TwoByTwo)
                st.switch_page("pages/learn/screen.py")
