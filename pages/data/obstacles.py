"""What a screen shows in place of a result."""

from collections.abc import Sequence
from functools import partial

import streamlit as st

from metadid_core.model.settings import options
from metadid_core.review.outcome import OutcomeAnalysis
from metadid_core.studies.problems import Problem
from metadid_core.wording.departures import unconverted_sentence
from pages.data import changes, outcome
from pages.data.looks import in_words
from pages.shared import state
from pages.shared.text import plain

PROBLEMS_SHOWN = 8


def unanswered() -> None:
    with st.container(border=True):
        st.markdown("**There is no result until you have answered,** since each answer can change it.")
        questions = state.work().questions
        outcome.questions([question for question in questions if question != "units"])
        if "units" in questions:
            _unconverted(state.work())


def _unconverted(work: OutcomeAnalysis) -> None:
    st.markdown(plain(unconverted_sentence(work.conversions)))
    choices = {"Continue without these settings": work.without_unconverted()}
    if scale := next((each.scale for each in work.conversions if each.converted is None), None):
        back = work.with_measure if work.measure == work.settings.scale else work.with_scale
        choices[f"Go back to “{options('scale')[scale]}”"] = back(scale)
    with st.container(horizontal=True):
        for title, answered in choices.items():
            st.button(title, on_click=partial(state.change, answered, "the answer about units"))
    st.caption("If you continue, you can set them again in the new units.")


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
