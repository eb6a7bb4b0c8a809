"""The tabs of the Sensitivity screen, and the parts that they share: progress, verdict, chart and table."""

import time
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import partial
from itertools import count, takewhile
from typing import Any, TypeVar

import altair as alt
import pandas as pd
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from metadid_core.charts import sensitivity as charts
from metadid_core.charts.sensitivity import CHOICE, PLACE
from metadid_core.engines import FitError
from metadid_core.model import SHIFT_SETTINGS, Scenario, label, regression
from metadid_core.results import Fit, cache_key, risk_of_bias
from metadid_core.results.sensitivity.influence import leave_one_out
from metadid_core.results.sensitivity.overview import UNCOUNTED, overview
from metadid_core.results.sensitivity.refits import (
    Changes,
    NotFitted,
    Progress,
    Refit,
    SensitivityResult,
    claim,
)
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
from pages.shared import drawing, fit_sentences, glossary, links, panels, state
from pages.shared.fit_sentences import rows_caption
from pages.shared.slider import widget
from pages.shared.slider.live_view import LiveView, Scene
from pages.shared.text import plain

REASONS_SHOWN = 3
F = TypeVar("F", bound=SensitivityResult)
# With more studies than this, nothing starts until it is asked for.
STARTS_BY_ITSELF = 150
# Seconds before progress is shown, so that a quick one does not flicker, and between its updates.
PATIENCE, TICK = 0.4, 0.1
STUDIES_SHOWN = 15
MOST_SCENARIOS = 8
NAME_LENGTH = 40
_REMOVING = "removing the scenario"


def criterion(fit: Fit) -> str:
    """Return the caption that says when the conclusion holds."""
    engine = "A last digit here can differ from the Results screen, which may use a slower method."
    return f"{claim(fit).criterion} That side of each chart is green. {engine}"


def _verdict_and_chart(found: F, draw: Callable[[F], alt.LayerChart], name: str, **selection: Any) -> None:
    """Show a result's verdict and chart, which follow the slider for the smallest effect that matters."""

    def picture(fit: Fit) -> LiveView:
        """Return the texts and the chart for this fit's conclusion."""
        heading, *details = (own := replace(found, fit=fit)).sentences()
        texts = {"criterion": [criterion(fit)], "verdict": [heading, " ".join(details)]}
        return LiveView(texts, {name: draw(own)})

    scene = Scene.of_threshold(found.fit, picture)
    widget.offer_frames("setting:threshold", lambda size: scene.frame({"threshold": size}))
    heading, details = map(plain, scene.picture.paragraphs["verdict"])
    st.container(key="verdict").markdown(f"#### {heading}\n\n{details}", anchors=False)
    drawing.moving_chart(scene.picture, name, **selection)


def _choosable_chart(
    found: F, draw: Callable[[F], alt.LayerChart], refits: Sequence[Refit], name: str, whose: str = ""
) -> None:
    """Show a verdict, a chart in which a click loads a refit's settings, and a list that does that by keyboard."""
    # A new key after each load, or the old selection would still stand.
    key = f"{state.current_key('choose')}:{name}"

    def clicked() -> None:
        """Load the settings of the refit that was clicked in the chart."""
        for point in state.get(key).selection[CHOICE]:
            _load_refit(refits[point[PLACE]], whose)

    _verdict_and_chart(found, draw, name, key=key, on_select=clicked, selection_mode=CHOICE)
    st.selectbox(
        "Load settings",
        [place for place, refit in enumerate(refits) if refit.effect and refit.changes],
        format_func=lambda place: refits[place].label,
        index=None,
        placeholder="Click the chart to load those settings, or choose here",
        label_visibility="collapsed",
        width=440,
        key=f"{key}:list",
        on_change=lambda: _load_refit(refits[state.get(f"{key}:list")], whose),
    )


def _reasons(refits: Sequence[Refit]) -> None:
    """Show why the first few failed refits could not be fitted."""
    failures = [(refit.label, refit.result) for refit in refits if isinstance(refit.result, NotFitted)]
    for name, failure in failures[:REASONS_SHOWN]:
        st.caption(plain(f"“{name}” cannot be fitted. {failure.reason}"))
    if len(failures) > REASONS_SHOWN:
        st.caption(f"The table gives the reasons for {len(failures) - REASONS_SHOWN:,} more.")


def _numbers(table: Callable[[], pd.DataFrame], name: str, title: str = "As a table") -> None:
    """Show a table in an expander, computing it only while the expander is open."""
    with (expander := st.expander(title, key=f"table:{name}", on_change="rerun")):
        if expander.open:
            frame = table()
            signed = st.column_config.NumberColumn(format="%+.2g")
            formats = dict.fromkeys(frame.select_dtypes(float).columns, signed)
            st.dataframe(frame, hide_index=True, column_config=formats)


def _load_changes(changes: Changes, name: str) -> None:
    """Apply changed settings to the analysis, as one undoable step."""
    state.change(state.work().with_settings(**changes), f"loading {name}")


def _load_refit(refit: Refit, whose: str) -> None:
    """Apply a refit's settings to the main analysis, if it gave an estimate, and reset the selection."""
    if refit.effect and refit.changes:
        _load_changes(refit.changes, f"{whose}“{refit.label}”")
    state.renew("choose")


def _answer(
    name: str, compute: Callable[..., F], fit: Fit, action: str, *choices: Hashable, slow: bool = False
) -> F | None:
    """Run `compute(fit, *choices)` with a progress bar, and return its cached result.

    If the analysis is `slow`, large or was stopped, show a button labelled `action` and return None until
    it is pressed.
    """
    request = (
        cache_key(fit.analysis),
        fit.settings.interval,
        tuple(risk_of_bias.high_risk(fit.analysis)),
        choices,
    )
    done: tuple[Hashable, F] | None = state.get(f"finding:{name}")
    if not done or done[0] != request:
        order = partial(state.set, f"order:{name}")
        ordered, wanted = state.get(f"order:{name}") or (None, False)
        asked = ordered == request
        if not (wanted if asked else not slow and len(fit.model.studies) <= STARTS_BY_ITSELF):
            if asked:
                st.info("Stopped. What was fitted so far is kept.")
            label, start = "Carry on" if asked else action, partial(order, (request, True))
            st.button(label, type="primary", icon=":material/play_arrow:", on_click=start)
            return None
        meter = _Meter(partial(order, (request, False)), patience=0 if asked else PATIENCE)
        done = request, compute(fit, *choices, progress=meter)
        state.set(f"finding:{name}", done)
        if meter.bar:
            st.rerun()  # the bar stands in the result's place, so that no old number shows beside it
    return replace(done[1], fit=fit)


class _Meter:
    """A progress bar and a Stop button, which appear only after `patience` seconds."""

    def __init__(self, stop: Callable[[], None], patience: float) -> None:
        self.stop, self.due = stop, time.monotonic() + patience
        self.bar: DeltaGenerator | None = None

    def __call__(self, done: int, total: int) -> None:
        if (now := time.monotonic()) < self.due:
            return
        self.due, progress = now + TICK, (done / total, f"Fitting {done + 1:,} of {total:,}")
        if self.bar:
            self.bar.progress(*progress)
        else:
            self.bar = st.progress(*progress)
            st.button("Stop", icon=":material/stop:", on_click=self.stop)


def overview_tab(fit: Fit) -> None:
    """Show the Overview tab."""
    st.caption(
        f"Each row shows the {glossary.link('pooled effect')} with one choice made differently. A choice that "
        "explains why the studies disagree leaves less heterogeneity, so it can make the interval narrower."
    )
    if found := _answer("overview", overview, fit, "Try the alternatives"):
        _choosable_chart(found, lambda own: charts.overview_chart(own.fit, own), found.refits, "overview")
        _reasons(found.refits)
        if found.naive:
            st.caption(
                f"{fit_sentences.NAIVE} It is shown for comparison, and never counts for or against the conclusion."
            )
        if found.adjusted in found.contrasts:
            st.caption(UNCOUNTED)
        _numbers(found.table, "overview")


def combinations_tab(fit: Fit) -> None:
    """Show the Combinations tab."""
    st.caption(
        "This chart (a specification curve) tries many combinations of choices. Each column is one, and the marks "
        f"under it show what was changed. If there are over {MOST_COMBINATIONS}, that many are picked at random."
    )
    if found := _answer("curve", specification_curve, fit, "Fit the combinations", slow=True):
        _choosable_chart(found, charts.specification_chart, found.ranked, "curve")
        _numbers(found.table, "curve")


def leave_one_out_tab(fit: Fit) -> None:
    """Show the Leave one out tab."""
    if len(by_study(fit.model.studies)) == 1:
        st.info("There is only one study, so none can be left out.")
        return
    st.caption(rows_caption(fit, STUDIES_SHOWN))
    try:
        found = _answer("influence", leave_one_out, fit, "Leave out each study in turn")
    except FitError:
        st.info(f"{UNRELIABLE} Try a simpler model.")
        return
    if found:
        refits = found.rows(STUDIES_SHOWN)
        draw = partial(charts.refit_chart, zoom=True)
        _choosable_chart(found, lambda own: draw(own.fit, own.rows(STUDIES_SHOWN)), refits, "influence")
        _reasons(refits)
        _numbers(found.table, "influence", f"All {len(found.refits):,} as a table")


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
        name = st.selectbox("Column", names, width=260, **links.bind_view("column", names, names[0]))
        column, cut = found_columns[name], None
        if column.cuts:
            bound = links.bind_view("cut", column.cuts, column.middle)
            cut = st.selectbox(
                "Split in two at", column.cuts, format_func=regression.as_level, width=140, **bound
            )
        ways = {False: "Without each group", True: "Each group alone"}
        bound = links.bind_view("alone", ways, False)
        only = st.radio("Fit", list(ways), format_func=ways.__getitem__, horizontal=True, **bound)
    if found := _answer("subsets", subsets, fit, "Fit the subsets", column, cut, only):
        _choosable_chart(found, lambda own: charts.refit_chart(own.fit, own.refits), found.refits, "subsets")
        _reasons(found.refits)
        if only:
            st.caption(
                "A group that is fitted alone must estimate its own heterogeneity and biases. The forest "
                "plot's subtotals use all the studies for these, so their intervals are usually narrower."
            )
        st.caption("To filter by a second column, first click a row to keep its studies.")
        _numbers(found.table, "subsets")


def _sweep(fit: Fit, name: str, progress: Progress) -> Sweep:
    """Sweep the setting that has this label."""
    return sweep(fit, knobs(fit)[name], progress)


def sweeps_tab(fit: Fit) -> None:
    """Show the Sweeps tab."""
    st.caption("A sweep repeats the analysis for a range of values of one prior or assumption.")
    labels = list(knobs(fit))
    # The width of the effect's prior is the first thing that a sceptic asks about.
    name = st.selectbox("Sweep", labels, width=440, **links.bind_view("sweep", labels, labels[1]))
    if found := _answer("sweep", _sweep, fit, "Run the sweep", name):
        _choosable_chart(found, charts.sweep_chart, found.refits, "sweep", "the sweep’s ")
        if found.knob.note:
            st.caption(found.knob.note)
        _reasons(found.refits)
        _numbers(found.table, "sweep")


def _tipping_point(fit: Fit, setting: str, progress: Progress) -> Tipping:
    """Find the tipping point of this setting."""
    return tipping_point(fit, progress, setting=setting)


def tipping_point_tab(fit: Fit) -> None:
    """Show the Tipping point tab."""
    st.caption(
        f"By default, the analysis assumes {glossary.link('parallel trends')}, and that uncontrolled studies have "
        f"roughly the same {glossary.link('time trend')} as the control groups. The tipping point is how wrong that "
        "would have to be to change the conclusion."
    )
    bound = links.bind_view("tipping", TIPPINGS, [*tipping_settings(fit), *TIPPINGS][0])
    name = st.radio("Vary", list(TIPPINGS), format_func=label, horizontal=True, **bound)
    if reason := why_no_tipping(fit, name):
        st.info(plain(reason))
    elif found := _answer("tipping", _tipping_point, fit, "Look for the tipping point", name):
        _choosable_chart(found, charts.tipping_chart, found.refits, "tipping", f"the {label(name).lower()} ")
        if (value := found.first_past()) is not None:
            load = partial(_load_changes, {name: value}, "a value past the tipping point")
            st.button(f"Use a value just past it: {found.in_words(value)}", "past_tipping", on_click=load)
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
        elif found := _answer("scenarios", fit_scenarios, fit, "Fit the scenarios", kept):
            _verdict_and_chart(found, charts.scenario_chart, "scenarios")
            for scenario, result in found.fits.items():
                if isinstance(result, NotFitted):
                    st.warning(plain(f"“{scenario.name}” is not shown. {result.reason}"))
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
    own = [s for s in state.workspace().history.back if s.to.review.work.origin == state.work().origin]
    steps = list(takewhile(lambda step: step.action.startswith(_REMOVING), own[::-1]))
    return (steps[-1].to.review.work if steps else state.work()).scenarios


def _entry(scenario: Scenario, *, removed: bool) -> None:
    """Show one scenario's name with its Load and Remove buttons."""
    with st.container(horizontal=True, vertical_alignment="center", gap="small", wrap=False):
        st.text(scenario.name, width="stretch")
        key = f"scenario:{hash(scenario.name)}"
        st.button("Load", key=f"{key}:load", disabled=removed, on_click=_load_scenario, args=[scenario])
        title, remove = "Removed" if removed else "Remove", partial(_remove, scenario)
        st.button(title, type="tertiary", key=f"{key}:remove", disabled=removed, on_click=remove)


def _names() -> set[str]:
    """Return the names of the current outcome's saved scenarios."""
    return {scenario.name for scenario in state.work().scenarios}


def _name_draft() -> str:
    """Return the key under which the scenario name being typed is stored for the current outcome."""
    return f"scenario name{state.work().origin}"


def _typed_name() -> str:
    """Return the scenario name that the user has typed, with whitespace normalised."""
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


def _load_scenario(scenario: Scenario) -> None:
    state.change(state.work().with_scenario(scenario), f"loading “{scenario.name}”")


def _remove(scenario: Scenario) -> None:
    """Remove a saved scenario, as one undoable step."""
    now = state.work()
    others = tuple(other for other in now.scenarios if other != scenario)
    state.change(replace(now, scenarios=others), f"{_REMOVING} “{scenario.name}”")
