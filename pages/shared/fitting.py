"""The fit that a screen shows: the live engine's at once, and Stan's when it arrives."""

from dataclasses import dataclass

import streamlit as st

from metadid_core.engines import stan, toolchain
from metadid_core.engines.posterior import FitError, Posterior
from metadid_core.model.analysis import Analysis
from metadid_core.results.fit import Fit, essentials, live_fit, model_of
from metadid_core.studies.problems import DataError
from pages.data import obstacles
from pages.shared import links, panels, state
from pages.shared.jobs import runner
from pages.shared.text import plain

POLL_SECONDS = 1.0


@dataclass(frozen=True)
class _Stan:
    """How Stan stands with the current analysis."""

    message: str = ""
    pending: bool = False
    posterior: Posterior | None = None


def current_fit() -> Fit | None:
    """Writes the line that names the engine. Without a result, says what to do instead and returns None."""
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
    engine_line = st.fragment(_engine_line, run_every=POLL_SECONDS if progress.pending else None)
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        engine_line(analysis, fit, progress)
        links.share_analysis()
    if failure and progress.pending:
        st.info(
            "These settings are too hard for the live engine. The result will appear when Stan has finished."
        )
    elif failure:
        st.error(plain(failure))
    return fit


def require_fit() -> Fit:
    """The current fit, for a screen that has nothing to show without one."""
    return current_fit() or st.stop()


def _ask_stan(analysis: Analysis) -> _Stan:
    if analysis.settings.engine == "live":
        return _Stan("Stan is turned off")
    status = toolchain.status()
    if status.state == "installing":
        return _Stan(status.message, pending=True)
    if status.state == "unavailable":
        return _Stan(status.message)
    job = runner.request(state.visitor(), essentials(analysis), stan.sample_posterior, model_of(analysis))
    if job.state == "done":
        return _Stan(posterior=job.result)
    return (
        _Stan(job.error)
        if job.state == "failed"
        else _Stan("Stan is sampling, and will take over", pending=True)
    )


def _engine_line(analysis: Analysis, fit: Fit | None, shown: _Stan) -> None:
    now = _ask_stan(analysis) if shown.pending else shown
    if shown.pending and not now.pending:
        st.rerun()
    parts = [panels.data_name(analysis)]
    if fit:
        engine = "Stan" if fit.posterior.engine == "stan" else "Live engine"
        parts += [fit.study_count, f"{engine}, converged"]
    line = plain(" · ".join(part for part in (*parts, now.message.removesuffix(".")) if part))
    with st.container(key="engine_line"):
        st.caption(line)
