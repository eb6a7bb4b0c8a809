"""Priors: what is believed before any study, drawn with what is believed after."""

from functools import partial

import streamlit as st

from metadid_core.charts.density import Curve, Window, density_chart
from metadid_core.charts.style import GREY
from metadid_core.model.priors import PRESETS, Priors, preset_priors, prior_label
from metadid_core.model.validation import find_problems
from metadid_core.results.comparison import baseline_fit
from metadid_core.results.fit import POOLED, model_of
from metadid_core.results.prior_guide import lower_bound, parameters_of, prior_sentence
from metadid_core.results.tables import prior_text
from metadid_core.results.wording import on_effect_scale, parameter_label
from pages.shared import drawing, panels, prior_controls, state
from pages.shared.fitting import current_fit
from pages.shared.text import plain

fit = current_fit()
analysis = state.analysis()
if not fit and find_problems(analysis):
    st.stop()
model = model_of(analysis)  # after a fit that failed, the priors can still be changed

left, right = st.columns([2, 3], gap="large")
with left:
    presets = {preset: preset_priors(preset, model.unit) for preset in PRESETS}
    active = next((preset for preset, priors in presets.items() if priors == analysis.settings.priors), None)
    st.pills(
        "Start from a preset",
        list(presets),
        format_func=str.capitalize,
        required=True,
        wrap=True,
        **state.bind("preset", active, lambda preset: state.update(priors=presets[preset or "default"])),
    )
    st.caption(PRESETS[active] if active else "Your own priors.")
    name = st.radio(
        "Prior to change",
        list(model.priors_in_use),
        format_func=prior_label,
        key="prior",
        persist_state="session",
    )
    with st.container(border=True):
        prior_controls.edit(model, name)
    st.button(
        "Reset all priors",
        icon=":material/restart_alt:",
        disabled=active == "default",
        on_click=partial(state.update, priors=Priors()),
    )

with right, st.container(key="sticky"):
    if fit:
        panels.headline(fit)
        default, parameters = baseline_fit(fit, ["priors"]), parameters_of(model, name)
        chosen = (
            st.selectbox("Show", parameters, format_func=parameter_label)
            if len(parameters) > 1
            else parameters[0]
        )
        for parameter in dict.fromkeys([chosen, POOLED]):
            units, label = fit.units.for_parameter(parameter), parameter_label(parameter)
            curves = [Curve("Posterior", fit.draws(parameter))]
            if active != "default" and default is not fit:
                curves.append(Curve("With default priors", default.draws(parameter), GREY, ghost=True))
            figure = density_chart(
                curves,
                units,
                Window.around(default.draws(parameter), include=[0], floor=lower_bound(parameter)),
                title=units.axis(label) if on_effect_scale(parameter) else label,
                prior=model.priors[parameter] if parameter == chosen else None,
                height=260 if chosen == POOLED else 140,
            )
            drawing.chart(figure, "posterior" if parameter == POOLED else "parameter")
            if parameter == chosen:
                st.markdown(
                    plain(
                        f"The prior is {prior_text(fit, chosen)}. "
                        f"{prior_sentence(model.priors[chosen], chosen, fit.units)}"
                    )
                )
