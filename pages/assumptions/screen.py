"""Assumptions: what the model believes, beside the posterior that follows."""

from collections.abc import Callable, Sequence
from functools import partial

import streamlit as st

from metadid_core.charts.density import Curve, Window, density_chart
from metadid_core.charts.style import GREY
from metadid_core.model.dials import linear_steps
from metadid_core.model.priors import outcome_unit
from metadid_core.model.settings import BELIEFS, NAIVE, why_inert
from metadid_core.studies.checks import check
from metadid_core.wording.doubt import DOUBTS, doubt_label
from metadid_core.wording.units import Units
from pages.results.headline import pooled_meaning, trend_sentence, trust_sentence
from pages.shared import controls, drawing, panels, state
from pages.shared.fitting import current_fit
from pages.shared.text import plain
from pages.shared.variants import baseline_fit, variant

# What concerns the trend stands together, from the widest question down.
ORDER = dict.fromkeys(["time_trend", "pp_trend_discrepancy", "pp_trend_shift", *BELIEFS])
STOPS: dict[str, tuple[Sequence[float], Callable[[float], str]]] = {
    "assumed_rho": (linear_steps(-0.5, 0.95, 29), "{:.3g}".format),
    "measure_correlation": (linear_steps(0, 0.95, 19), "{:.3g}".format),
    "borrowed_sd_factor": (linear_steps(0.5, 2, 15), "× {:.3g}".format),
    "assumed_icc": (linear_steps(0, 0.3, 30), "{:.3g}".format),
}


def shift_control() -> None:
    reach = 2 * outcome_unit(analysis.studies, settings.scale) if analysis.studies else 1
    show = partial(Units.of(settings).shift, mixed_directions=check(analysis.data).mixed_directions)
    controls.setting_slider("pp_trend_shift", linear_steps(-reach, reach, 100), show)
    if fit and (trend := trend_sentence(fit)):
        st.markdown(plain(trend))
        st.space("xxsmall")


def doubt_control() -> None:
    name = "pp_trend_discrepancy"
    with st.container(border=True, gap="xsmall"):
        controls.setting_slider(name, list(DOUBTS), doubt_label, explain=False)
        if reason := why_inert(name, analysis.studies, settings):
            st.caption(f"No effect here. {reason}")
        else:
            with st.container(horizontal=True, horizontal_alignment="distribute"):
                for end in (min(DOUBTS), max(DOUBTS)):
                    st.caption(DOUBTS[end], width="content")
            if fit:
                st.markdown(plain(trust_sentence(fit)))


def show_controls(tab: str) -> None:
    with st.container(gap="xsmall"):
        for name in (name for name in ORDER if BELIEFS[name].tab == tab):
            if name == "pp_trend_shift":
                shift_control()
            elif name == "pp_trend_discrepancy":
                doubt_control()
            elif name in STOPS:
                controls.setting_slider(name, *STOPS[name])
            else:
                controls.setting(name)


fit = current_fit()
analysis = state.analysis()
settings = analysis.settings
left, right = st.columns([2, 3], gap="large")

# The chart goes first, so that it is drawn while the controls are still arriving.
with right, st.container(key="sticky"):
    if fit:
        panels.headline(fit)
        default = baseline_fit(fit, BELIEFS)
        curves = [Curve("Your assumptions", fit.marginal())]
        if settings.reset(BELIEFS) != settings and default is not fit:
            curves.append(Curve("Default assumptions", default.marginal(), GREY, ghost=True))
        window = Window.around(default.marginal(), variant(default, **NAIVE).marginal())
        drawing.chart(density_chart(curves, fit.units, window), "posterior")
        notes = [f"The shaded part is the {fit.units.level_name}.", pooled_meaning(fit)]
        if len(curves) > 1:
            notes.append(f"The default assumptions give {default.units.full(default.estimate())}.")
        st.caption(plain(" ".join(filter(None, notes))))
    controls.back_to_defaults()

with left, st.container(key="controls", gap="xsmall"):
    controls.setting("scale")
    # Tabs keep every control beside the chart. A browser also redraws a few controls much faster than all.
    panels.lazy_tabs("assumptions", {each.tab: partial(show_controls, each.tab) for each in BELIEFS.values()})
