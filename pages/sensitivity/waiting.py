"""An analysis that may take a while: when it starts, its progress, and stopping it.

It runs in the script, so any rerun interrupts it. The core keeps each finished fit, so the next run resumes.
"""

import time
from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import partial
from typing import TypeVar

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from metadid_core.results.fit import Fit, essentials
from metadid_core.results.risk_of_bias import high_risk
from metadid_core.results.sensitivity.refit import Progress
from metadid_core.results.sensitivity.trials import Finding
from pages.shared import state

F = TypeVar("F", bound=Finding)
# With more studies than this, nothing starts until it is asked for.
STARTS_BY_ITSELF = 150
# Seconds before progress is shown, so that a quick one does not flicker, and between its updates.
PATIENCE, TICK = 0.4, 0.1


def finding(
    name: str,
    fit: Fit,
    compute: Callable[[Progress], F],
    action: str,
    *,
    choices: Hashable = None,
    slow: bool = False,
) -> F | None:
    """Run `compute` with a progress bar and return its result, which is cached for this fit and `choices`.

    If the analysis is `slow`, large or was stopped, show a button labelled `action` and return None until
    it is pressed.
    """
    request = (essentials(fit.analysis), fit.settings.interval, tuple(high_risk(fit.analysis)), choices)
    done: tuple[Hashable, F] | None = state.get(f"finding:{name}")
    if done and done[0] == request:
        return replace(done[1], fit=fit)

    order = partial(state.set, f"order:{name}")
    ordered, wanted = state.get(f"order:{name}") or (None, False)
    asked = ordered == request
    if not (wanted if asked else not slow and len(fit.model.studies) <= STARTS_BY_ITSELF):
        if asked:
            st.info("Stopped. What was fitted so far is kept.")
        label = "Carry on" if asked else action
        st.button(label, type="primary", icon=":material/play_arrow:", on_click=order, args=[(request, True)])
        return None

    meter = _Meter(partial(order, (request, False)), patience=0 if asked else PATIENCE)
    result = compute(meter)
    state.set(f"finding:{name}", (request, result))
    if meter.bar:
        st.rerun()  # the bar stands in the result's place, so that no old number shows beside it
    return result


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
