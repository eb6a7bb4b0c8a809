"""Questions that the table's numbers cannot answer: the effect measure, direction of benefit and randomisation."""

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any

import streamlit as st

from metadid_core.review import OutcomeAnalysis, Question, edits, rows_by_outcome, split_outcome
from metadid_core.studies import OUTCOME, USUAL, DataError, Dataset, ScaleName, Table, check, columns
from pages.data import formatting
from pages.shared import state
from pages.shared.text import plain

_MEASURES: dict[ScaleName, tuple[str, str]] = {
    "absolute": (
        "Mean difference (MD), in own units",
        "Use when every study used the same instrument and unit.",
    ),
    "smd": ("Standardised mean difference (SMD)", "Use when the studies used different instruments."),
    "relative": (
        "Percentage change",
        "Use where 0 means none, as for weight or a symptom score that starts at 0. Not for other scores.",
    ),
    "ratio_of_means": (
        "Ratio of means",
        "Use for positive amounts that change by a factor, such as biomass.",
    ),
    "risk_ratio": ("Risk ratio (RR)", "Use when each person either has the event or does not."),
    "odds_ratio": ("Odds ratio (OR)", "Use for the same data, especially if the event is common."),
    "rate_ratio": ("Rate ratio", "Use for counts over an exposure, such as infections per patient-day."),
}
#: The columns that a blank table takes when a measure of events is chosen.
_EVENT_TABLES: dict[ScaleName, tuple[str, ...]] = {
    "risk_ratio": columns.USUAL_RISKS,
    "odds_ratio": columns.USUAL_RISKS,
    "rate_ratio": columns.USUAL_RATES,
}
_BY_STUDY = "Study by study"
_WAYS = {"higher": "Higher", "lower": "Lower", _BY_STUDY: _BY_STUDY, "neither": "Neither"}
_ALLOCATIONS = {"yes": "All", "no": "None", _BY_STUDY: _BY_STUDY}
_HELP = {
    "randomised": "In randomised studies, any difference between groups at baseline is treated as chance. "
    "If a paper does not say, count it as not randomised."
}
# The question about individual studies, and what is assumed of those that are not selected.
_STUDY_BY_STUDY = {
    "direction": ("In which studies is lower better?", "in the rest, higher is better"),
    "randomised": ("Which were randomised?", "the rest were not"),
}
MOST_PILLS = 60


def show() -> None:
    """Show all the questions about the outcome."""
    with st.container(border=True, key="outcome"):
        names, measure, rest = st.columns([2, 4, 4], gap="medium")
        names.text_input("What is the outcome?", placeholder="such as pain", **_typed("outcome"))
        scale = state.work().settings.analysis_scale
        if scale.uses_exposure:
            names.text_input(
                "What is the unit of exposure?", placeholder="such as patient-days", **_typed("unit")
            )
        elif not scale.display.of_events:
            names.text_input("In what unit?", placeholder="such as points", **_typed("unit"))
        with measure:
            _measure()
        with rest:
            _direction()
            allocation()


def offer_to_split() -> None:
    """Offer to separate the outcomes, if the table has a column that names several."""
    work = state.work()
    pooled_on_purpose = OUTCOME in (*work.settings.covariates, *work.settings.multiplicative_covariates)
    if pooled_on_purpose or (count := len(rows_by_outcome(work.analysis.data.table))) < 2:
        return
    with st.container(horizontal=True, vertical_alignment="center"):
        st.warning(f"This table names {count} outcomes, which are being pooled as one.")
        if st.button("Analyse them separately", type="primary"):
            try:
                state.revise(split_outcome(state.review()), "splitting the outcomes")
            except DataError as error:
                formatting.refusal(error.problems)
            else:
                state.set("new outcomes", True)
                st.rerun()


def questions(open_: Iterable[Question]) -> None:
    """Show only these questions. An answered one stays on screen, so that the others do not move."""
    key = f"asked:{state.workspace().history.now.opening}:{state.workspace().place}"
    asked: dict[Question, None] = state.setdefault(key, dict)
    asked |= dict.fromkeys(open_)
    for question in asked:
        {"scale": _measure, "benefit": _direction, "randomised": allocation}[question]()


def _typed(name: str) -> dict[str, Any]:
    """Return the arguments that bind a text box to the setting `name`."""
    value = getattr(state.work().settings, name)
    return state.bind(f"outcome:{name}", value, lambda text: state.update(**{name: text}), gradual=True)


def _measure() -> None:
    """Ask for the effect measure."""

    def choose(scale: ScaleName | None) -> None:
        """Set the effect measure, and give an empty default table the columns for that measure."""
        if not scale:
            return
        work = state.work()
        table = work.analysis.data.table
        if not table.rows and table.columns in (USUAL, *_EVENT_TABLES.values()):
            work = work.with_data(Dataset(Table(_EVENT_TABLES.get(scale, USUAL))))
        state.change(work.with_measure(scale), "choosing the effect measure")

    work = state.work()
    offered = [scale for scale in _MEASURES if scale in work.measures]
    st.radio(
        "Which effect measure?",
        offered,
        index=None,
        format_func=lambda scale: _MEASURES[scale][0],
        captions=[_MEASURES[scale][1] for scale in offered],
        **state.bind("outcome:scale", work.measure and work.settings.scale, choose),
    )


def _direction() -> None:
    """Ask whether higher or lower values are better, for the whole table or study by study."""

    def choose(way: str) -> None:
        """Record whether higher or lower values of the outcome are better."""
        state.change(state.work().with_better(way), "saying which way is better")

    def write(lower: Collection[str]) -> None:
        """Record that lower values are better in these rows, and higher values in the rest."""
        ways = {name: "lower" if name in lower else "higher" for name in checked.ids}
        data = edits.with_answers(state.analysis().data, "direction", ways)
        state.change(state.work().with_data(data), "saying which way is better")

    checked, better = check(state.analysis().data), state.work().better
    if _ask("direction", "Which way is better?", _WAYS, _BY_STUDY if better == "mixed" else better, choose):
        lower = [study.id for study in checked.studies if study.direction == "lower"]
        _pick("direction", checked.ids, lower, write)


def allocation(works: Sequence[OutcomeAnalysis] = ()) -> None:
    """Ask which studies of these outcomes (by default, the one shown) were randomised.

    The answer about a study applies to every outcome of the review.
    """
    works = works or [state.work()]
    datasets = [work.analysis.data for work in works]
    if not any(study.traits.has_control for data in datasets for study in check(data).studies):
        return
    given = edits.allocations_by_study(datasets)
    unknown = [name for name, randomised in given.items() if randomised is None]
    answers = {answer for data in datasets for answer in edits.allocations(data).values()}
    said = {"yes" if randomised else "no" for randomised in answers - {None}}
    if is_open := any("randomised" in work.questions for work in works):
        answer, names = None, unknown
    else:
        answer, names = _BY_STUDY if len(said) > 1 else next(iter(said), None), list(given)
    question = "Were the controlled studies randomised?"
    if is_open and said:
        which = unknown[0] if len(unknown) == 1 else f"the other {len(unknown):,} controlled studies"
        question = f"{'Was' if len(unknown) == 1 else 'Were'} {which} randomised?"

    def write(randomised: Collection[str]) -> None:
        """Record these studies as randomised, and the other listed studies as not randomised."""
        answers = {name: "yes" if name in randomised else "no" for name in names}
        state.revise(state.review().with_allocations(answers), "saying which were randomised")
        state.discard_drafts(_draft("randomised", ""))

    choices = {"yes": "Yes", "no": "No"} if len(names) == 1 else _ALLOCATIONS
    if _ask("randomised", question, choices, answer, lambda text: write(names if text == "yes" else ())):
        _pick("randomised", names, [name for name in names if given[name]], write)


def _ask(
    column: str, question: str, choices: dict[str, str], answer: str | None, choose: Callable[[str], None]
) -> bool:
    """Ask a question about the whole table, and return whether the user wants to answer study by study."""
    sorting = _draft(column, "open")

    def chosen(choice: str | None) -> None:
        """Apply an answer that covers all studies, or open or close the study-by-study list."""
        # Clicking the selected button reports None. For "Study by study", that opens or closes the list.
        state.drafts()[sorting] = (choice or answer) == _BY_STUDY and not (choice is None and shown)
        if choice and choice != _BY_STUDY:
            choose(choice)

    shown = bool(state.drafts().get(sorting)) and _BY_STUDY in choices
    binding = state.bind(f"outcome:{column}", _BY_STUDY if shown else answer, chosen)
    why, label = _HELP.get(column), choices.__getitem__
    st.segmented_control(plain(question), list(choices), format_func=label, help=why, wrap=True, **binding)
    return shown


def _pick(column: str, names: Sequence[str], now: list[str], write: Callable[[list[str]], None]) -> None:
    """Let the user select among `names`, starting from `now`, and pass the selection to `write` when done."""

    def done() -> None:
        """Save the study-by-study selection and discard its draft."""
        write(state.drafts().get(key, []))
        state.discard_drafts(_draft(column, ""))

    key, (question, others) = _draft(column, "chosen"), _STUDY_BY_STUDY[column]
    state.drafts()[key] = [name for name in state.drafts().get(key, now) if name in names]
    draft = state.drafted(key, now)
    if len(names) <= MOST_PILLS:
        st.pills(question, names, selection_mode="multi", format_func=plain, wrap=True, **draft)
    else:
        st.multiselect(question, names, **draft)
    st.button(f"Done: {others}", type="primary", key=f"done:{column}", on_click=done)


def _draft(column: str, part: str) -> str:
    """Return the key of a draft that belongs to the question about `column`."""
    return f"sorting:{state.workspace().place}:{column}:{part}"
