"""What a screen shows in place of a result."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import streamlit as st

from metadid_core.model.settings import ASSUMPTIONS
from metadid_core.studies.problems import Problem
from pages.shared import links, state
from pages.shared.data.looks import heading
from pages.shared.text import plain

PROBLEMS_SHOWN = 8
# A remedy names its setting in brackets for someone who writes code. On screen a button does that job.
_SETTING_ASIDE = re.compile(rf" \((?:{'|'.join(ASSUMPTIONS)})\b[^)]*\)")


def no_result(problems: Sequence[Problem]) -> None:
    """Why there is no result, with the remedies that one click can give."""
    count = "one problem is" if len(problems) == 1 else f"{len(problems):,} problems are"
    with st.container(border=True):
        st.markdown(f"**There is no result until {count} mended.**")
        for problem in problems[:PROBLEMS_SHOWN]:
            st.markdown(f":material/error: {plain(_for_screen(problem))}")
        if len(problems) > PROBLEMS_SHOWN:
            st.caption(f"And {len(problems) - PROBLEMS_SHOWN:,} more, listed on the Data screen.")
        with st.container(horizontal=True, vertical_alignment="center"):
            for i, fix in enumerate(dict.fromkeys(fix for problem in problems for fix in problem.fixes)):
                st.button(
                    plain(fix.label), key=f"fix:{i}", on_click=partial(links.update, **dict(fix.settings))
                )
            if faulty := list(dict.fromkeys(problem.study for problem in problems if problem.study)):
                exclude = [*state.analysis().settings.exclude, *faulty]
                these = "this study" if len(faulty) == 1 else f"these {len(faulty):,} studies"
                st.button(
                    f"Leave out {these}", key="fix:exclude", on_click=partial(state.update, exclude=exclude)
                )
            st.page_link("pages/data.py", label="Open the table", icon=":material/table:")


def _for_screen(problem: Problem) -> str:
    remedy = _SETTING_ASIDE.sub("", problem.remedy) if problem.fixes else problem.remedy
    return str(replace(problem, column=problem.column and heading(problem.column), remedy=remedy))
