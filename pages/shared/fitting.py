"""The fit that a screen shows: the live engine's at once, and Stan's when it arrives."""

import streamlit as st

from metadid_core.engines.posterior import FitError
from metadid_core.model.analysis import Analysis
from metadid_core.results.fit import Fit, model_of
from metadid_core.studies.problems import DataError
from metadid_core.wording.notes import UNRELIABLE
from pages.data import obstacles
from pages.shared import links, panels, state
from pages.shared.jobs import runner
from pages.shared.shown import Stage, StanProgress, ask_stan, shown_fit
from pages.shared.text import plain

POLLS_A_SECOND, SHORTEST_PAUSE, LONGEST_PAUSE = 4, 1.0, 8.0  # by a whole room; in seconds
_IN_PLAIN_WORDS: dict[Stage, str] = {
    "sampling": "double-checking",
    "failed": "not double-checked",
    "done": "double-checked",
}
_SECOND_METHOD = (
    "A slower method repeats each calculation in the background, and may change a last digit. "
    "The Checks screen has the details."
)


def current_fit(*, technical: bool = False) -> Fit | None:
    """Return the current fit and show its status line. If there is none, show what to do and return None.

    Only with `technical` does the status line name the engines.
    """
    analysis = state.analysis()
    if analysis.studies and state.work().questions:
        obstacles.unanswered()
        return None
    try:
        model_of(analysis)
    except DataError as error:
        obstacles.no_result(error.problems)
        return None
    progress = ask_stan(state.visitor(), analysis)
    fit, failure = None, ""
    try:
        fit = shown_fit(analysis)
    except FitError as error:
        failure = str(error)
    # The more are waiting, the longer each must wait anyway, and the more their asking would cost.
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
        engine = "Stan" if shown.stage == "done" else "Live engine"
        parts += [f"{engine}, converged" if fit else "", shown.message.removesuffix(".")]
    elif fit and shown.stage in _IN_PLAIN_WORDS:
        parts.append(_IN_PLAIN_WORDS[shown.stage])
        explanation = _SECOND_METHOD
    with st.container(key="fit_line"):
        st.caption(plain(" · ".join(filter(None, parts))), help=explanation, width="content")
