"""Sensitivity: state a conclusion, and see whether it survives other choices."""

from functools import partial

import streamlit as st

from metadid_core.results.sensitivity.refits import claim
from pages.data.fitting import require_fit
from pages.sensitivity import analyses
from pages.shared import controls, panels, state
from pages.shared.slider.live_view import LiveView, Scene
from pages.shared.text import plain

fit = require_fit()
words, outcome = claim(fit).verbs, fit.units.subject(fit.settings.outcome, fit.mixed_directions)

# Taken from the estimate, it would turn round with the very alternatives that are meant to test it.
stated = claim(fit).direction if fit.settings.conclusion or fit.benefit else None

with st.container(border=True):
    direction, size, meaning = st.columns([4, 3, 5], gap="medium")
    direction.radio(
        "Your conclusion: treatment",
        list(words),
        index=None,
        format_func=lambda way: plain(f"{words[way]} {outcome}"),
        horizontal=True,
        **state.bind("conclusion", stated, lambda way: state.update(conclusion=way)),
    )
    with size:
        # A tab that has a chart replaces these frames with its own.
        alone = Scene.of_threshold(fit, lambda own: LiveView({"criterion": [analyses.criterion(own)]}, {}))
        controls.threshold(fit, alone)
    if stated:
        meaning.container(key="criterion").caption(plain(analyses.criterion(fit)))
    else:
        meaning.info("Which conclusion do you want to test?")

if not stated:
    st.caption("The alternatives, and your scenarios, will show once you have answered.")
    st.stop()
tabs = {
    "Overview": analyses.overview_tab,
    "Combinations": analyses.combinations_tab,
    "Leave one out": analyses.leave_one_out_tab,
    "Filter studies": analyses.filter_tab,
    "Sweeps": analyses.sweeps_tab,
    "Tipping point": analyses.tipping_point_tab,
    "Scenarios": analyses.scenarios_tab,
}
panels.lazy_tabs("sensitivity", {title: partial(show, fit) for title, show in tabs.items()})
