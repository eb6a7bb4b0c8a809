"""The Priors screen: sliders for each prior, beside a chart of the prior and the posterior."""

from functools import partial

import streamlit as st

from metadid_core.model import (
    PRESETS,
    Model,
    Preset,
    Prior,
    distributions,
    find_problems,
    is_spread,
    parameter_ranges,
    preset_of,
    prior_label,
    validated,
    with_units,
)
from metadid_core.results import model_of
from metadid_core.wording import Units, quantity_label
from pages.data.fitting import current_fit
from pages.priors.prior_view import fixed_priors_sentence, picture
from pages.shared import drawing, panels, state
from pages.shared.slider.live_view import Frame, Scene
from pages.shared.slider.ranges import SliderRange
from pages.shared.slider.widget import slider
from pages.shared.text import plain

FAMILIES = {"cauchy": "Half-Cauchy (long tail)", "normal": "Half-normal"}
_PER_UNIT = "Per unit of the covariate. Once you move it, the same prior applies to every covariate."
NOTES = {
    "beta_cov": _PER_UNIT,
    "trend_cov": _PER_UNIT,
    "follow_up_slope": "The same prior applies to the change in the effect and to the change in the time trend.",
    "lkj_eta": (
        "Where control groups improve most, treatment often adds least, "
        "so the default favours a negative correlation."
    ),
}


def show_sliders(model: Model, name: str, scene: Scene | None) -> None:
    """Show the sliders for the named prior and, for an SD, the choice of its distribution."""
    parameter = parameter_ranges.parameters_of(model, name)[0]
    prior = model.priors[parameter]
    st.markdown(f"**{prior_label(name)}**")
    for dial in parameter_ranges.ranges_of(model, name, fine=True):
        units = Units.of(model.settings).for_prior(parameter, dial.field)
        slider(
            dial.label,
            SliderRange(units.display.round_stops(dial.values), units.exact, units.display),
            value=getattr(prior, dial.field),
            key=f"prior:{name}:{dial.field}",
            write=partial(_set_field, name, prior, dial.field),
            frame_at=partial(_frame, scene, name, prior, dial.field) if scene else None,
        )
    if note := f"{dial.note} {NOTES.get(name, '')}".strip():  # the width's slider is the last
        st.caption(note)
    has_shapes = is_spread(name) and name != "rho_sd"
    if has_shapes and isinstance(prior, distributions.Cauchy | distributions.Normal):
        width = prior.scale if isinstance(prior, distributions.Cauchy) else prior.sd
        families: dict[str, Prior] = {
            "cauchy": distributions.cauchy(width),
            "normal": distributions.normal(0, width),
        }
        bound = state.bind(f"family:{name}", prior.family, lambda family: _set(name, families[family]))
        st.expander("Advanced").radio("Shape of the prior", FAMILIES, format_func=FAMILIES.get, **bound)


def _set_field(name: str, shown: Prior, field: str, value: float) -> None:
    """Set one field of the named prior to a slider's value."""
    # Another of its sliders may have moved since this one was drawn.
    prior = state.analysis().settings.priors.chosen().get(name, shown)
    fields = dict(prior if prior.family == shown.family else shown)
    _set(name, validated(type(shown), fields | {field: value}))


def _frame(scene: Scene, name: str, shown: Prior, field: str, value: float) -> Frame:
    """Return the view to show while a slider is held at this value."""
    prior = dict(shown) | {field: value}
    return scene.frame({"priors": scene.fit.settings.priors.chosen() | {name: prior}})


def _set(name: str, prior: Prior) -> None:
    """Replace the named prior in the analysis."""
    state.update(priors={**state.analysis().settings.priors.chosen(), name: prior})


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
    st.container(key="preset_meaning").caption(PRESETS[active] if active else "Your own priors.")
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
        chosen, *others = parameter_ranges.parameters_of(model, name)
        if others:
            chosen = st.selectbox("Show", [chosen, *others], format_func=partial(quantity_label, model))
        scene = Scene.of(fit, partial(picture, chosen))
        for place, key in enumerate(scene.picture.charts):
            drawing.moving_chart(scene.picture, key, phone_height=130)
            if not place:
                panels.words(scene.picture, "belief")
with box:
    show_sliders(model, name, scene)
