"""The tabs that set up a review's outcomes: their opening questions, naming, pooling, and copying settings."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import streamlit as st

from metadid_core.model import SCALES
from metadid_core.reading import unit_columns
from metadid_core.review import OutcomeAnalysis, pool_outcomes, with_copied_settings
from metadid_core.studies import DataError, by_study, count_of, listed
from pages.data import formatting, outcome_questions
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
    suits: Callable[[OutcomeAnalysis, str], bool] = lambda work, option: True


_QUESTIONS = (
    _Question(
        "Which effect measure?",
        "Use a mean difference (MD) if every study used the same instrument and unit, and a standardised mean "
        "difference (SMD) if not. Use a percentage only if 0 means none, as for weight or pain. "
        "For events, use a risk or odds ratio if they count people, and otherwise a rate ratio.",
        {"absolute": "MD", "smd": "SMD", "relative": "Percentage", "ratio_of_means": "Ratio of means"}
        | {"risk_ratio": "Risk ratio", "odds_ratio": "Odds ratio", "rate_ratio": "Rate ratio"},
        lambda work: work.measure and work.settings.scale,
        OutcomeAnalysis.with_measure,
        "choosing the effect measure",
        lambda work, scale: scale in work.measures,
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


def questions() -> None:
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
    works = [state.review().outcomes[at] for at in places] or state.review().outcomes
    st.segmented_control(
        plain(f"{question.title} For {whose}"),
        [option for option in question.options if any(question.suits(work, option) for work in works)],
        wrap=True,
        format_func=question.options.__getitem__,
        label_visibility="collapsed",
        disabled=not places,
        **state.bind(f"question:{question.title}:{whose}:{places}", answer, write),
    )


def _answer(question: _Question, places: list[int], answer: str | None, *, in_bulk: bool) -> None:
    """Record an answer for the outcomes at `places`, as one undoable step."""
    review = state.review()
    places = [at for at in places if not answer or question.suits(review.outcomes[at], answer)]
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


def outcomes() -> None:
    """Show the tab for renaming, removing, adding and pooling outcomes."""
    left, right = st.columns([3, 2], gap="large")
    with left, st.container(gap="xsmall"):
        for place in range(len(state.review().outcomes)):
            _outcome(place)
    with right:
        try:
            _adding()
            if state.review().several:
                _pooling()
        except DataError as error:
            formatting.refusal(error.problems)


def copying() -> None:
    """Show the tab for copying the current outcome's settings to other outcomes."""
    review = state.review()
    st.markdown(f"#### Copy the settings of “{plain(review.work.settings.outcome)}”", anchors=False)
    others = [name for place, name in enumerate(review.names) if place != review.current]
    places = _choose_outcomes("To these outcomes", "copy", others, others)
    ticks = st.checkbox("Also leave out the same studies", **state.drafted("copy:ticks", False))
    copied = with_copied_settings(review, places, ticks=ticks)
    with st.container(horizontal=True, vertical_alignment="center"):
        copy = partial(state.revise, copied, "copying the settings")
        st.button("Copy the settings", type="primary", disabled=copied == review, on_click=copy)
        if places and copied == review:
            st.markdown(":green[:material/check:] These outcomes have every setting that can be copied.")
    st.markdown(
        "- **Copied:** most assumptions, a preset of priors, the interval, how it is computed, and the covariates that "
        "the other outcome has too.\n"
        "- **Copied only between percentages, or between standardised effects:** the smallest effect that matters "
        "and, if the same way is better, your own priors and an extra trend.\n"
        "- **Never copied:** the effect measure, which way is better, the conclusion and the scenarios. Nor is "
        "regression to the mean, because its size differs between outcomes."
    )


def _outcome(place: int) -> None:
    """Show one outcome's name, unit and Remove button."""
    review = state.review()
    work = review.outcomes[place]
    with st.container(horizontal=True, vertical_alignment="center", key=f"naming_{place}"):
        for name, width in (("outcome", 320), ("unit", 120)):
            title, rename = name.capitalize(), partial(_rename, place, name)
            bound = state.bind(f"{name} of:{work.origin}", getattr(work.settings, name), rename, gradual=True)
            label = f"{title} {place + 1}"
            st.text_input(label, label_visibility="collapsed", placeholder=title, width=width, **bound)
        st.caption(count_of(len(by_study(work.analysis.studies))), width=80)
        st.button(
            "Remove",
            key=f"remove:{work.origin}",
            type="tertiary",
            icon=":material/delete:",
            disabled=not review.several,
            on_click=partial(_remove, work.origin),
        )


def _rename(place: int, name: str, text: str) -> None:
    """Set an outcome's name or unit."""
    review = state.review()
    reworded = review.with_work(review.outcomes[place].with_settings(**{name: text}), place)
    state.revise(reworded, f"naming the {name}")


def _remove(origin: str) -> None:
    """Remove an outcome by its identity, since a second click would find the next outcome at its index."""
    review = state.review()
    for place, work in enumerate(review.outcomes):
        if work.origin == origin:
            state.revise(review.without([place]), f"taking out the outcome “{work.settings.outcome}”")


def _adding() -> None:
    """Show the form that adds an outcome to the review."""
    with st.form("new outcome", clear_on_submit=True):
        st.markdown("**Add an outcome**")
        name = st.text_input("Name of the new outcome", placeholder="such as sleep")
        st.caption("It starts with an empty table. If a file lists several outcomes, importing it adds them.")
        if st.form_submit_button("Add it"):
            state.revise(state.review().with_outcome(name), "adding an outcome")
            st.switch_page("pages/data/screen.py")


def _pooling() -> None:
    """Show the controls that combine several outcomes as instruments of a single outcome."""
    review = state.review()
    with st.container(border=True):
        st.markdown("**Pool instruments of one outcome**")
        places = _choose_outcomes("These measure the same thing", "pool", review.names, [])
        name = st.text_input("What they measure", placeholder="such as depression", key="pool:name")
        st.caption(
            "Each row keeps the name of its instrument. A study that used several instruments counts once."
        )
        if st.button("Pool them", disabled=len(places) < 2):
            pooled = pool_outcomes(review, places, name.strip() or review.names[places[0]])
            state.revise(pooled, "pooling outcomes")
            state.discard_drafts("pool")
            st.rerun()


def _choose_outcomes(label: str, key: str, names: list[str], default: list[str]) -> list[int]:
    """Show a choice of several outcomes, and return the indices of those chosen."""
    key = f"{key}:{state.workspace().place}"
    if key in state.drafts():
        state.drafts()[key] = [name for name in state.drafts()[key] if name in names]
    chosen = st.multiselect(label, names, **state.drafted(key, default))
    return [place for place, name in enumerate(state.review().names) if name in chosen]
