"""Data: bring studies in, tick them in or out, and mend what is wrong."""

from collections.abc import Sequence

import streamlit as st

from metadid_core.examples import example_of
from metadid_core.model.analysis import Analysis
from metadid_core.model.validation import find_problems
from metadid_core.studies.checks import check
from metadid_core.studies.hints import hints
from metadid_core.studies.problems import Problem
from pages.shared import panels, state
from pages.shared.data import grid, looks, mending, outcome, sources, wizard
from pages.shared.text import plain


def title(analysis: Analysis, *, ready: bool) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        st.subheader(plain(panels.data_name(analysis)), anchor=False, width="stretch")
        action = state.last_action()
        st.button(
            f"Undo {action or ''}",
            icon=":material/undo:",
            disabled=not action,
            on_click=state.undo,
            key="undo",
        )
        st.page_link(
            "pages/results.py", label="See the result", icon=":material/arrow_forward:", disabled=not ready
        )


def status(analysis: Analysis, problems: Sequence[Problem]) -> None:
    with st.container(horizontal=True, vertical_alignment="center", key="table_status"):
        if problems:
            count = "1 problem" if len(problems) == 1 else f"{len(problems):,} problems"
            st.markdown(f":red[:material/error: **No result yet: {count}**]")
        elif rows := len(analysis.data.table.rows):
            st.markdown(f"**{len(analysis.studies):,} of {rows:,} studies** in use")
        else:
            st.markdown("**No studies yet.** Type or paste them into the table, or choose a way in above.")
        looks.design_counts(analysis.studies)


def remarks(analysis: Analysis) -> None:
    if doubts := hints(analysis.studies, analysis.settings.scale):
        with st.expander(
            f"Worth a second look ({len(doubts):,})", expanded=True, icon=":material/lightbulb:"
        ):
            looks.bullets([str(hint) for hint in doubts])
    if notes := check(analysis.data).notes:
        with st.expander(f"Conversions and other notes ({len(notes):,})", icon=":material/notes:"):
            looks.bullets([note.text for note in notes])


def screen(analysis: Analysis) -> None:
    problems = find_problems(analysis) if analysis.data.table.rows else []
    title(analysis, ready=bool(analysis.studies) and not problems)
    sources.show()
    with st.container():
        if example := example_of(analysis.data):
            st.caption(plain(f"{example.description} {example.source}"))
        else:
            outcome.questions()
    status(analysis, problems)
    # Beside the table, not above it, so that problems can come and go without moving it under the hand.
    table, *side = st.columns([2, 1] if problems else 1)
    with table:
        grid.show(problems)
    if problems:
        with side[0]:
            mending.show(problems)
    grid.tools()
    remarks(analysis)


if wizard.is_open():
    wizard.show()
else:
    screen(state.analysis())
