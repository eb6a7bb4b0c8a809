"""Sensitivity: state a conclusion, and see whether it survives other choices."""

from functools import partial

import streamlit as st

from metadid_core.results.sensitivity.conclusion import Conclusion, criterion, verbs
from pages.shared import controls, panels, state
from pages.shared.fitting import require_fit
from pages.shared.sensitivity import findings, scenarios, tabs
from pages.shared.text import plain

fit = require_fit()
words, outcome = verbs(fit), fit.settings.outcome.strip() or "the outcome"

with st.container(border=True):
    direction, size, meaning = st.columns([4, 3, 5], gap="medium")
    direction.radio(
        "Your conclusion: treatment",
        list(words),
        format_func=lambda way: plain(f"{words[way]} {outcome}"),
        horizontal=True,
        **state.bind("conclusion", Conclusion.of(fit).direction, lambda way: state.update(conclusion=way)),
    )
    with size:
        controls.threshold(fit)
    meaning.caption(
        plain(
            f"{criterion(fit)} Charts tint that side green. Sensitivity fits use the live engine, "
            "so a last digit can differ from Stan's."
        )
    )

findings.loaded_notice()
panels.lazy_tabs(
    "sensitivity",
    {
        "Overview": partial(tabs.one_at_a_time, fit),
        "Combinations": partial(tabs.crossed, fit),
        "Leave one out": partial(tabs.each_study, fit),
        "Filter studies": partial(tabs.filtered, fit),
        "Sweeps": partial(tabs.swept, fit),
        "Tipping point": partial(tabs.tipping, fit),
        "Scenarios": partial(scenarios.show, fit),
    },
)
