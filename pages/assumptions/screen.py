"""The Assumptions screen: a control for each assumption, beside the posterior of the pooled effect."""

from functools import partial

import streamlit as st

from metadid_core.model import ASSUMPTION_CONTROLS, disabled_reason, parameter_ranges
from metadid_core.results.sensitivity.tipping import SHARE_UNITS
from metadid_core.studies import check
from metadid_core.wording import Units, departures
from pages.assumptions.assumption_view import picture, picture_with_paths
from pages.data.fitting import current_fit
from pages.shared import controls, drawing, glossary, panels, state
from pages.shared.slider.live_view import Scene
from pages.shared.slider.ranges import SliderRange

PARALLEL_TRENDS = ASSUMPTION_CONTROLS["regression_to_mean"].tab
TABS = ("Biases", PARALLEL_TRENDS, "Heterogeneity", "Covariates", "Advanced")
# The controls for the time trend come first, from the most general to the most specific.
ORDER = dict.fromkeys(["time_trend", "pp_trend_discrepancy", "pp_trend_shift", *ASSUMPTION_CONTROLS])
_DOUBTS = [
    *parameter_ranges.linear_steps(0, 0.5, 50),
    *parameter_ranges.linear_steps(0.5, 2, 30),
    3,
    5,
    10,
    100,
]
TRACKS = {
    "pp_trend_discrepancy": SliderRange(_DOUBTS, departures.doubt_label),
    "regression_to_mean": SliderRange(
        parameter_ranges.linear_steps(0, 1, 100), SHARE_UNITS.exact, SHARE_UNITS.display, closed=True
    ),
    "assumed_rho": SliderRange(parameter_ranges.linear_steps(-0.5, 0.95, 145), "{:g}".format),
    "measure_correlation": SliderRange(parameter_ranges.linear_steps(0, 0.95, 95), "{:g}".format),
    "borrowed_sd_factor": SliderRange(parameter_ranges.linear_steps(0.5, 2, 150), "× {:g}".format),
    "assumed_icc": SliderRange(parameter_ranges.linear_steps(0, 0.3, 60), "{:g}".format),
}


def shift_range() -> SliderRange:
    """Return the range of a slider for an extra time trend."""
    reach = 2 * settings.analysis_scale.prior_unit(analysis.studies) if analysis.studies else 1
    units = Units.of(settings)
    show = partial(units.shift, mixed_directions=check(analysis.data).mixed_directions)
    stops = units.display.round_stops(parameter_ranges.linear_steps(-reach, reach, 100))
    return SliderRange(stops, show, units.display)


def shift_control() -> None:
    """Show the slider for the extra time trend in uncontrolled studies."""
    controls.setting_slider("pp_trend_shift", shift_range(), scene)
    if scene:
        panels.words(scene.picture, "trend")
        st.space("xxsmall")


def doubt_control() -> None:
    """Show the slider for how much the time trend of uncontrolled studies may differ."""
    name = "pp_trend_discrepancy"
    with st.container(border=True, gap="xsmall"):
        controls.setting_slider(name, TRACKS[name], scene, explain=False)
        if reason := disabled_reason(name, analysis.studies, settings):
            st.caption(f"Not used here. {reason}")
        else:
            with st.container(horizontal=True, horizontal_alignment="distribute"):
                for end in (min(departures.DOUBTS), max(departures.DOUBTS)):
                    st.caption(departures.DOUBTS[end], width="content")
            if scene:
                panels.words(scene.picture, "trust")


def parallel_trends_controls() -> None:
    """Show the two sliders that depart from parallel trends, with a drawing of what they assume between them."""
    has_drawing = not disabled_reason("treated_trend_shift", analysis.studies, settings)
    drawn = Scene.of(fit, picture_with_paths) if fit and has_drawing else None
    controls.setting_slider("regression_to_mean", TRACKS["regression_to_mean"], drawn or scene)
    if drawn:
        drawing.moving_chart(drawn.picture, "paths")
    controls.setting_slider("treated_trend_shift", shift_range(), drawn or scene)
    if drawn:
        st.caption(
            "The drawing shows an average study that was not randomised, measured from its control group's baseline. "
            f"With both sliders at their defaults, the dashed line follows {glossary.link('parallel trends')}."
            + " In the drawing, higher is better."
            * drawn.fit.mixed_directions
        )


def show_controls(tab: str) -> None:
    """Show the controls that belong to one tab."""
    with st.container(gap="xsmall"):
        if tab == "Advanced":
            st.caption("These settings are for statisticians. Most reviewers can leave them as they are.")
        if tab == PARALLEL_TRENDS:
            parallel_trends_controls()
            return
        for name in (name for name in ORDER if ASSUMPTION_CONTROLS[name].tab == tab):
            if ASSUMPTION_CONTROLS[name].for_means and settings.analysis_scale.display.of_events:
                continue
            if name == "pp_trend_shift":
                shift_control()
            elif name == "pp_trend_discrepancy":
                doubt_control()
            elif name in TRACKS:
                controls.setting_slider(name, TRACKS[name], scene)
            else:
                controls.setting(name)


fit = current_fit()
scene = Scene.of(fit, picture) if fit else None
analysis = state.analysis()
settings = analysis.settings
left, right = st.container(key="dialled").columns([2, 3], gap="large")

# The chart goes first, so that it is drawn while the controls are still arriving.
with right, st.container(key="sticky"):
    if scene:
        panels.headline(scene.fit)
        drawing.moving_chart(scene.picture, "posterior", phone_height=130)
        panels.words(scene.picture, "notes", st.caption)
    controls.back_to_defaults()

with left, st.container(key="controls", gap="xsmall"):
    controls.setting("scale")
    # Tabs keep every control beside the chart. A browser also redraws a few controls much faster than all.
    panels.lazy_tabs("assumptions", {tab: partial(show_controls, tab) for tab in TABS})
