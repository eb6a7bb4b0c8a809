"""The "All outcomes" view of Results, with the tabs that set up and edit a review's outcomes."""

from functools import partial

import streamlit as st

from pages.findings import managing, outcomes_table
from pages.findings.outcomes_table import OutcomeFinding, finding
from pages.sensitivity.analyses import STARTS_BY_ITSELF
from pages.shared import panels, state
from pages.shared.spreadsheets import to_csv
from pages.shared.text import plain


def summary() -> None:
    """Show a row for each outcome. All the estimates appear first, and the slower alternatives fill in after."""
    review = state.review()
    levels = {work.settings.interval for work in review.outcomes}
    row = partial(outcomes_table.row, name_level=len(levels) > 1)
    table_row = partial(st.container, horizontal=True, vertical_alignment="center", wrap=False)

    def as_csv() -> bytes:
        return to_csv(outcomes_table.in_numbers(list(map(finding, review.outcomes))))

    with st.container():
        if waiting := sum(bool(work.analysis.studies and work.questions) for work in review.outcomes):
            with st.container(horizontal=True, vertical_alignment="center"):
                count = "One outcome has" if waiting == 1 else f"{waiting} outcomes have"
                st.info(f"{count} no result yet, because some questions that affect it are unanswered.")
                ask = partial(panels.open_tab, "findings", "Questions")
                st.button("Answer the questions", type="primary", on_click=ask)
    with st.container(key="findings", gap=None):
        with table_row(key="finding_heading"):
            st.markdown("**Outcome**")
            st.html(outcomes_table.heading(levels))
        shown = []
        for place, work in enumerate(review.outcomes):
            found = finding(work)
            with table_row(key=f"finding_{place}"):
                _link_to_outcome(place, found)
                slot = st.empty()
            large = found.studies > STARTS_BY_ITSELF
            slot.html(row(found, "see Sensitivity" if large else "" if found.is_tested else "fitting…"))
            shown += [] if large or found.is_tested else [(slot, found)]
    with st.container(horizontal=True, vertical_alignment="center"):
        st.caption(outcomes_table.MEANING)
        st.download_button("CSV", as_csv, "findings.csv", on_click="ignore", icon=":material/download:")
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
            details = "\n\n".join(map(plain, found.cautions))
            st.caption(f":orange[:material/warning:] {label}", help=details, width="content")


panels.results_views()
tabs = {"Questions": managing.questions, "Edit outcomes": managing.outcomes}
if state.review().several:
    tabs = {"Summary": summary, **tabs, "Copy settings": managing.copying}
panels.lazy_tabs("findings", tabs)
