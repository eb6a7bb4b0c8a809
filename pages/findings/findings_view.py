"""The "All outcomes" table on screen."""

from functools import partial

import streamlit as st

from pages.findings import outcomes_table, questions
from pages.findings.finding import OutcomeFinding, finding
from pages.sensitivity.components import STARTS_BY_ITSELF
from pages.shared import state
from pages.shared.spreadsheets import to_csv
from pages.shared.text import plain


def show() -> None:
    """Show a row for each outcome. All the estimates appear first, and the slower alternatives fill in after."""
    review = state.review()
    levels = {work.settings.interval for work in review.outcomes}
    row = partial(outcomes_table.row, name_level=len(levels) > 1)
    with st.container():
        if waiting := sum(bool(work.analysis.studies and work.questions) for work in review.outcomes):
            with st.container(horizontal=True, vertical_alignment="center"):
                count = "One outcome has" if waiting == 1 else f"{waiting} outcomes have"
                st.info(f"{count} no result yet, because some questions that affect it are unanswered.")
                st.button("Answer the questions", type="primary", on_click=questions.open_tab)
    with st.container(key="findings", gap=None):
        with st.container(horizontal=True, vertical_alignment="center", wrap=False, key="finding_heading"):
            st.markdown("**Outcome**")
            st.html(outcomes_table.heading(levels))
        shown = []
        for place, work in enumerate(review.outcomes):
            found = finding(work)
            with st.container(
                horizontal=True, vertical_alignment="center", wrap=False, key=f"finding_{place}"
            ):
                _link_to_outcome(place, found)
                slot = st.empty()
            large = found.studies > STARTS_BY_ITSELF
            slot.html(row(found, "see Sensitivity" if large else "" if found.is_tested else "fitting…"))
            shown += [] if large or found.is_tested else [(slot, found)]
    with st.container(horizontal=True, vertical_alignment="center"):
        st.caption(outcomes_table.MEANING)
        st.download_button(
            "CSV",
            lambda: to_csv(outcomes_table.in_numbers(list(map(finding, review.outcomes)))),
            "findings.csv",
            on_click="ignore",
            icon=":material/download:",
        )
    for slot, found in shown:
        slot.html(row(found))


def _link_to_outcome(place: int, found: OutcomeFinding) -> None:
    """Show an outcome's name as a button that opens it, with its count of warnings."""
    with st.container(gap=None):
        if st.button(plain(found.name), type="tertiary", key=f"open:{place}"):
            state.workspace().turn_to(place)
            st.switch_page(f"pages/{'results' if found.work.analysis.studies else 'data'}/screen.py")
        if count := len(found.cautions):
            label = "1 warning" if count == 1 else f"{count} warnings"
            st.caption(
                f":orange[:material/warning:] {label}",
                help="\n\n".join(map(plain, found.cautions)),
                width="content",
            )
