"""The parts that the sensitivity tabs share: progress, the verdict, the clickable chart and the table."""

import time
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeVar

import pandas as pd
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from metadid_core.charts import style
from metadid_core.charts.sensitivity import CHOICE, PLACE
from metadid_core.results import Fit, cache_key, risk_of_bias
from metadid_core.results.sensitivity.refits import Changes, NotFitted, Refit, SensitivityResult
from pages.shared import drawing, state
from pages.shared.text import plain

REASONS_SHOWN = 3
F = TypeVar("F", bound=SensitivityResult)
# With more studies than this, nothing starts until it is asked for.
STARTS_BY_ITSELF = 150
# Seconds before progress is shown, so that a quick one does not flicker, and between its updates.
PATIENCE, TICK = 0.4, 0.1


def choosable_chart(figure: style.Chart, refits: Sequence[Refit], name: str, whose: str = "") -> None:
    """Show a chart in which a click loads a refit's settings, and a list that does the same by keyboard."""
    # A new key after each load, or the old selection would still stand.
    key = f"{state.current_key('choose')}:{name}"

    def clicked() -> None:
        for point in state.get(key).selection[CHOICE]:
            _load(refits[point[PLACE]], whose)

    drawing.chart(figure, name, {"key": key, "on_select": clicked, "selection_mode": CHOICE})
    st.selectbox(
        "Load settings",
        [place for place, refit in enumerate(refits) if refit.effect and refit.changes],
        format_func=lambda place: refits[place].label,
        index=None,
        placeholder="Click the chart to load those settings, or choose here",
        label_visibility="collapsed",
        width=440,
        key=f"{key}:list",
        on_change=lambda: _load(refits[state.get(f"{key}:list")], whose),
    )


def reasons(refits: Sequence[Refit]) -> None:
    """Show why the first few failed refits could not be fitted."""
    failures = [(refit.label, refit.result) for refit in refits if isinstance(refit.result, NotFitted)]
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


def _load(refit: Refit, whose: str) -> None:
    if refit.effect and refit.changes:
        load(refit.changes, f"{whose}“{refit.label}”")
    state.renew("choose")


def answer(
    name: str, compute: Callable[..., F], fit: Fit, action: str, *choices: Hashable, slow: bool = False
) -> F | None:
    """Run `compute(fit, *choices)` with a progress bar, show its verdict, and return its cached result.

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
    found = replace(done[1], fit=fit)
    heading, *details = found.sentences()
    st.markdown(f"#### {plain(heading)}", anchors=False)
    st.markdown(plain(" ".join(details)))
    return found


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
