"""Assumptions: what the model believes, beside the posterior that follows."""

from functools import partial

import streamlit as st

from metadid_core.charts.density import Curve, Window, density_chart
from metadid_core.charts.style import GREY
from metadid_core.model.priors import outcome_unit
from metadid_core.model.settings import ASSUMPTIONS, NAIVE
from metadid_core.results.comparison import baseline_fit, variant
from metadid_core.results.headline import pooled_meaning
from metadid_core.results.prior_guide import linear_steps
from metadid_core.results.wording import Units
from pages.shared import controls, drawing, panels, state
from pages.shared.fitting import current_fit
from pages.shared.text import plain

BELIEFS = [name for name in ASSUMPTIONS if name != "scale"]
fit = current_fit()
analysis = state.analysis()
settings = analysis.settings
left, right = st.columns([2, 3], gap="large")

# The chart goes first, so that it is drawn while the controls are still arriving.
with right, st.container(key="sticky"):
    if fit:
        panels.headline(fit)
        default = baseline_fit(fit, BELIEFS)
        curves = [Curve("Your assumptions", fit.draws())]
        if settings.reset(BELIEFS) != settings and default is not fit:
            curves.append(Curve("Default assumptions", default.draws(), GREY, ghost=True))
        window = Window.around(default.draws(), variant(default, **NAIVE).draws())
        drawing.chart(density_chart(curves, fit.units, window), "posterior")
        notes = [f"The shaded part is the {fit.units.level_name}.", pooled_meaning(fit)]
        if len(curves) > 1:
            notes.append(f"The default assumptions give {fit.units.full(default.estimate())}.")
        st.caption(plain(" ".join(filter(None, notes))))
    st.button(
        "Back to the default assumptions",
        icon=":material/restart_alt:",
        disabled=settings.reset(BELIEFS) == settings,
        on_click=partial(state.update, **dict(settings.reset(BELIEFS))),
    )

with left, st.container(key="controls", gap="xsmall"):
    controls.setting("scale")
    st.markdown("#### Trend and imbalance")
    controls.setting("time_trend")
    controls.setting("baseline_imbalance")
    reach = 2 * outcome_unit(analysis.studies, settings.scale) if analysis.studies else 1
    controls.setting_slider("pp_trend_shift", linear_steps(-reach, reach, 100), Units.of(settings).exact)
    st.markdown("#### How effects vary")
    for name in ("robust_heterogeneity", "design_effects", "correlated_effects"):
        controls.setting(name)
    st.markdown("#### Covariates")
    for name in ("covariates", "center_covariates", "multiplicative_covariates"):
        controls.setting(name)
    st.markdown("#### Pre-post correlations")
    controls.setting("hierarchical_rho")
    controls.setting_slider("assumed_rho", linear_steps(-0.5, 0.95, 29), "{:.3g}".format)
    st.markdown("#### Special cases")
    for name in ("pp_likelihood", "allow_no_did", "match_r"):
        controls.setting(name)
