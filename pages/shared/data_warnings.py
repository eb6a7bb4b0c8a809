"""Warnings on screen: about the result, and about numbers in the table that may be mistakes."""

from collections.abc import Sequence
from dataclasses import replace

import streamlit as st

from metadid_core.engines.memo import memo
from metadid_core.model.analysis import Analysis
from metadid_core.results.fit import Fit
from metadid_core.studies.data_warnings import find_warnings
from metadid_core.studies.data_warnings.warning import DataWarning
from metadid_core.studies.dataset import Dataset
from metadid_core.studies.study import ScaleName
from pages.shared import state
from pages.shared.text import plain

ON_THE_DATA_SCREEN = 20
OF_ONE_KIND = 5  # warnings about the data that are listed beside a result


def show_grouped(fit: Fit) -> None:
    """Show a closed panel that counts the fit's warnings by kind and lists them, except those dismissed."""
    dismissed, groups = state.work().dismissed, {}
    for kind, found in fit.warnings.items():
        if kept := [each for each in found if isinstance(each, str) or each.key not in dismissed]:
            groups[kind] = kept
    if not groups:
        return
    counts = " · ".join(f"{kind} ({len(found):,})" for kind, found in groups.items())
    with st.expander(f":orange[**Warnings:**] {plain(counts)}", icon=":material/warning:", key="warnings"):
        for kind, found in groups.items():
            st.markdown(f"**{plain(kind)}**")
            for caveat in (each for each in found if isinstance(each, str)):
                st.warning(plain(caveat))
            _list([each for each in found if isinstance(each, DataWarning)], OF_ONE_KIND, kind)


def show(analysis: Analysis, most: int) -> None:
    """List up to `most` warnings about the data that the user has not dismissed."""
    found = _hints(analysis.data, analysis.settings.exclude, analysis.settings.scale)
    if kept := [hint for hint in found if hint.key not in state.work().dismissed]:
        with st.container(key="second_look", gap="xsmall"):
            _list(kept, most, "all", "**Check your data.** ")


def _list(found: Sequence[DataWarning], most: int, key: str, lead: str = "") -> None:
    """List the first `most` warnings, each with a Dismiss button, and count the rest."""
    for hint in found[:most]:
        with st.container(horizontal=True, vertical_alignment="center", wrap=False):
            st.markdown(f":material/lightbulb: {lead}{plain(str(hint))}", width="stretch")
            st.button("Dismiss", key=f"dismiss:{hash(hint)}", on_click=_dismiss, args=([hint],))
    if len(found) > most:
        with st.container(horizontal=True, vertical_alignment="center"):
            st.caption(f"And {len(found) - most:,} more, which will appear as you correct or dismiss these.")
            st.button(f"Dismiss all {len(found):,}", key=f"dismiss:{key}", on_click=_dismiss, args=(found,))


@memo(32)
def _hints(data: Dataset, exclude: tuple[str, ...], scale: ScaleName) -> tuple[DataWarning, ...]:
    return find_warnings(Analysis(data).with_settings(exclude=exclude).studies, scale)


def _dismiss(found: Sequence[DataWarning]) -> None:
    work = state.work()
    dismissed = tuple(dict.fromkeys([*work.dismissed, *(hint.key for hint in found)]))
    state.change(
        replace(work, dismissed=dismissed),
        "dismissing a warning" if len(found) == 1 else "dismissing warnings",
    )
