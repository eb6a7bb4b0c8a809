"""What a screen shows in place of a result."""

from collections.abc import Sequence
from functools import partial

import streamlit as st

from metadid_core.studies.problems import Problem
from pages.data import changes, outcome
from pages.data.looks import in_words
from pages.shared import state
from pages.shared.text import plain

PROBLEMS_SHOWN = 8


def unanswered() -> None:
    with st.container(border=True):
        st.markdown("**There is no result until you have answered,** since each answer can change it.")
        outcome.questions(state.work().questions)


def no_result(problems: Sequence[Problem]) -> None:
    """Why there is no result, with the remedies that one click can give."""
    count = "one problem is" if len(problems) == 1 else f"{len(problems):,} problems are"
    with st.container(border=True):
        st.markdown(f"**There is no result until {count} mended.**")
        for problem in problems[:PROBLEMS_SHOWN]:
            st.markdown(f":material/error: {in_words(problem)}")
        if len(problems) > PROBLEMS_SHOWN:
            st.caption(f"And {len(problems) - PROBLEMS_SHOWN:,} more, listed on the Data screen.")
        with st.container(horizontal=True, vertical_alignment="center"):
            for i, fix in enumerate(dict.fromkeys(fix for problem in problems for fix in problem.fixes)):
                st.button(plain(fix.label), key=f"fix:{i}", on_click=partial(changes.fix, fix))
            if faulty := changes.dispensable(problems):
                these = "this study" if len(faulty) == 1 else f"these {len(faulty):,} studies"
                st.button(
                    f"Leave out {these}", key="fix:exclude", on_click=partial(changes.leave_out, faulty)
                )
            st.page_link("pages/data/screen.py", label="Open the table", icon=":material/table:")
