"""The parts that the sensitivity tabs share: the verdict, the clickable chart and the table."""

from collections.abc import Callable, Sequence

import pandas as pd
import streamlit as st

from metadid_core.charts.sensitivity.marks import CHOICE, PLACE
from metadid_core.charts.style import Chart
from metadid_core.results.sensitivity.refit import Changes, NotFitted
from metadid_core.results.sensitivity.trials import Finding, Trial
from pages.shared import drawing, state
from pages.shared.text import plain

REASONS_SHOWN = 3


def verdict(finding: Finding) -> None:
    """Show the answer as a heading, with its explanation below."""
    answer, *details = finding.sentences()
    st.markdown(f"#### {plain(answer)}", anchors=False)
    st.markdown(plain(" ".join(details)))


def choosable_chart(figure: Chart, trials: Sequence[Trial], name: str, whose: str = "") -> None:
    """Show a chart in which a click loads a refit's settings, and a list that does the same by keyboard."""
    # A new key after each load, or the old selection would still stand.
    key = f"{state.current_key('choose')}:{name}"

    def clicked() -> None:
        for point in state.get(key).selection[CHOICE]:
            _load(trials[point[PLACE]], whose)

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
        on_change=lambda: _load(trials[state.get(f"{key}:list")], whose),
    )


def reasons(trials: Sequence[Trial]) -> None:
    """Show why the first few failed refits could not be fitted."""
    failures = [(trial.label, trial.result) for trial in trials if isinstance(trial.result, NotFitted)]
    for label, failure in failures[:REASONS_SHOWN]:
        st.caption(plain(f"“{label}” cannot be fitted. {failure.reason}"))
    if len(failures) > REASONS_SHOWN:
        st.caption(f"The table gives the reasons for {len(failures) - REASONS_SHOWN:,} more.")


def numbers(table: Callable[[], pd.DataFrame], name: str, title: str = "As a table") -> None:
    """Show a table in an expander, computing it only while the expander is open."""
    with (expander := st.expander(title, key=f"table:{name}", on_change="rerun")):
        if expander.open:
            frame = table()
            signed = st.column_config.NumberColumn(format="%+.2g")
            formats = dict.fromkeys(frame.select_dtypes(float).columns, signed)
            st.dataframe(frame, hide_index=True, column_config=formats)


def load(changes: Changes, name: str) -> None:
    """Apply changed settings to the analysis, as one undoable step."""
    state.change(state.work().with_settings(**changes), f"loading {name}")


def _load(trial: Trial, whose: str) -> None:
    if trial.effect and trial.changes:
        load(trial.changes, f"{whose}“{trial.label}”")
    state.renew("choose")
