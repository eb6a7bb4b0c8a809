"""Keeping settings under a name, and comparing what was kept."""

from functools import partial

import streamlit as st

from metadid_core.charts.sensitivity import scenario_chart
from metadid_core.model.analysis import Scenario
from metadid_core.results.fit import Fit
from metadid_core.results.sensitivity.refit import NotFitted
from metadid_core.results.sensitivity.scenarios import MOST_SCENARIOS, applied, fit_scenarios, keeping
from pages.shared import drawing, panels, state
from pages.shared.sensitivity import findings, work
from pages.shared.text import plain

NAME_LENGTH = 40


def show(fit: Fit) -> None:
    kept = state.scenarios()
    left, right = panels.margin_and_body("scenarios")
    with left:
        _form(full=len(kept) >= MOST_SCENARIOS)
        for place, scenario in enumerate(kept):
            _entry(place, scenario)
    with right:
        if not kept:
            st.info(
                "Keep the present settings under a name. Then change the assumptions, the priors or the "
                "studies included, and come back to see them overlaid."
            )
        elif found := work.finding(
            "scenarios", fit, partial(fit_scenarios, fit, kept), "Fit the scenarios", choices=kept
        ):
            findings.verdict(found)
            for scenario, result in found.fits.items():
                if isinstance(result, NotFitted):
                    st.warning(plain(f"“{scenario.name}” is not shown. {result.reason}"))
            drawing.chart(scenario_chart(found), "scenarios")
            st.caption(f"The shaded parts are {fit.units.level_name}s.")
            st.dataframe(found.table(), hide_index=True)
            st.markdown("**What differs**")
            if len((differences := found.differences()).columns) > 1:
                st.dataframe(differences, hide_index=True)
            else:
                st.caption("Nothing yet. Change a setting on another screen, and come back.")


def _form(full: bool) -> None:
    with st.form("scenario", clear_on_submit=True, border=False):
        st.text_input(
            "Name the present settings", placeholder=_free_name(), max_chars=NAME_LENGTH, key="scenario_name"
        )
        st.form_submit_button("Keep as a scenario", type="primary", disabled=full, on_click=_keep)
    if full:
        st.caption(f"{MOST_SCENARIOS} can be kept. Remove one to make room.")


def _entry(place: int, scenario: Scenario) -> None:
    with st.container(horizontal=True, vertical_alignment="center", gap="small", wrap=False):
        st.text(scenario.name, width="stretch")
        st.button("Load", key=f"scenario:load:{place}", on_click=_load, args=[scenario])
        st.button(
            "Remove", type="tertiary", key=f"scenario:remove:{place}", on_click=_remove, args=[scenario]
        )


def _free_name() -> str:
    taken = {scenario.name for scenario in state.scenarios()}
    return next(name for i in range(1, len(taken) + 2) if (name := f"Scenario {i}") not in taken)


def _keep() -> None:
    name, analysis = state.peek("scenario_name").strip() or _free_name(), state.analysis()
    state.replace(analysis, "keeping a scenario", keeping(state.scenarios(), name, analysis.settings))


def _load(scenario: Scenario) -> None:
    analysis = state.analysis()
    findings.load(applied(analysis, scenario).with_data(analysis.data), scenario.name)


def _remove(scenario: Scenario) -> None:
    state.replace(state.analysis(), "removing a scenario", [s for s in state.scenarios() if s != scenario])
