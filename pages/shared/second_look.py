"""The hints that are still open, beside the result that they put in doubt."""

from collections.abc import Sequence
from dataclasses import replace

import streamlit as st

from metadid_core.engines.memo import memo
from metadid_core.model.analysis import Analysis
from metadid_core.studies.dataset import Dataset
from metadid_core.studies.hints import Hint, hints
from metadid_core.studies.study import Scale
from pages.shared import state
from pages.shared.text import plain

BESIDE_A_RESULT, ON_THE_DATA_SCREEN = 2, 20


def show(analysis: Analysis, most: int = BESIDE_A_RESULT) -> None:
    dismissed = state.work().dismissed
    found = [
        hint
        for hint in _hints(analysis.data, analysis.settings.exclude, analysis.settings.scale)
        if hint.key not in dismissed
    ]
    if not found:
        return
    with st.container(key="second_look", gap="xsmall"):
        for hint in found[:most]:
            with st.container(horizontal=True, vertical_alignment="center", wrap=False):
                st.markdown(f":material/lightbulb: **Check your data.** {plain(str(hint))}", width="stretch")
                st.button("Dismiss", key=f"dismiss:{hash(hint)}", on_click=_dismiss, args=([hint],))
        if len(found) > most:
            with st.container(horizontal=True, vertical_alignment="center"):
                more = f"And {len(found) - most:,} more"
                if most == BESIDE_A_RESULT:
                    st.page_link(
                        "pages/data/screen.py", label=f"{more}, on the Data screen", icon=":material/table:"
                    )
                else:
                    st.caption(f"{more}, which will be listed as these are settled.")
                    st.button(f"Dismiss all {len(found):,}", on_click=_dismiss, args=(found,))


@memo(32)
def _hints(data: Dataset, exclude: tuple[str, ...], scale: Scale) -> tuple[Hint, ...]:
    return hints(Analysis(data).with_settings(exclude=exclude).studies, scale)


def _dismiss(found: Sequence[Hint]) -> None:
    work = state.work()
    dismissed = tuple(dict.fromkeys([*work.dismissed, *(hint.key for hint in found)]))
    state.change(
        replace(work, dismissed=dismissed),
        "dismissing a warning" if len(found) == 1 else "dismissing warnings",
    )
