"""The Data screen: add studies, include or exclude them, and fix their problems."""

from collections.abc import Sequence

import streamlit as st

from metadid_core.model import Analysis, find_problems
from metadid_core.studies import Problem, check
from pages.data import formatting, grid, outcome_questions, problem_panel, sources
from pages.data.importer import page, session
from pages.shared import panels, state
from pages.shared.examples import example_of
from pages.shared.text import plain


def title(analysis: Analysis, *, ready: bool) -> None:
    """Show the data's name, and a link to the result that is enabled when it is `ready`."""
    with st.container(horizontal=True, vertical_alignment="center"):
        name = analysis.settings.outcome if state.review().several else panels.data_name(analysis)
        st.subheader(plain(name), anchor=False, width="stretch")
        link, arrow = "pages/results/screen.py", ":material/arrow_forward:"
        st.page_link(link, label="See the result", icon=arrow, disabled=not ready)


def status(analysis: Analysis, problems: Sequence[Problem], questions: int) -> None:
    """Show how many studies are in use, or what prevents a result."""
    with st.container(horizontal=True, vertical_alignment="center", key="table_status"):
        if problems:
            count = "1 problem" if len(problems) == 1 else f"{len(problems):,} problems"
            st.markdown(f":red[:material/error: **No result yet: {count}**]")
        elif analysis.data.table.rows:
            st.markdown(formatting.in_use(analysis.data.table, analysis.studies))
            if questions:
                count = "1 question" if questions == 1 else f"{questions} questions"
                st.markdown(f":orange[:material/help: **No result yet: {count} above**]")
        else:
            st.markdown("**No studies yet.** Type or paste them into the table, or use the buttons above.")
        formatting.design_counts(analysis.studies)


def remarks(analysis: Analysis) -> None:
    """Show the warnings about the data, and the notes on conversions."""
    panels.show_data_warnings()
    if notes := check(analysis.data).notes:
        with st.expander(f"Conversions and other notes ({len(notes):,})", icon=":material/notes:"):
            formatting.bullets([note.text for note in notes])


def screen(analysis: Analysis) -> None:
    """Lay out the screen."""
    questions = state.work().questions
    problems: Sequence[Problem] = ()
    if questions:  # what else is a problem depends on the answers
        problems = check(analysis.data).problems_without(analysis.settings.exclude)
    elif analysis.data.table.rows:
        problems = find_problems(analysis)
    title(analysis, ready=bool(analysis.studies) and not problems and not questions)
    sources.show()
    with st.container():
        if example := example_of(analysis.data):
            st.caption(plain(f"{example.description} {example.source}"))
        if questions or not example:  # an imported file may hold the same table as an example
            outcome_questions.show()
        outcome_questions.offer_to_split()
    status(analysis, problems, len(questions))
    # Problems are shown beside the table, so that it does not move when they appear or disappear.
    unticked = problem_panel.of_the_unticked(analysis)
    to_fix = bool(problems or unticked or problem_panel.awaits_a_tick())
    table, *side = st.columns([2, 1] if to_fix else 1)
    with table:
        grid.show([*problems, *unticked])
    if to_fix:
        with side[0]:
            problem_panel.show(problems, unticked)
    else:
        problem_panel.done()
    grid.tools()
    problem_panel.ask_for_reasons()
    remarks(analysis)


if state.get("new outcomes"):  # the Findings screen asks the questions of all outcomes together
    state.delete("new outcomes")
    panels.open_tab("findings", "Questions")
    st.switch_page("pages/findings/screen.py")
if importing := session.progress():
    page.show(importing)
else:
    screen(state.analysis())
