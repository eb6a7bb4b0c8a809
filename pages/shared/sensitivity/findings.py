"""How a finding is laid out, and how one of its trials becomes the analysis."""

from collections.abc import Callable, Sequence

import pandas as pd
import streamlit as st

from metadid_core.charts.sensitivity.marks import CHOICE, PLACE
from metadid_core.charts.style import Chart
from metadid_core.model.analysis import Analysis
from metadid_core.results.sensitivity.refit import NotFitted
from metadid_core.results.sensitivity.trials import Finding, Trial
from pages.shared import drawing, state
from pages.shared.text import plain

REASONS_SHOWN = 3


def verdict(finding: Finding) -> None:
    answer, *details = finding.sentences()
    st.markdown(f"#### {plain(answer)}", anchors=False)
    st.markdown(plain(" ".join(details)))


def choosable_chart(figure: Chart, trials: Sequence[Trial], name: str) -> None:
    """A chart of these trials on which a click loads one, and a list that does so by keyboard."""
    # A new key after each load, or the old selection would still stand.
    key = f"choose:{name}:{state.peek('loads')}"

    def clicked() -> None:
        for point in state.peek(key).selection[CHOICE]:
            _load_trial(trials[point[PLACE]])

    drawing.chart(figure, name, {"key": key, "on_select": clicked, "selection_mode": CHOICE})
    st.selectbox(
        "Load settings",
        [place for place, trial in enumerate(trials) if trial.effect and trial.changes],
        format_func=lambda place: trials[place].label,
        index=None,
        placeholder="Click the chart to load those settings, or choose here",
        label_visibility="collapsed",
        width=440,
        key=f"{key}:list",
        on_change=lambda: _load_trial(trials[state.peek(f"{key}:list")]),
    )


def reasons(trials: Sequence[Trial]) -> None:
    """Why some could not be fitted."""
    failures = [(trial.label, trial.result) for trial in trials if isinstance(trial.result, NotFitted)]
    for label, failure in failures[:REASONS_SHOWN]:
        st.caption(plain(f"“{label}” cannot be fitted. {failure.reason}"))
    if len(failures) > REASONS_SHOWN:
        st.caption(f"The table gives the reasons for {len(failures) - REASONS_SHOWN:,} more.")


def numbers(table: Callable[[], pd.DataFrame], name: str, title: str = "As a table") -> None:
    """The table is made only while it is open."""
    with (expander := st.expander(title, key=f"table:{name}", on_change="rerun")):
        if expander.open:
            frame = table()
            signed = st.column_config.NumberColumn(format="%+.2g")
            formats = dict.fromkeys(frame.select_dtypes(float).columns, signed)
            st.dataframe(frame, hide_index=True, column_config=formats)


def load(analysis: Analysis, name: str) -> None:
    if analysis != state.analysis():
        state.replace(analysis, "loading other settings")
        state.remember("loaded", (analysis, name))
    _renew_selections()


def loaded_notice() -> None:
    """What was just loaded, and the way back. After any further change, Undo would take back that too."""
    analysis, name = state.peek("loaded") or (None, "")
    with st.container():  # always there, so that the tabs below are not rebuilt
        if analysis == state.analysis() and state.last_action() == "loading other settings":
            with st.container(horizontal=True, vertical_alignment="center"):
                st.info(
                    plain(f"Loaded “{name}”. It is now your analysis, on every screen."),
                    icon=":material/swap_horiz:",
                )
                st.button("Undo", icon=":material/undo:", type="primary", on_click=_undo, key="unload")


def _load_trial(trial: Trial) -> None:
    load(state.analysis().with_settings(**trial.changes if trial.effect else {}), trial.label)


def _undo() -> None:
    state.undo()
    state.forget("loaded")


def _renew_selections() -> None:
    state.remember("loads", (state.peek("loads") or 0) + 1)
