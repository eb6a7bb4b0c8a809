"""Checks: does the model describe these studies, and can the computation be trusted?"""

from collections.abc import Sequence

import streamlit as st

from metadid_core.charts import pp_checks, style
from metadid_core.engines import FitError
from metadid_core.results import cross_validate_trend, funnel, live_fit, model_verdict, predictive
from metadid_core.wording import parameter_label
from pages.checks import check_charts, convergence, cross_validation_view
from pages.checks.check_charts import agreement_chart, funnel_chart, trace_chart
from pages.data.fitting import current_fit
from pages.shared import controls, drawing, glossary, panels, state
from pages.shared.text import plain


def choose_engine() -> None:
    """Show the control that chooses between Stan and the live engine."""
    controls.setting("engine", explain=False)
    st.caption(
        "Two programs can fit the model. The live engine answers at once, and Stan, if chosen, repeats the "
        "calculation as a check. Sensitivity and Compare always use the live engine, so a last digit can differ."
    )


found = current_fit(technical=True)
if not found and state.analysis().settings.engine == "live":  # Stan may manage what it cannot
    choose_engine()
fit = found or st.stop()
replicated = predictive.replicated_effects(fit)
studies, designs = predictive.study_checks(fit, replicated), model_verdict.design_checks(fit, replicated)
sizes = funnel(fit)
verdict = model_verdict.with_small_studies(model_verdict.predictive_verdict(fit, studies, designs), sizes)
panels.verdict(*cross_validation_view.with_borrowing(verdict, fit))
terms = ("time trend", "baseline imbalance", "borrowing", "prior")
st.caption("Glossary: " + " · ".join(map(glossary.link, terms)))


def in_pairs(charts: Sequence[style.Chart], key: str) -> None:
    """Lay out charts two to a row."""
    for first in range(0, len(charts), 2):
        for i, column in enumerate(st.columns(2, gap="large")[: len(charts) - first], start=first):
            with column:
                drawing.chart(charts[i], f"{key}_{i}")


def distributions() -> None:
    """Show the observed distribution of effects against the predicted one, for each design."""
    st.caption(check_charts.distributions_caption(fit))
    in_pairs(pp_checks.effect_cdf_charts(fit), "cdf")


def each_study() -> None:
    """Show each study's result against its predictive interval."""
    st.caption(check_charts.each_study_caption(fit))
    drawing.chart(pp_checks.study_check_chart(fit, studies), "studies")
    if missed := [check.study.id for check in studies if not check.inside]:
        st.caption(plain(f"Outside the predicted interval: {'; '.join(missed)}"))


def individuals() -> None:
    """Show one study's individual values against the distribution that the model assumes."""
    if not (names := predictive.individual_studies(fit)):
        st.info(
            "This needs data with a row for each person, which you can upload on the Data screen. "
            "People's own values are never saved, so after reopening a review you must upload the file again."
        )
        return
    name = st.selectbox("Study", names, width=400)
    st.caption(check_charts.cells_caption(fit))
    in_pairs(pp_checks.cell_cdf_charts(fit, name), "cell")


def agreement() -> None:
    """Show whether the designs agree."""
    if not designs:
        st.info("All the included studies have one design, so there is nothing to compare.")
        return
    st.caption(check_charts.agreement_caption(fit))
    drawing.chart(agreement_chart(fit, designs), "designs")


def cross_validation_tab() -> None:
    """Show how well hidden control groups are predicted from the other studies."""
    try:
        hidden = cross_validate_trend(fit)
    except FitError:
        st.info("This check could not be calculated reliably for these data. Try a simpler model.")
        return
    if not hidden:
        st.info(cross_validation_view.TOO_FEW)
        return
    panels.verdict(*cross_validation_view.borrowing_verdict(fit, hidden))
    drawing.chart(cross_validation_view.borrowing_chart(fit, hidden), "borrowing")
    st.caption(cross_validation_view.borrowing_caption(fit))


def funnel_plot() -> None:
    """Show the funnel plot, the adjusted estimate and Egger's test."""
    st.markdown(plain(model_verdict.adjusted_sentence(sizes)))
    drawing.chart(funnel_chart(sizes), "funnel")
    st.caption(
        f"{check_charts.funnel_caption(sizes)} If points seem to be missing from the grey area, non-significant "
        "results may have gone unpublished. Points missing outside it probably have another cause."
    )
    st.caption(plain(model_verdict.egger_sentence(sizes)))


def computation() -> None:
    """Say that the fit converged, with the diagnostics folded under Technical details."""
    panels.verdict(True, "The calculation passed its accuracy checks, which do not judge your studies.")
    with st.expander("Technical details"):
        st.markdown(convergence.convergence_sentence(fit))
        choose_engine()
        if fit.posterior.engine == "stan":
            stan_diagnostics()
        else:
            st.caption("R-hat, traces and a comparison of the engines appear here once Stan has finished.")


def stan_diagnostics() -> None:
    """Show R-hat, a trace plot, and Stan's estimates beside the live engine's."""
    left, right = st.columns([2, 3], gap="large")
    left.dataframe(convergence.chain_table(fit), hide_index=True)
    with right:
        parameter = st.selectbox("Trace of", list(fit.model.priors), format_func=parameter_label)
        drawing.chart(trace_chart(fit, parameter), "trace")
        st.caption("Chains that have converged overlap and show no trend.")
    try:
        live = live_fit(fit.analysis)
    except FitError as error:
        st.warning(plain(str(error)))
        return
    panels.verdict(*convergence.engine_verdict(fit, live))
    st.dataframe(convergence.engine_table(fit, live), hide_index=True)


tabs = {
    "Predicted effects": distributions,
    "Each study": each_study,
    "Individual values": individuals,
    "Do the designs agree?": agreement,
    cross_validation_view.TITLE: cross_validation_tab,
    "Funnel plot": funnel_plot,
    "Computation": computation,
}
if fit.units.display.of_events:  # people have no values of their own to check
    del tabs["Individual values"]
panels.lazy_tabs("checks", tabs)
