"""Links in and out: opening the one in the address bar, and offering one to share."""

from dataclasses import dataclass
from functools import partial
from typing import Any
from urllib.parse import urlencode, urlsplit

import streamlit as st

from metadid_core.examples import is_own
from metadid_core.examples.links import DamagedLink, Query, example_query, is_link, read_link
from metadid_core.model.analysis import Analysis
from metadid_core.model.settings import label
from pages.shared import state
from pages.shared.learn import progress


@dataclass(frozen=True)
class _Notice:
    text: str
    undoes: str | None = None  # the action that its button takes back


def follow() -> None:
    """Open the address's link, once, and say so if that failed or moved the visitor's own work aside."""
    if is_link(query := st.query_params.to_dict()):
        st.query_params.clear()  # or a reload would undo every later change
        try:
            found = read_link(query)
        except DamagedLink as error:
            text = f"This link is damaged, so nothing was changed. {error} Ask for the link again."
            state.remember("notice", _Notice(text))
        else:
            if isinstance(found, Analysis):
                load(found, "opening the link", "The link opened an example")
            else:
                progress.open_lesson(found)
    with st.container():  # always there, so that a notice does not rebuild the screen below it
        _show_notice()


def load(analysis: Analysis, action: str, what_happened: str) -> None:
    """Put bundled or simulated studies in place, with a way back in view if they displace anything."""
    before = state.analysis()
    own = before.data != analysis.data and is_own(before.data)
    displaced = "your data" if own else "your scenarios" if state.scenarios() else None
    state.replace(analysis, action, kept=())
    state.remember("notice", displaced and _Notice(f"{what_happened} in place of {displaced}.", action))


def update(**settings: Any) -> None:
    """Change settings. Say so, with a way back, if a new scale resets what was set in the old one's units."""
    before = state.analysis().settings
    state.update(**settings)
    if (after := state.analysis().settings).scale == before.scale:
        return
    lost = [
        label(name).lower()
        for name in ("priors", "pp_trend_shift", "threshold")
        if getattr(before, name) != getattr(after, name)
    ]
    text = f"The new scale reset what you had set in the old one's units: {', '.join(lost)}."
    state.remember("notice", _Notice(text, state.last_action()) if lost else None)


def share_analysis() -> None:
    share(example_query(state.analysis()), "this screen with this example and these settings")


def share(query: Query | None, opens: str) -> None:
    why_not = "Data never go into a link, so only an example has one. Share a file from the Export screen."
    with st.popover(
        "Share",
        icon=":material/link:",
        type="tertiary",
        disabled=query is None,
        help=why_not if query is None else None,
        key="share",
    ):
        if query is not None:
            address = urlsplit(st.context.url or "")
            st.markdown(f"This link opens {opens}.")
            st.code(address._replace(query=urlencode(query)).geturl(), language=None, wrap_lines=True)
            if address.hostname in ("localhost", "127.0.0.1"):
                st.caption("It works only on this computer, unless the dashboard is started for a room.")


def _show_notice() -> None:
    notice: _Notice | None = state.peek("notice")
    # After another change, Undo would take back that one.
    if not notice or notice.undoes not in (None, state.last_action()):
        return
    with st.container(horizontal=True, vertical_alignment="center"):
        if notice.undoes:
            st.info(notice.text, icon=":material/swap_horiz:")
            st.button("Undo", icon=":material/undo:", type="primary", on_click=_undo, key="notice:undo")
        else:
            st.warning(notice.text, icon=":material/link_off:")
        st.button("Dismiss", on_click=partial(state.forget, "notice"), key="notice:dismiss")


def _undo() -> None:
    state.undo()
    state.forget("notice")
