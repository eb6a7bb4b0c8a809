"""The family and sliders of one prior."""

from functools import partial

import streamlit as st

from metadid_core.model.argument_errors import validated
from metadid_core.model.distributions import Cauchy, Normal, Prior, cauchy, normal
from metadid_core.model.model import Model
from metadid_core.model.parameter_ranges import parameter_ranges, parameters_of
from metadid_core.model.priors import Priors, is_spread, prior_label
from metadid_core.wording.units import Units
from pages.shared import state
from pages.shared.slider.live_view import Frame, Scene
from pages.shared.slider.ranges import SliderRange
from pages.shared.slider.widget import slider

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


def edit(model: Model, name: str, scene: Scene | None) -> None:
    """Show the sliders for the named prior and, for an SD, the choice of its distribution."""
    parameter = parameters_of(model, name)[0]
    prior = model.priors[parameter]
    st.markdown(
        f"**{prior_label(name)}**",
        help=f"Technical details: its symbol in the model is {Priors.model_fields[name].description}.",
    )
    for dial in parameter_ranges(model, name, fine=True):
        units = Units.of(model.settings).for_prior(parameter, dial.field)
        slider(
            dial.label,
            SliderRange(dial.values, units.exact, units.display),
            value=getattr(prior, dial.field),
            key=f"prior:{name}:{dial.field}",
            write=partial(_turn, name, prior, dial.field),
            frame_at=partial(_frame, scene, name, prior, dial.field) if scene else None,
        )
    if name in NOTES:
        st.caption(NOTES[name])
    if is_spread(name) and name != "rho_sd" and isinstance(prior, Cauchy | Normal):
        width = prior.scale if isinstance(prior, Cauchy) else prior.sd
        families: dict[str, Prior] = {"cauchy": cauchy(width), "normal": normal(0, width)}
        bound = state.bind(f"family:{name}", prior.family, lambda family: _set(name, families[family]))
        st.expander("Advanced").radio(
            "Shape of the prior", list(FAMILIES), format_func=FAMILIES.__getitem__, **bound
        )


def _turn(name: str, shown: Prior, field: str, value: float) -> None:
    """Set one field of the named prior to a slider's value."""
    # Another of its sliders may have moved since this one was drawn.
    prior = state.analysis().settings.priors.chosen().get(name, shown)
    fields = dict(prior if prior.family == shown.family else shown)
    _set(name, validated(type(shown), fields | {field: value}))


def _frame(scene: Scene, name: str, shown: Prior, field: str, value: float) -> Frame:
    """Return the view to show while a slider is held at this value."""
    return scene.frame({"priors": scene.fit.settings.priors.chosen() | {name: dict(shown) | {field: value}}})


def _set(name: str, prior: Prior) -> None:
    """Replace the named prior in the analysis."""
    state.update(priors={**state.analysis().settings.priors.chosen(), name: prior})
