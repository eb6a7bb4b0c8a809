"""The fit that a screen shows: the live engine's at once, and Stan's when it arrives."""

from dataclasses import dataclass, field
from typing import Literal

import streamlit as st

from metadid_core.engines import stan, toolchain
from metadid_core.engines.posterior import FitError, Posterior
from metadid_core.model.analysis import Analysis
from metadid_core.results.fit import Fit, essentials, live_fit, model_of
from metadid_core.studies.problems import DataError
from metadid_core.wording.notes import UNRELIABLE
from pages.data import obstacles
from pages.shared import links, panels, state
from pages.shared.jobs import runner
from pages.shared.text import plain

Stage = Literal["absent", "installing", "sampling", "failed", "done"]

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


@dataclass(frozen=True)
class _Stan:
    """How Stan stands with the current analysis."""

    stage: Stage
    message: str = ""
    posterior: Posterior | None = field(default=None, compare=False)

    @property
    def may_change(self) -> bool:
        """A failed fit is tried again only if it is asked for again."""
        return self.stage not in ("absent", "done")


def current_fit(*, technical: bool = False) -> Fit | None:
    """Writes the line that says what is fitted. Without a result, says what to do instead and returns None.

    Only a `technical` screen names the engines.
    """
    analysis = state.analysis()
    if analysis.studies and state.work().questions:
        obstacles.unanswered()
        return None
    try:
        model = model_of(analysis)
    except DataError as error:
        obstacles.no_result(error.problems)
        return None
    progress = _ask_stan(analysis)
    fit, failure = None, ""
    try:
        fit = Fit(analysis, model, progress.posterior) if progress.posterior else live_fit(analysis)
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
    """The current fit, for a screen that has nothing to show without one."""
    return current_fit() or st.stop()


def _ask_stan(analysis: Analysis) -> _Stan:
    if analysis.settings.engine == "live":
        return _Stan("absent", "Stan is turned off")
    status = toolchain.status()
    if status.state == "installing":
        return _Stan("installing", status.message)
    if status.state == "unavailable":
        return _Stan("absent", status.message)
    job = runner.request(state.visitor(), essentials(analysis), stan.sample_posterior, model_of(analysis))
    if job.state == "done":
        return _Stan("done", posterior=job.result)
    if job.state == "failed":
        return _Stan("failed", job.error)
    return _Stan("sampling", "Stan is sampling, and will take over")


def _fit_line(analysis: Analysis, fit: Fit | None, shown: _Stan, technical: bool) -> None:
    if shown.may_change and _ask_stan(analysis) != shown:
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
