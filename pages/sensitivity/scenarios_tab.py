"""The Scenarios tab, which saves settings under a name and compares the saved settings."""

from dataclasses import replace
from functools import partial
from itertools import count, takewhile

import streamlit as st

from metadid_core.charts.sensitivity import scenario_chart
from metadid_core.model.analysis import Scenario
from metadid_core.results.fit import Fit
from metadid_core.results.sensitivity.refits import NotFitted
from metadid_core.results.sensitivity.scenarios import fit_scenarios, with_scenario
from pages.sensitivity import components
from pages.shared import drawing, panels, state
from pages.shared.text import plain

MOST_SCENARIOS = 8

NAME_LENGTH = 40
_REMOVING = "removing the scenario"


def show(fit: Fit) -> None:
    """Show the form and list of scenarios beside the comparison of their results."""
    kept = state.work().scenarios
    left, right = panels.margin_and_body("scenarios")
    with left:
        _form(full=len(kept) >= MOST_SCENARIOS)
        for scenario in _listed():
            _entry(scenario, removed=scenario not in kept)
    with right:
        if not kept:
            st.info(
                "Keep the present settings under a name. Then change the assumptions, the priors or the "
                "studies included, and come back to compare the results."
            )
        elif found := components.answer("scenarios", fit_scenarios, fit, "Fit the scenarios", kept):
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
    """Show the name box and the button that saves or replaces a scenario."""
    name = state.drafted(_name_draft(), "", gradual=True)
    st.text_input("Name the present settings", placeholder=_free_name(), max_chars=NAME_LENGTH, **name)
    with st.container():
        if (asked := state.get("scenario asked")) == _typed_name() and asked in _names():
            st.warning(plain(f"There is already a scenario “{asked}”. Type another name, or replace it."))
            st.button("Replace it", on_click=partial(_keep, replacing=True))
        else:
            no_room = full and _typed_name() not in _names()
            st.button("Keep as a scenario", type="primary", disabled=no_room, on_click=_keep)
        if full:
            st.caption(
                f"You can keep {MOST_SCENARIOS} scenarios. Remove one, or type its name and press Enter to replace it."
            )


def _listed() -> tuple[Scenario, ...]:
    """Return the scenarios to list. Those just removed keep their places, so a double click cannot remove another."""
    own = [step for step in state.workspace().history.back if step.to.work.origin == state.work().origin]
    steps = list(takewhile(lambda step: step.action.startswith(_REMOVING), own[::-1]))
    return (steps[-1].to.work if steps else state.work()).scenarios


def _entry(scenario: Scenario, *, removed: bool) -> None:
    """Show one scenario's name with its Load and Remove buttons."""
    with st.container(horizontal=True, vertical_alignment="center", gap="small", wrap=False):
        st.text(scenario.name, width="stretch")
        key = f"scenario:{hash(scenario.name)}"
        st.button("Load", key=f"{key}:load", disabled=removed, on_click=_load, args=[scenario])
        label, remove = "Removed" if removed else "Remove", partial(_remove, scenario)
        st.button(label, type="tertiary", key=f"{key}:remove", disabled=removed, on_click=remove)


def _names() -> set[str]:
    return {scenario.name for scenario in state.work().scenarios}


def _name_draft() -> str:
    return f"scenario name{state.work().origin}"


def _typed_name() -> str:
    return " ".join(state.drafts().get(_name_draft(), "").split())


def _free_name() -> str:
    """Return the first unused name of the form "Scenario 1"."""
    return next(name for i in count(1) if (name := f"Scenario {i}") not in _names())


def _keep(*, replacing: bool = False) -> None:
    """Save the present settings as a scenario, asking first if the name is already used."""
    name, now = _typed_name() or _free_name(), state.work()
    if name in _names() and not replacing:
        state.set("scenario asked", name)
        return
    if name not in _names() and len(now.scenarios) >= MOST_SCENARIOS:
        return  # the name was changed just before the click
    scenarios = with_scenario(now.scenarios, Scenario(name, now.settings))
    state.change(replace(now, scenarios=scenarios), f"keeping the scenario “{name}”")
    state.discard_drafts(_name_draft())
    state.delete("scenario asked")


def _load(scenario: Scenario) -> None:
    state.change(state.work().with_scenario(scenario), f"loading “{scenario.name}”")


def _remove(scenario: Scenario) -> None:
    now = state.work()
    others = tuple(other for other in now.scenarios if other != scenario)
    state.change(replace(now, scenarios=others), f"{_REMOVING} “{scenario.name}”")
