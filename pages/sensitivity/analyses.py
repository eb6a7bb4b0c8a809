"""The tabs of the Sensitivity screen."""

from dataclasses import replace
from functools import partial
from itertools import count, takewhile

import streamlit as st

from metadid_core.charts import sensitivity as charts
from metadid_core.engines import FitError
from metadid_core.model import SHIFT_SETTINGS, Scenario, label, regression
from metadid_core.results import Fit
from metadid_core.results.sensitivity.influence import leave_one_out
from metadid_core.results.sensitivity.overview import UNCOUNTED, overview
from metadid_core.results.sensitivity.refits import NotFitted, Progress
from metadid_core.results.sensitivity.scenarios import fit_scenarios, with_scenario
from metadid_core.results.sensitivity.specifications import MOST_COMBINATIONS, specification_curve
from metadid_core.results.sensitivity.subsets import columns, subsets
from metadid_core.results.sensitivity.sweeps import Sweep, knobs, sweep
from metadid_core.results.sensitivity.tipping import (
    TIPPINGS,
    Tipping,
    tipping_point,
    tipping_settings,
    why_no_tipping,
)
from metadid_core.studies import by_study
from metadid_core.wording import UNRELIABLE
from pages.sensitivity import components
from pages.shared import drawing, fit_sentences, glossary, panels, state, view_choices
from pages.shared.fit_sentences import rows_caption
from pages.shared.text import plain

STUDIES_SHOWN = 15
MOST_SCENARIOS = 8
NAME_LENGTH = 40
_REMOVING = "removing the scenario"


def overview_tab(fit: Fit) -> None:
    """Show the Overview tab."""
    st.caption(
        f"Each row shows the {glossary.link('pooled effect')} with one choice made differently. "
        "A design is left out only if the remaining studies can be analysed without it."
    )
    if found := components.answer("overview", overview, fit, "Try the alternatives"):
        components.choosable_chart(charts.overview_chart(fit, found), found.refits, "overview")
        components.reasons(found.refits)
        if found.naive:
            st.caption(
                f"{fit_sentences.NAIVE} It is shown for comparison, and never counts for or against the conclusion."
            )
        if found.adjusted in found.contrasts:
            st.caption(UNCOUNTED)
        components.numbers(found.table, "overview")


def combinations_tab(fit: Fit) -> None:
    """Show the Combinations tab."""
    st.caption(
        "This chart (a specification curve) tries many combinations of choices. Each column is one, and the marks "
        f"under it show what was changed. If there are over {MOST_COMBINATIONS}, that many are picked at random."
    )
    if found := components.answer("curve", specification_curve, fit, "Fit the combinations", slow=True):
        components.choosable_chart(charts.specification_chart(found), found.ranked, "curve")
        components.numbers(found.table, "curve")


def leave_one_out_tab(fit: Fit) -> None:
    """Show the Leave one out tab."""
    if len(by_study(fit.model.studies)) == 1:
        st.info("There is only one study, so none can be left out.")
        return
    st.caption(rows_caption(fit, STUDIES_SHOWN))
    try:
        found = components.answer("influence", leave_one_out, fit, "Leave out each study in turn")
    except FitError:
        st.info(f"{UNRELIABLE} Try a simpler model.")
        return
    if found:
        refits = found.rows(STUDIES_SHOWN)
        components.choosable_chart(charts.refit_chart(fit, refits, zoom=True), refits, "influence")
        components.reasons(refits)
        components.numbers(found.table, "influence", f"All {len(found.refits):,} as a table")


def filter_tab(fit: Fit) -> None:
    """Show the Filter studies tab."""
    if not (found_columns := columns(fit)):
        st.info(
            "There is nothing to filter by. Add a column in which the studies differ, such as risk of bias, "
            "on the Data screen."
        )
        return
    with st.container(horizontal=True, gap="large"):
        names = list(found_columns)
        name = st.selectbox("Column", names, width=260, **view_choices.bind("column", names, names[0]))
        column, cut = found_columns[name], None
        if column.cuts:
            bound = view_choices.bind("cut", column.cuts, column.middle)
            cut = st.select_slider(
                "Cut in two at", column.cuts, format_func=regression.as_level, width=320, **bound
            )
        ways = {False: "Without each group", True: "Each group alone"}
        bound = view_choices.bind("alone", ways, False)
        only = st.radio("Fit", list(ways), format_func=ways.__getitem__, horizontal=True, **bound)
    if found := components.answer("subsets", subsets, fit, "Fit the subsets", column, cut, only):
        components.choosable_chart(charts.refit_chart(fit, found.refits), found.refits, "subsets")
        components.reasons(found.refits)
        if only:
            st.caption(
                "A group that is fitted alone must estimate its own heterogeneity and biases. The forest "
                "plot's subtotals use all the studies for these, so their intervals are usually narrower."
            )
        st.caption("To filter by several columns, load one subset and then choose the next column.")
        components.numbers(found.table, "subsets")


def _sweep(fit: Fit, name: str, progress: Progress) -> Sweep:
    """Sweep the setting that has this label."""
    return sweep(fit, knobs(fit)[name], progress)


def sweeps_tab(fit: Fit) -> None:
    """Show the Sweeps tab."""
    st.caption("A sweep repeats the analysis for a range of values of one prior or assumption.")
    labels = list(knobs(fit))
    # The width of the effect's prior is the first thing that a sceptic asks about.
    name = st.selectbox("Sweep", labels, width=440, **view_choices.bind("sweep", labels, labels[1]))
    if found := components.answer("sweep", _sweep, fit, "Run the sweep", name):
        components.choosable_chart(charts.sweep_chart(found), found.refits, "sweep", "the sweep’s ")
        if found.knob.note:
            st.caption(found.knob.note)
        components.reasons(found.refits)
        components.numbers(found.table, "sweep")


def _tipping_point(fit: Fit, setting: str, progress: Progress) -> Tipping:
    """Find the tipping point of this setting."""
    return tipping_point(fit, progress, setting=setting)


def tipping_point_tab(fit: Fit) -> None:
    """Show the Tipping point tab."""
    st.caption(
        f"The analysis assumes {glossary.link('parallel trends')}, and that uncontrolled studies have roughly the "
        f"same {glossary.link('time trend')} as the control groups. The tipping point is how wrong that would have "
        "to be to change the conclusion."
    )
    bound = view_choices.bind("tipping", TIPPINGS, [*tipping_settings(fit), *TIPPINGS][0])
    name = st.radio("Vary", list(TIPPINGS), format_func=label, horizontal=True, **bound)
    if reason := why_no_tipping(fit, name):
        st.info(plain(reason))
    elif found := components.answer("tipping", _tipping_point, fit, "Look for the tipping point", name):
        components.choosable_chart(
            charts.tipping_chart(found), found.refits, "tipping", f"the {label(name).lower()} "
        )
        if (value := found.first_past()) is not None:
            load = partial(components.load, {name: value}, "a value past the tipping point")
            st.button(f"Use a value just past it: {found.in_words(value)}", on_click=load)
        if name in SHIFT_SETTINGS and found.seen.size:
            st.caption(fit_sentences.TICKS)


def scenarios_tab(fit: Fit) -> None:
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
            drawing.chart(charts.scenario_chart(found), "scenarios")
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
        title, remove = "Removed" if removed else "Remove", partial(_remove, scenario)
        st.button(title, type="tertiary", key=f"{key}:remove", disabled=removed, on_click=remove)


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
