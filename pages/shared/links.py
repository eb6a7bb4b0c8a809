"""Links in and out: opening the one in the address bar, and offering one to share."""

from functools import partial
from urllib.parse import urlencode, urlsplit

import streamlit as st

from metadid_core.model.analysis import Analysis
from metadid_core.work.review import Review
from metadid_core.work.work import Work
from pages.learn import progress
from pages.shared import panels, state, view_choices
from pages.shared.examples.queries import TAB, DamagedLink, Query, example_query, is_link, read_link
from pages.shared.keeping.desk import title_of


def follow(screen: str) -> None:
    """Open the address's link, once. An example opens as a review of its own."""
    state.remember("screen", screen)
    if not is_link(query := st.query_params.to_dict()):
        return
    st.query_params.clear()  # or a reload would open it again
    try:
        found = read_link(query)
    except DamagedLink as error:
        state.remember("damaged link", str(error))
        return
    panels.open_tab(screen, query.get(TAB, ""))
    view_choices.restore(query)
    if isinstance(found, Analysis):
        state.desk().begin(
            Review.of(Work.answered(found)), title_of(found.data), "opening the link", listed=False
        )
    else:
        progress.open_lesson(found)


def show_damage() -> None:
    if cause := state.peek("damaged link"):
        with st.container(horizontal=True, vertical_alignment="center"):
            text = f"This link is damaged, so nothing was changed. {cause} Ask for the link again."
            st.warning(text, icon=":material/link_off:")
            st.button("Dismiss", on_click=partial(state.forget, "damaged link"), key="link:dismiss")


def share_analysis() -> None:
    query = example_query(state.analysis(), panels.chosen_tab(state.peek("screen")))
    share(query, "this screen and tab, with this example and these settings")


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
            query = {**view_choices.as_query(), **query}
            st.markdown(f"This link opens {opens}.")
            st.code(address._replace(query=urlencode(query)).geturl(), language=None, wrap_lines=True)
            if address.hostname in ("localhost", "127.0.0.1"):
                st.caption("It works only on this computer, unless the dashboard is started for a room.")
