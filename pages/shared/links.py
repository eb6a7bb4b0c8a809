"""Offers a link to the present screen."""

from urllib.parse import urlencode, urlsplit

import streamlit as st

from metadid_core.review import DESIGN
from pages.shared import panels, state, view_choices
from pages.shared.examples import Query, example_query


def share_analysis() -> None:
    """Show the Share button for the present screen and analysis."""
    query = example_query(state.analysis(), panels.chosen_tab(state.get("screen")))
    forest = state.work().forest
    if query is not None and (forest.group_by, forest.cut) != (DESIGN, None):
        cut = "" if forest.cut is None else str(forest.cut)
        query = {"group_by": forest.group_by or "", "cut": cut, **query}
    share(query, "this screen and tab, with this example and these settings")


def share(query: Query | None, opens: str) -> None:
    """Show the Share button, which is disabled without a query. `opens` completes "This link opens …"."""
    why_not = (
        "A link never contains your data, so only examples can be shared by link. "
        "To share your own analysis, save a file on the Export screen."
    )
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
            query = {**view_choices.as_query(), **query}
            st.markdown(f"This link opens {opens}.")
            st.code(address._replace(query=urlencode(query)).geturl(), language=None, wrap_lines=True)
            if address.hostname in ("localhost", "127.0.0.1"):
                st.caption("It works only on this computer, unless the dashboard is started for a room.")
