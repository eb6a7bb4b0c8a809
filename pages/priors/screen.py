"""Priors: what is believed before any study, drawn with what is believed after."""

from functools import partial

import streamlit as st

from metadid_core.charts.density import Curve, Window, density_chart
from metadid_core.charts.style import GREY
from metadid_core.model.dials import parameters_of
from metadid_core.model.presets import preset_of, with_units
from metadid_core.model.priors import PRESETS, Preset, prior_label
from metadid_core.model.validation import find_problems
from metadid_core.results.fit import POOLED, model_of
from metadid_core.wording.units import on_effect_scale, parameter_label
from pages.priors import sliders
from pages.priors.sentences import fixed_priors_sentence, prior_sentence
from pages.results.parameters import prior_text
from pages.shared import drawing, panels, state
from pages.shared.fitting import current_fit
from pages.shared.prior_range import lower_bound
from pages.shared.text import plain
from pages.shared.variants import baseline_fit


def choose(preset: Preset | None) -> None:
    state.change(state.work().with_preset(preset or "default"), f"choosing the {preset or 'default'} priors")


fit = current_fit()
analysis = state.analysis()
if not fit and (state.work().questions or find_problems(analysis)):
    st.stop()
model = model_of(analysis)  # after a fit that failed, the priors can still be changed

left, right = st.columns([2, 3], gap="large")
with left:
    priors = analysis.settings.priors
    active = preset_of(priors) if with_units(priors) == priors.chosen() else None
    st.pills(
        "Start from a preset",
        list(PRESETS),
        format_func=str.capitalize,
        required=True,
        wrap=True,
        **state.bind("preset", active, choose),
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
        sliders.edit(model, name)
    st.button(
        "Reset all priors",
        icon=":material/restart_alt:",
        disabled=active == "default",
        on_click=partial(choose, "default"),
    )
    if fixed := fixed_priors_sentence(model):
        st.caption(plain(fixed))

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
            curves = [Curve("Posterior", fit.marginal(parameter))]
            if active != "default" and default is not fit:
                curves.append(Curve("With default priors", default.marginal(parameter), GREY, ghost=True))
            figure = density_chart(
                curves,
                units,
                Window.around(default.marginal(parameter), include=[0], floor=lower_bound(parameter)),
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
