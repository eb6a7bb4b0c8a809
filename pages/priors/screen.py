"""The Priors screen: sliders for each prior, beside a chart of the prior and the posterior."""

from functools import partial

import streamlit as st

from metadid_core.engines.posterior import POOLED
from metadid_core.model.parameter_ranges import parameters_of
from metadid_core.model.priors import PRESETS, Preset, preset_of, prior_label, with_units
from metadid_core.model.validation import find_problems
from metadid_core.results.fit import live_fit, model_of
from metadid_core.results.prior_summaries import Reweighting
from metadid_core.wording.units import quantity_label
from pages.data.fitting import current_fit
from pages.priors import sliders
from pages.priors.prior_view import fixed_priors_sentence, picture
from pages.shared import drawing, panels, state
from pages.shared.slider.live_view import Scene
from pages.shared.text import plain


def choose(preset: Preset | None) -> None:
    """Apply a preset of priors, as one undoable step."""
    state.change(state.work().with_preset(preset or "default"), f"choosing the {preset or 'default'} priors")


fit = current_fit()
analysis = state.analysis()
if not fit and (state.work().questions or find_problems(analysis)):
    st.stop()
model = model_of(analysis)  # after a fit that failed, the priors can still be changed

left, right = st.container(key="dialled").columns([2, 3], gap="large")
with left:
    priors = analysis.settings.priors
    active = preset_of(priors) if with_units(priors) == priors.chosen() else None
    bound = state.bind("preset", active, choose)
    st.pills("Start from a preset", PRESETS, format_func=str.capitalize, required=True, wrap=True, **bound)
    st.caption(PRESETS[active] if active else "Your own priors.")
    names = {prior_label(name): name for name in model.priors_in_use}
    name = names[st.radio("Prior to change", list(names), **panels.as_tabs("priors", list(names)))]
    box = st.container(border=True)
    reset = partial(choose, "default")
    st.button("Reset all priors", icon=":material/restart_alt:", disabled=active == "default", on_click=reset)
    if fixed := fixed_priors_sentence(model):
        st.caption(plain(fixed))

scene = None
with right, st.container(key="sticky"):
    if fit:
        panels.headline(fit)
        chosen, *others = parameters_of(model, name)
        if others:
            chosen = st.selectbox("Show", [chosen, *others], format_func=partial(quantity_label, model))
        scene = Scene(fit, partial(picture, chosen), Reweighting(fit) if chosen == POOLED else live_fit)
        for place, key in enumerate(scene.picture.charts):
            drawing.moving_chart(scene.picture, key, phone_height=130)
            if not place:
                panels.words(scene.picture, "belief")
with box:
    sliders.edit(model, name, scene)
