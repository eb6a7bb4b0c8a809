"""Sensitivity: state a conclusion, and see whether it survives other choices."""

from functools import partial

import streamlit as st

from metadid_core.results.sensitivity.refits import claim
from pages.data.fitting import require_fit
from pages.sensitivity import analyses, scenarios_tab
from pages.shared import controls, panels, state
from pages.shared.text import plain

fit = require_fit()
words, outcome = claim(fit).verbs, fit.settings.outcome.strip() or "the outcome"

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
        controls.threshold(fit)
    with meaning:
        if not stated:
            st.info("Which conclusion do you want to test?")
        else:
            st.caption(
                plain(
                    f"{claim(fit).criterion} That side of each chart is green. "
                    "A faster method is used here, so a last digit can differ from Results."
                )
            )

if not stated:
    st.caption("The alternatives, and your scenarios, will show once you have answered.")
    st.stop()
panels.lazy_tabs(
    "sensitivity",
    {
        "Overview": partial(analyses.overview_tab, fit),
        "Combinations": partial(analyses.combinations_tab, fit),
        "Leave one out": partial(analyses.leave_one_out_tab, fit),
        "Filter studies": partial(analyses.filter_tab, fit),
        "Sweeps": partial(analyses.sweeps_tab, fit),
        "Tipping point": partial(analyses.tipping_point_tab, fit),
        "Scenarios": partial(scenarios_tab.show, fit),
    },
)
