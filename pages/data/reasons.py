"""Why studies were unticked, which the report must say."""

from collections.abc import Sequence
from functools import partial

import streamlit as st

from pages.shared import state
from pages.shared.text import plain

MOST_SHOWN = 40


def show() -> None:
    work = state.work()
    if not (names := work.settings.exclude):
        return
    given = dict(work.reasons)
    # The title has no count, since a new title would close it after each reason.
    with st.expander("Reasons for leaving out", icon=":material/edit_note:"):
        st.caption("The report lists each unticked study with its reason.")
        if len(names) > 1:
            lacking = [name for name in names if name not in given]
            st.text_input(
                "One reason for all that have none",
                disabled=not lacking,
                **state.bind("reason for the rest", "", partial(_give, lacking)),
            )
        shown = names
        if len(names) > MOST_SHOWN:
            shown = (st.selectbox("Study", names),)
        for name in shown:
            st.text_input(
                plain(name), **state.bind(f"reason:{name}", given.get(name, ""), partial(_give, [name]))
            )


def _give(names: Sequence[str], reason: str) -> None:
    state.change(state.work().with_reason(names, reason), "giving a reason for leaving out")
