"""Widgets for settings, made from their declarations."""

import math
from typing import Any

import streamlit as st

from metadid_core.model import (
    SCALES,
    WHICH_EVENT_SCALE,
    Settings,
    disabled_reason,
    label,
    options,
    parameter_ranges,
)
from metadid_core.results import Fit
from metadid_core.studies import check
from pages.shared import state
from pages.shared.slider.live_view import Scene
from pages.shared.slider.ranges import SliderRange
from pages.shared.slider.widget import slider
from pages.shared.text import plain

LEVELS = (0.8, 0.9, 0.95, 0.99)


def setting(name: str, *, explain: bool = True) -> None:
    """Show the toggle, radio buttons or column list for a setting, with its help or the reason it is disabled."""
    analysis = state.analysis()
    value, arguments, note = analysis.settings.in_use(name), _arguments(name), plain(_note(name))
    if not explain:
        arguments["help"] = note or None
    if isinstance(value, bool):
        st.toggle(label(name), **arguments, **bound(name, value))
    elif isinstance(value, tuple):
        columns = list(dict.fromkeys([*check(analysis.data).extra_columns, *value]))
        if not columns:
            arguments["disabled"] = True
            note = "The table has no extra column to use. Add one on the Data screen."
        st.multiselect(label(name), columns, placeholder="None", **arguments, **bound(name, list(value)))
    else:
        words = options(name)
        if name == "scale":  # means cannot be pooled on a scale of events, nor events on one of means
            of_events = analysis.settings.analysis_scale.display.of_events
            note = WHICH_EVENT_SCALE if of_events else note.removesuffix(plain(WHICH_EVENT_SCALE))
            words = {
                key: scale.label for key, scale in SCALES.items() if scale.display.of_events == of_events
            }
        arguments |= bound(name, None if name in state.work().questions else value)
        st.radio(label(name), list(words), format_func=words.__getitem__, horizontal=True, **arguments)
    if explain:
        st.caption(note)


def setting_slider(
    name: str, slider_range: SliderRange, scene: Scene | None = None, *, explain: bool = True
) -> None:
    """Show the slider for a numeric setting. A `scene` is redrawn while the slider is dragged."""
    slider(
        label(name) + " (ratio)" * slider_range.unsigned,
        slider_range,
        **_arguments(name),
        help=None if explain else _note(name),
        value=state.analysis().settings.in_use(name),
        key=f"setting:{name}",
        write=lambda new: state.update(**{name: new}),
        frame_at=(lambda new: scene.frame({name: new})) if scene else None,
    )
    if explain:
        st.caption(plain(_note(name)))


def back_to_defaults() -> None:
    """Show the button that restores the default assumptions."""
    work = state.work()
    st.button(
        "Back to the default assumptions",
        icon=":material/restart_alt:",
        disabled=work.with_default_assumptions() == work,
        on_click=lambda: state.change(state.work().with_default_assumptions(), "going back to the defaults"),
    )


def interval_level() -> None:
    """Show the choice of interval level."""
    level = state.analysis().settings.interval
    st.segmented_control(
        label("interval"),
        sorted({*LEVELS, level}),
        format_func=lambda value: f"{100 * value:g}%",
        required=True,
        wrap=True,
        **bound("interval", level),
    )


def threshold(fit: Fit, scene: Scene | None = None) -> None:
    """Show the slider for the smallest effect that matters, which reaches somewhat beyond the estimate."""
    effect = fit.estimate()
    # A power of two, so that the stops stay the same when Stan's draws replace the live ones.
    reach = 2.0 ** math.ceil(math.log2(1.1 * max(abs(effect.lower), abs(effect.upper))))
    display = fit.units.display
    # The setting is a size. A ratio is shown on the side of 1 that the conclusion is about.
    side = -1 if display.log_axis and fit.claimed_direction == "lower" else 1
    stops = display.round_stops([side * stop for stop in parameter_ranges.linear_steps(0, reach, 80)])
    slider_range = SliderRange(
        sorted(map(abs, stops)), lambda size: fit.units.exact(side * size), display, unsigned=display.log_axis
    )
    setting_slider("threshold", slider_range, scene, explain=False)


def bound(name: str, value: object) -> dict[str, Any]:
    """Return the arguments that bind a widget to a setting."""
    return state.bind(f"setting:{name}", value, lambda new: state.update(**{name: new}))


def _why_idle(name: str) -> str | None:
    """Return the reason why a setting cannot affect the current analysis, or None if it can."""
    analysis = state.analysis()
    return disabled_reason(name, analysis.studies, analysis.settings)


def _arguments(name: str) -> dict[str, Any]:
    """Disable a control that has no effect, unless it is off its default and so may need to be put back."""
    settings = state.analysis().settings
    at_default = getattr(settings, name) == settings.default(name)
    return {"disabled": at_default and bool(_why_idle(name))}


def _note(name: str) -> str:
    """Return the reason why a setting has no effect, or else its description."""
    reason = _why_idle(name)
    return f"Not used here. {reason}" if reason else Settings.model_fields[name].description or ""
