"""Data: bring studies in, tick them in or out, and mend what is wrong."""

import streamlit as st

from metadid_core.examples import example_of
from metadid_core.model.validation import find_problems
from metadid_core.studies.checks import check
from metadid_core.studies.hints import hints
from pages.shared import panels, state
from pages.shared.data import grid, looks, mending, outcome, sources, wizard
from pages.shared.text import plain

if wizard.is_open():
    wizard.show()
    st.stop()

analysis = state.analysis()
checked, example = check(analysis.data), example_of(analysis.data)
problems = find_problems(analysis) if checked.ids else []
doubts = hints(analysis.studies, analysis.settings.scale)

with st.container(horizontal=True, vertical_alignment="center"):
    st.subheader(plain(panels.data_name(analysis)), anchor=False, width="stretch")
    action = state.last_action()
    st.button(
        f"Undo {action or ''}", icon=":material/undo:", disabled=not action, on_click=state.undo, key="undo"
    )
sources.show()

with st.container():
    if example:
        st.caption(plain(f"{example.description} {example.source}"))
    else:
        outcome.questions()

with st.container(horizontal=True, vertical_alignment="center", key="table_status"):
    if problems:
        count = "1 problem" if len(problems) == 1 else f"{len(problems):,} problems"
        st.markdown(f":red[:material/error: **No result yet: {count}**]")
    elif checked.ids:
        st.markdown(f"**{len(analysis.studies):,} of {len(checked.ids):,} studies** in use")
    else:
        st.markdown("**No studies yet**")
    looks.design_counts(analysis.studies)
    st.page_link(
        "pages/results.py",
        label="See the result",
        icon=":material/arrow_forward:",
        disabled=bool(problems) or not checked.ids,
    )

# Beside the table, not above it, so that problems can come and go without moving it under the hand.
table, *side = st.columns([2, 1] if problems else 1)
with table:
    grid.show(problems)
if problems:
    with side[0]:
        mending.show(problems)
grid.tools()

if doubts:
    with st.expander(f"Worth a second look ({len(doubts):,})", expanded=True, icon=":material/lightbulb:"):
        looks.bullets([str(hint) for hint in doubts])
if checked.notes:
    with st.expander(f"Conversions and other notes ({len(checked.notes):,})", icon=":material/notes:"):
        looks.bullets([note.text for note in checked.notes])
