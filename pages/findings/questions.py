"""The opening questions of every outcome, in one table. None has an answer until the user gives one."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import streamlit as st

from metadid_core.model import SCALES
from metadid_core.reading import unit_columns
from metadid_core.review import OutcomeAnalysis
from metadid_core.studies import by_study, count_of, listed
from pages.data import outcome_questions
from pages.shared import panels, state
from pages.shared.text import plain

WIDTHS = (3, 4, 4)
_REST = "the rest"


@dataclass(frozen=True)
class _Question:
    """A question asked of each outcome, with functions that read and record its answer."""

    title: str
    advice: str
    options: Mapping[str, str]
    answer: Callable[[OutcomeAnalysis], str | None]
    answered: Callable[[OutcomeAnalysis, Any], OutcomeAnalysis]
    action: str


_QUESTIONS = (
    _Question(
        "Which effect measure?",
        "Use a mean difference (MD) if every study used the same instrument and unit, and a standardised mean "
        "difference (SMD) if not. Use a percentage only if 0 means none, as for weight or pain.",
        {"absolute": "MD", "smd": "SMD", "relative": "Percentage"},
        lambda work: work.measure and work.settings.scale,
        OutcomeAnalysis.with_measure,
        "choosing the effect measure",
    ),
    _Question(
        "Which way is better?",
        "Say whether a higher or a lower score is good for the patient. "
        "If that differs between studies, say so on the Data screen.",
        {"higher": "Higher", "lower": "Lower", "neither": "Neither"},
        lambda work: work.better,
        OutcomeAnalysis.with_better,
        "saying which way is better",
    ),
)


def show() -> None:
    """Show the questions on randomisation, effect measure and direction of benefit for every outcome."""
    works = state.review().outcomes
    with st.container(key="allocation"):
        outcome_questions.allocation(works)
    with st.container(key="questions", gap=None):
        first, *columns = st.columns(WIDTHS)
        first.markdown("**Outcome**")
        for column, question in zip(columns, _QUESTIONS, strict=True):
            column.markdown(f"**{question.title}**  \n:small[:gray[{question.advice}]]")
        if len(works) > 1:
            _all_the_rest()
        for place, work in enumerate(works):
            _row(place, work)
    with st.container(horizontal=True, vertical_alignment="center"):
        to_summary = partial(panels.open_tab, "findings", "Summary")
        if st.button("See the results", type="primary", on_click=to_summary) and len(works) == 1:
            st.switch_page("pages/results/screen.py")
        if waiting := sum(bool(work.questions) for work in works):
            st.caption(f"{waiting} of {len(works)} still to be answered.")
        if len(works) > 1:
            advice = "If some of these are instruments for one outcome, pool them under Edit outcomes."
            st.caption(advice, text_alignment="right")


def _all_the_rest() -> None:
    """Show the row that answers for all unanswered outcomes at once."""
    first, *columns = st.columns(WIDTHS, vertical_alignment="center")
    first.markdown("*All that have no answer yet*")
    for column, question in zip(columns, _QUESTIONS, strict=True):
        rest = [place for place, work in enumerate(state.review().outcomes) if not question.answer(work)]
        with column:
            _choice(question, _REST, rest, None)


def _row(place: int, work: OutcomeAnalysis) -> None:
    """Show one outcome's name and its answers."""
    first, *columns = st.columns(WIDTHS, vertical_alignment="center")
    given = unit_columns.among(work.analysis.studies)
    unit = f"units differ: {listed(given, 3)}" if len(given) > 1 else work.settings.unit
    about = " · ".join(filter(None, (count_of(len(by_study(work.analysis.studies))), unit)))
    name = work.settings.outcome.strip() or "The outcome"
    first.markdown(f"**{plain(name)}** &nbsp; :small[:gray[{plain(about)}]]")
    for column, question in zip(columns, _QUESTIONS, strict=True):
        with column:
            if (answer := question.answer(work)) == "mixed":
                st.caption("Study by study")
            else:
                _choice(question, name, [place], answer)


def _choice(question: _Question, whose: str, places: list[int], answer: str | None) -> None:
    """Show the buttons that answer one question for the outcomes at `places`."""
    write = partial(_answer, question, places, in_bulk=whose == _REST)
    st.segmented_control(
        plain(f"{question.title} For {whose}"),
        list(question.options),
        format_func=question.options.__getitem__,
        label_visibility="collapsed",
        disabled=not places,
        **state.bind(f"question:{question.title}:{whose}:{places}", answer, write),
    )


def _answer(question: _Question, places: list[int], answer: str | None, *, in_bulk: bool) -> None:
    """Record an answer for the outcomes at `places`, as one undoable step."""
    review = state.review()
    # A mean difference of unlike units must be chosen on its own row.
    if in_bulk and any(name == answer and scale.has_unit for name, scale in SCALES.items()):
        places = [at for at in places if len(unit_columns.among(review.outcomes[at].analysis.studies)) < 2]
        if not places:
            st.toast("The rest differ in unit, so they need another measure.")
    if answer and places:  # a click on the chosen button would clear it
        for place in places:
            review = review.with_work(question.answered(review.outcomes[place], answer), place)
        whose = review.names[places[0]] if len(places) == 1 else f"{len(places)} outcomes"
        state.revise(review, question.action + f" ({whose})" * review.several)
