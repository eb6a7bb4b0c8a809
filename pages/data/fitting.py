"""The fit that a screen shows, or the questions and problems that prevent one."""

from collections.abc import Sequence
from functools import partial

import streamlit as st

from metadid_core.engines import FitError
from metadid_core.model import Analysis, options
from metadid_core.results import Fit, model_of
from metadid_core.review import OutcomeAnalysis
from metadid_core.studies import DataError, Problem
from metadid_core.wording import UNRELIABLE, departures
from pages.data import actions, outcome_questions
from pages.data.formatting import in_words
from pages.shared import links, panels, state
from pages.shared.jobs import Stage, StanProgress, ask_stan, runner, shown_fit
from pages.shared.text import plain

PROBLEMS_SHOWN = 8
POLLS_A_SECOND, SHORTEST_PAUSE, LONGEST_PAUSE = 4, 1.0, 8.0  # over all visitors; pauses are in seconds
_IN_PLAIN_WORDS: dict[Stage, str] = {
    "sampling": "double-checking",
    "failed": "not double-checked",
    "done": "double-checked",
}
_SECOND_METHOD = (
    "A slower method repeats each calculation in the background, and may change a last digit. "
    "The Checks screen has the details."
)


def unanswered() -> None:
    """Show the questions that must be answered before there is a result."""
    with st.container(border=True):
        st.markdown(
            "**There is no result until you have answered these questions.** Each answer can change it."
        )
        questions = state.work().questions
        outcome_questions.questions([question for question in questions if question != "units"])
        if "units" in questions:
            _unconverted(state.work())


def _unconverted(work: OutcomeAnalysis) -> None:
    """Ask what to do about settings that could not be converted to the new scale or unit."""
    st.markdown(plain(departures.unconverted_sentence(work.conversions)))
    choices = {"Continue without these settings": work.without_unconverted()}
    if scale := next((each.scale for each in work.conversions if each.converted is None), None):
        back = work.with_measure if work.measure == work.settings.scale else work.with_scale
        choices[f"Go back to “{options('scale')[scale]}”"] = back(scale)
    with st.container(horizontal=True):
        for title, answered in choices.items():
            st.button(title, on_click=partial(state.change, answered, "the answer about units"))
    st.caption("If you continue, you can set them again in the new units.")


def no_result(problems: Sequence[Problem]) -> None:
    """List the problems that prevent a result, with buttons for their remedies."""
    count = "one problem is" if len(problems) == 1 else f"{len(problems):,} problems are"
    with st.container(border=True):
        st.markdown(f"**There is no result until {count} fixed.**")
        for problem in problems[:PROBLEMS_SHOWN]:
            st.markdown(f":material/error: {in_words(problem)}")
        if len(problems) > PROBLEMS_SHOWN:
            st.caption(f"The Data screen lists {len(problems) - PROBLEMS_SHOWN:,} more.")
        with st.container(horizontal=True, vertical_alignment="center"):
            for i, fix in enumerate(dict.fromkeys(fix for problem in problems for fix in problem.fixes)):
                st.button(plain(fix.label), key=f"fix:{i}", on_click=actions.fix, args=(fix,))
            if faulty := actions.dispensable(problems):
                these = "this study" if len(faulty) == 1 else f"these {len(faulty):,} studies"
                st.button(f"Leave out {these}", key="fix:exclude", on_click=actions.leave_out, args=(faulty,))
            st.page_link("pages/data/screen.py", label="Open the table", icon=":material/table:")


def current_fit(*, technical: bool = False) -> Fit | None:
    """Return the current fit and show its status line. If there is none, show what to do and return None.

    Only with `technical` does the status line name the engines.
    """
    analysis = state.analysis()
    if analysis.studies and state.work().questions:
        unanswered()
        return None
    try:
        model_of(analysis)
    except DataError as error:
        no_result(error.problems)
        return None
    progress = ask_stan(state.visitor(), analysis)
    fit, failure = None, ""
    try:
        fit = shown_fit(analysis)
    except FitError as error:
        failure = str(error)
    # With a longer queue, results take longer anyway and polling costs more, so poll less often.
    pause = min(max(runner.waiting / POLLS_A_SECOND, SHORTEST_PAUSE), LONGEST_PAUSE)
    fit_line = st.fragment(_fit_line, run_every=pause if progress.may_change else None)
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        fit_line(analysis, fit, progress, technical)
        links.share_analysis()
    if failure and progress.stage in ("installing", "sampling"):
        st.info("These settings need a slower calculation. The result will appear when it has finished.")
    elif failure and technical:
        st.error(plain(failure))
    elif failure:
        st.error(f"{UNRELIABLE} Try a simpler model or narrower priors. The Checks screen has the details.")
    return fit


def require_fit() -> Fit:
    """Return the current fit, or stop drawing the screen if there is none."""
    return current_fit() or st.stop()


def _fit_line(analysis: Analysis, fit: Fit | None, shown: StanProgress, technical: bool) -> None:
    """Show the data's name, the number of studies and Stan's progress, and rerun the page when that changes."""
    if shown.may_change and ask_stan(state.visitor(), analysis) != shown:
        st.rerun()
    parts, explanation = [panels.data_name(analysis), fit.study_count if fit else ""], None
    if technical:
        engine = "Stan" if shown.stage == "done" else "the live engine"
        parts += [f"calculated by {engine}" if fit else "", shown.message.removesuffix(".")]
    elif fit and shown.stage in _IN_PLAIN_WORDS:
        parts.append(_IN_PLAIN_WORDS[shown.stage])
        explanation = _SECOND_METHOD
    with st.container(key="fit_line"):
        st.caption(plain(" · ".join(filter(None, parts))), help=explanation, width="content")
