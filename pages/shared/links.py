"""Links in and out: opening the one in the address bar, and offering one to share."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from urllib.parse import urlencode, urlsplit

import streamlit as st

from metadid_core.engines.posterior import FitError
from metadid_core.model.analysis import Analysis
from metadid_core.results.fit import live_fit
from metadid_core.results.sensitivity.subsets import columns
from metadid_core.review.outcome import DESIGN, ForestChoices, OutcomeAnalysis
from metadid_core.review.review import Review
from metadid_core.studies.problems import DataError
from pages.learn import progress
from pages.shared import panels, state, view_choices
from pages.shared.examples.queries import TAB, DamagedLink, Query, example_query, is_link, read_link
from pages.shared.persistence.workspace import title_of


def follow(screen: str) -> None:
    """Open the address's link, once. An example opens as a review of its own."""
    state.set("screen", screen)
    if not is_link(query := st.query_params.to_dict()):
        return
    st.query_params.clear()  # or a reload would open it again
    try:
        found = read_link(query)
    except DamagedLink as error:
        state.set("damaged link", str(error))
        return
    panels.open_tab(screen, query.get(TAB, ""))
    view_choices.restore(query)
    if isinstance(found, Analysis):
        work = replace(OutcomeAnalysis.answered(found), forest=_read_grouping(query, found))
        state.workspace().begin(
            Review.of(work),
            title_of(found.data),
            "opening the link",
            listed=False,
        )
    else:
        progress.open_lesson(found)


def _read_grouping(query: Query, analysis: Analysis) -> ForestChoices:
    """Return the subgroups that a link asks for. A column or a cut point that the example lacks is ignored."""
    if (name := query.get("group_by", DESIGN)) == "":
        return ForestChoices(group_by=None)
    with suppress(DataError, FitError):
        if name != DESIGN and (column := columns(live_fit(analysis)).get(name)):
            cuts = {str(cut): cut for cut in column.cuts}
            return ForestChoices(group_by=name, cut=cuts.get(query.get("cut", "")))
    return ForestChoices()


def show_damage() -> None:
    if cause := state.get("damaged link"):
        with st.container(horizontal=True, vertical_alignment="center"):
            text = f"This link is damaged, so nothing was changed. {cause} Ask for the link again."
            st.warning(text, icon=":material/link_off:")
            st.button("Dismiss", on_click=partial(state.delete, "damaged link"), key="link:dismiss")


def share_analysis() -> None:
    query = example_query(state.analysis(), panels.chosen_tab(state.get("screen")))
    forest = state.work().forest
    if query is not None and (forest.group_by, forest.cut) != (DESIGN, None):
        query = {
            "group_by": forest.group_by or "",
            "cut": "" if forest.cut is None else str(forest.cut),
            **query,
        }
    share(query, "this screen and tab, with this example and these settings")


def share(query: Query | None, opens: str) -> None:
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
