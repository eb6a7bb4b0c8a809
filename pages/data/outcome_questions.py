"""The questions that the numbers cannot answer. None has an answer until the user gives one."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import streamlit as st

from metadid_core.review import between_outcomes, edits
from metadid_core.review.outcome import OutcomeAnalysis, Question
from metadid_core.review.review import rows_by_outcome
from metadid_core.studies.checks import check
from metadid_core.studies.columns import OUTCOME
from metadid_core.studies.problems import DataError
from metadid_core.studies.study import ScaleName
from pages.data import formatting
from pages.shared import state
from pages.shared.text import plain

_MEASURES: dict[ScaleName, tuple[str, str]] = {
    "absolute": ("Mean difference (MD), in own units", "Every study used the same instrument and unit."),
    "smd": ("Standardised mean difference (SMD)", "The instruments differ, as questionnaires do."),
    "relative": ("Percentage change", "Only if 0 means none of it, as for minutes walked."),
}
_BY_STUDY = "Study by study"
_WAYS = {"higher": "Higher", "lower": "Lower", _BY_STUDY: _BY_STUDY, "neither": "Neither"}
_ALLOCATIONS = {"yes": "All", "no": "None", _BY_STUDY: _BY_STUDY}
MOST_PILLS = 60


def show() -> None:
    with st.container(border=True, key="outcome"):
        words, *columns = st.columns([2, 4, 4], gap="medium")
        with words:
            st.text_input("What is the outcome?", placeholder="such as pain", **_typed("outcome"))
            st.text_input("In what unit?", placeholder="such as points", **_typed("unit"))
        with columns[0]:
            _measure()
        with columns[1]:
            _direction()
            _allocation()


def offer_to_split() -> None:
    """For a column of outcomes that was typed or pasted into the table, or kept by an older analysis."""
    work = state.work()
    pooled_on_purpose = OUTCOME in (*work.settings.covariates, *work.settings.multiplicative_covariates)
    if pooled_on_purpose or (count := len(rows_by_outcome(work.analysis.data.table))) < 2:
        return
    with st.container(horizontal=True, vertical_alignment="center"):
        st.warning(f"This table names {count} outcomes, which are being pooled as one.")
        if st.button("Analyse them apart", type="primary"):
            try:
                state.revise(between_outcomes.split_outcome(state.review()), "splitting the outcomes")
            except DataError as error:
                formatting.refusal(error.problems)
            else:
                state.set("new outcomes", True)
                st.rerun()


def questions(open_: Iterable[Question]) -> None:
    """Just these. One that has been answered stays, so that the others do not move under the hand."""
    asked = state.setdefault(
        f"asked:{state.workspace().history.now.opening}:{state.workspace().place}",
        lambda: dict.fromkeys(open_),
    )
    asked |= dict.fromkeys(open_)
    for question in asked:
        {"scale": _measure, "benefit": _direction, "randomised": _allocation}[question]()


def _typed(name: str) -> dict[str, Any]:
    value = getattr(state.work().settings, name)
    return state.bind(f"outcome:{name}", value, lambda text: state.update(**{name: text}), gradual=True)


def _measure() -> None:
    def choose(scale: ScaleName | None) -> None:
        if scale:
            state.change(state.work().with_measure(scale), "choosing the effect measure")

    work = state.work()
    st.radio(
        "Which effect measure?",
        list(_MEASURES),
        index=None,
        format_func=lambda scale: _MEASURES[scale][0],
        captions=[caption for _, caption in _MEASURES.values()],
        **state.bind("outcome:scale", work.measure and work.settings.scale, choose),
    )


def _direction() -> None:
    work = state.work()
    given = {study.id: study.direction for study in check(work.analysis.data).studies}
    answer = _BY_STUDY if work.better == "mixed" else work.better

    def choose(way: str) -> None:
        state.change(state.work().with_better(way), "saying which way is better")

    if _ask("direction", "Which way is better?", _WAYS, answer, choose):
        names = check(work.analysis.data).ids
        lower = [name for name in names if given.get(name) == "lower"]
        _sort("direction", "In which studies is lower better?", names, lower, "lower", "higher")


def _allocation() -> None:
    allocation([state.work()])


def allocation(works: Sequence[OutcomeAnalysis]) -> None:
    """Asked once for each study of these outcomes. The answer holds in all the review's."""
    datasets = [work.analysis.data for work in works]
    if not any(edits.allocation_matters(study) for data in datasets for study in check(data).studies):
        return
    given = edits.allocations_by_study(datasets)
    unknown = [name for name, randomised in given.items() if randomised is None]
    said = {"yes" if randomised else "no" for randomised in given.values() if randomised is not None}
    if is_open := any("randomised" in work.questions for work in works):
        answer, names = None, unknown
    else:
        answer, names = _BY_STUDY if len(said) > 1 else next(iter(said), None), list(given)
    question = "Were the controlled studies randomised?"
    if is_open and said:
        which = unknown[0] if len(unknown) == 1 else f"the other {len(unknown):,} controlled studies"
        question = f"{'Was' if len(unknown) == 1 else 'Were'} {which} randomised?"

    def choose(text: str) -> None:
        _write("randomised", dict.fromkeys(names, text))

    choices = {"yes": "Yes", "no": "No"} if len(names) == 1 else _ALLOCATIONS
    why = "Randomised arms start level but for chance. If a paper does not say, count it as not randomised."
    if _ask("randomised", question, choices, answer, choose, why):
        _sort(
            "randomised",
            "Which were randomised?",
            names,
            [name for name in names if given[name]],
            "yes",
            "no",
        )


def _ask(
    column: str,
    question: str,
    choices: dict[str, str],
    answer: str | None,
    choose: Callable[[str], None],
    why: str | None = None,
) -> bool:
    """Whether the user wants to answer study by study."""
    sorting = _draft(column, "open")

    def chosen(choice: str | None) -> None:
        # A click on the chosen button clears it, and here means "let me see them again".
        state.drafts()[sorting] = (choice or answer) == _BY_STUDY and not (choice is None and shown)
        if choice and choice != _BY_STUDY:
            choose(choice)

    shown = bool(state.drafts().get(sorting)) and _BY_STUDY in choices
    st.segmented_control(
        plain(question),
        list(choices),
        format_func=choices.__getitem__,
        help=why,
        wrap=True,
        **state.bind(f"outcome:{column}", _BY_STUDY if shown else answer, chosen),
    )
    return shown


def _sort(column: str, question: str, names: Sequence[str], now: list[str], picked: str, rest: str) -> None:
    key = _draft(column, "chosen")
    state.drafts()[key] = [name for name in state.drafts().get(key, now) if name in names]
    if len(names) <= MOST_PILLS:
        st.pills(
            question, names, selection_mode="multi", format_func=plain, wrap=True, **state.drafted(key, now)
        )
    else:
        st.multiselect(question, names, **state.drafted(key, now))
    others = "the rest were not" if column == "randomised" else "in the rest, higher is better"
    st.button(
        f"Done: {others}",
        type="primary",
        key=f"done:{column}",
        on_click=partial(_sorted, column, key, names, picked, rest),
    )


def _sorted(column: str, key: str, names: Sequence[str], picked: str, rest: str) -> None:
    chosen = set(state.drafts().get(key, ()))
    _write(column, {name: picked if name in chosen else rest for name in names})


def _write(column: str, texts: dict[str, str]) -> None:
    if column == "randomised":
        state.revise(state.review().with_allocations(texts), "saying which were randomised")
    else:
        data = edits.with_answers(state.analysis().data, column, texts)
        state.change(state.work().with_data(data), "saying which way is better")
    state.discard_drafts(_draft(column, ""))


def _draft(column: str, part: str) -> str:
    return f"sorting:{state.workspace().place}:{column}:{part}"
